"""A finite environment behind Gymnasium's interface."""

from typing import SupportsIndex

import gymnasium
import numpy as np

from varscape.core.arrays import Floats
from varscape.core.checks import checked_index
from varscape.core.errors import InputError, suggest
from varscape.envs.mdp import FiniteMDP
from varscape.envs.names import FINITE
from varscape.envs.sampling import draw_outcome, draw_reward, draw_start
from varscape.envs.spaces import Env, Info
from varscape.envs.task import Task


class FiniteEnv(Env):
    """A finite environment behind Gymnasium's interface.

    Args:
        name: A finite environment's name, or a `FiniteMDP`.
        render_mode: With `ansi`, `render` draws the environment as text.
        **settings: The environment's settings.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, name: str | FiniteMDP, render_mode: str | None = None, **settings: object
    ) -> None:
        self.mdp = as_mdp(name, **settings)
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Discrete(self.mdp.n_states)
        self.action_space = gymnasium.spaces.Discrete(self.mdp.n_actions)
        self._state: int | None = None
        self._clock = 0

    @property
    def ground_truth_means(self) -> Floats:
        """The mean reward of each state and action, or of each arm of a bandit."""
        return self._per_pair(self.mdp.reward_means)

    @property
    def ground_truth_variances(self) -> Floats:
        """The reward variance of each state and action, or of each arm of a bandit."""
        return self._per_pair(self.mdp.reward_variances)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        super().reset(seed=seed)
        self._state, self._clock = draw_start(self.mdp.dynamics, self.np_random), 0
        return self._state, {}

    def step(self, action: SupportsIndex) -> tuple[int, float, bool, bool, Info]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        mdp = self.mdp
        pair = self._state * mdp.n_actions + checked_index(action, mdp.n_actions, "action")
        outcome = draw_outcome(mdp.dynamics, pair, self.np_random)
        reward = float(draw_reward(outcome, self.np_random))
        self._state, terminated = int(outcome["next_state"]), bool(outcome["terminal"])
        self._clock += 1
        return self._state, reward, terminated, self._clock >= mdp.horizon and not terminated, {}

    def render(self) -> str | None:
        if self.render_mode is None:
            return None
        if self.mdp.layout is None or self._state is None:
            return f"state {self._state}\n"
        rows = [list(row) for row in self.mdp.layout.rows]
        row, column = divmod(self._state, len(rows[0]))
        rows[row][column] = "@"
        return "".join("".join(cells) + "\n" for cells in rows)

    def _per_pair(self, table: Floats) -> Floats:
        return np.array(table[0] if self.mdp.is_bandit else table)


def horizon_of(env: Env) -> int:
    """The longest that an episode can be, or 0 if that is not stated."""
    limits = [getattr(env.spec, "max_episode_steps", None)]
    limits += [env.unwrapped.mdp.horizon] if isinstance(env.unwrapped, FiniteEnv) else []
    return min(filter(None, limits), default=0)


def as_mdp(environment: object, **settings: object) -> FiniteMDP:
    """The table behind a name, a `FiniteMDP` or one of our Gymnasium environments."""
    if isinstance(environment, str):
        task = Task.named(environment, settings)
        if not task.is_finite:
            hint = suggest(environment, FINITE)
            raise InputError(f"'{environment}' is no finite environment. {hint}")
        return task.mdp()
    if settings:
        raise InputError(f"Settings ({', '.join(settings)}) go with an environment's name only.")
    mdp = getattr(getattr(environment, "unwrapped", None), "mdp", environment)
    if not isinstance(mdp, FiniteMDP):
        raise InputError(f"{environment!r} has no table of outcomes, so it has no exact solution.")
    return mdp
