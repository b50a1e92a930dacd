"""A neural agent that acts and learns one step at a time, and can be saved."""

from pathlib import Path
from typing import Any, Literal, SupportsFloat

import jax
import numpy as np
from numpy.typing import ArrayLike

from varscape.core import weights
from varscape.core.arrays import Array, Floats
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError
from varscape.core.settings import Settings, validate
from varscape.deep import online
from varscape.deep.algorithm import Memory
from varscape.deep.learner import check_finite, create_learner
from varscape.deep.networks import Nets
from varscape.deep.online import BLOCK
from varscape.deep.replay import replay_layout, step_layout
from varscape.deep.runtime import configured, in_32_bits
from varscape.deep.settings import RewardRange
from varscape.deep.stepper import Stepper
from varscape.envs.interface import Interface
from varscape.runs import registry

KIND = "neural agent"
MAX_STEPS = 2**31 - 1
MAX_REPLAY_BYTES = 32 * 2**30


def load_agent(name: str) -> online.Agent:
    agent: online.Agent = registry.load(name, "deep").AGENT
    return agent


class NeuralAgent:
    """A neural agent for your own loop, which `make_agent` and `train` return.

    If it is told its budget of steps or episodes, it lowers ε and its learning rate over that.
    """

    def __init__(
        self,
        name: str,
        interface: Interface,
        *,
        seed: int = 0,
        n_steps: int = 0,
        n_episodes: int = 0,
        rewards: RewardRange | None = None,
        **settings: object,
    ) -> None:
        self.name, self.interface, self.algorithm = str(name), interface, load_agent(name)
        self.seed = checked_index(seed, 2**64, "seed")
        own = validate(self.algorithm.settings, settings, name)
        self.settings: Settings = own.model_dump(mode="json")
        if not (self.algorithm.policy if interface.continuous else self.algorithm.values):
            found, other = ("a Box", "sac") if interface.continuous else ("Discrete", "dqn")
            raise InputError(f"{name} cannot act in an action space that is {found}. Use {other}.")
        steps, episodes = (checked_index(n, MAX_STEPS, "budget") for n in (n_steps, n_episodes))
        self.config = configured(
            own,
            **own.for_budget(steps),
            **{key: getattr(interface, key) for key in ("n_inputs", "n_actions", "continuous")},
            per_step=float(steps and 1 / steps),
            per_episode=float(episodes and 1 / episodes),
            interface=interface,
            rewards=rewards,
        )
        if 4 * self.config.buffer_size * replay_layout(interface).width > MAX_REPLAY_BYTES:
            raise InputError("The replay memory would be past 32 GB. Lower buffer_size.")
        self.last_step = np.zeros(step_layout(interface).width, np.float32)
        self.adopt(online.create_state(self.algorithm, self.config, self.seed), 0)

    @property
    def state(self) -> online.State:
        return self._stepper.state if self._stepper else self._state

    def adopt(self, state: online.State, steps: int) -> None:
        check_finite(state.learner, steps)
        self._state, self.steps, self._unanswered = state, steps, 0
        self._stepper: Stepper | None = None

    def check(self) -> None:
        check_finite(self.state.learner, self.steps)

    def compile(self) -> Stepper:
        if not self._stepper:
            self._stepper = Stepper(self.algorithm, self._state, self.config, self.seed)
        return self._stepper

    def act(self, observation: ArrayLike, greedy: bool = False) -> Any:
        """Returns the action to try, or with `greedy` the one that looks best."""
        row = self.interface.row(observation).astype(np.float32)
        if greedy:
            action = self.best_actions(row[None])[0]
        else:
            # Asked again before an update, it takes the next step's random numbers.
            inner = self.compile().choose(row, self.steps + self._unanswered)
            self._unanswered += 1
            online.check_actions(self.algorithm, inner, self.config)
            action = self.interface.outer_action(inner)
        return action if self.interface.continuous else int(action)

    def update(
        self,
        observation: ArrayLike,
        action: ArrayLike,
        reward: SupportsFloat,
        next_observation: ArrayLike,
        terminated: bool,
        truncated: bool = False,
    ) -> None:
        """Learns from one step of the environment."""
        step = step_layout(self.interface).pack(
            observation=self.interface.row(observation),
            action=self.interface.inner_action(action),
            reward=checked_number(reward, "reward"),
            terminated=bool(terminated),
            truncated=bool(truncated and not terminated),
            next_observation=self.interface.row(next_observation),
        )
        self.last_step = np.asarray(step)
        self.compile().absorb(self.last_step, self.steps)
        self.steps, self._unanswered = self.steps + 1, 0
        if self.steps % BLOCK == 0:
            self.check()

    @in_32_bits()
    def best_actions(self, observations: ArrayLike) -> Array:
        """Returns the action that looks best for each row of observations."""
        rows = np.asarray(observations, np.float32)
        nets, memory = self.knowledge()
        inner = online.greedy(self.algorithm, nets, memory, rows, self.config)
        return np.asarray(self.interface.outer_action(inner))

    def values(self, observation: ArrayLike) -> Floats:
        """Each action's estimated value."""
        return self.estimates("values", self.interface.row(observation)[None]).ravel()

    def reward_std(self, observation: ArrayLike) -> Floats:
        """Each action's estimated reward noise, as a standard deviation."""
        return self.estimates("reward_std", self.interface.row(observation)[None]).ravel()

    @in_32_bits()
    def estimates(self, quantity: Literal["values", "reward_std"], rows: ArrayLike) -> Floats:
        """Returns each action's value or reward noise for each row, as rows × actions."""
        if not (estimate := getattr(self.algorithm, quantity)):
            raise InputError(f"{self.name} does not estimate {quantity} per action; vlm_dqn does.")
        states = self.interface.features(np.asarray(rows, np.float32))
        return np.asarray(estimate(*self.knowledge(), states, self.config), float)

    def save(self, path: str | Path) -> Path:
        """Saves the networks and counts, but not the replay memory or the optimiser's state."""
        return weights.write(path, self.packed())

    def packed(self) -> bytes:
        self.check()
        about = {key: getattr(self, key) for key in ("name", "seed", "settings", "interface")}
        nets, memory = self.knowledge()
        about["rewards"] = self.config.rewards
        return weights.pack(KIND, about, {"nets": nets, "memory": memory})

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "NeuralAgent":
        """Rebuilds a saved agent, which explores as it did at the end of its ε schedule."""
        fields = (tuple(x) if isinstance(x, list) else x for x in about["interface"])
        interface = Interface._make(fields)
        settings = about["settings"]
        if isinstance(settings.get("epsilon"), dict):
            settings["epsilon"] = settings["epsilon"]["end"]
        name, seed, rewards = about["name"], about["seed"], about["rewards"]
        agent = cls(name, interface, seed=seed, rewards=rewards, **settings)
        learner = create_learner(agent.algorithm, arrays["nets"])
        agent.adopt(agent.state._replace(learner=learner, memory=arrays.get("memory", {})), 0)
        return agent

    def knowledge(self) -> tuple[Nets, Memory]:
        """Returns copies of the agent's networks and memory."""
        state = self.state
        copies: tuple[Nets, Memory] = jax.tree.map(np.array, (state.learner.nets, state.memory))
        return copies
