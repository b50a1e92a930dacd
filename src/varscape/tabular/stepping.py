"""The same compiled agents, one step at a time from Python."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
from numba.typed import List

from varscape.core.arrays import Floats
from varscape.core.checks import checked_index, checked_number
from varscape.core.runs import generators
from varscape.core.settings import Settings, call, resolve
from varscape.envs.mdp import check_size
from varscape.envs.spaces import Numbering
from varscape.tabular.agents import load_agent
from varscape.tabular.loop import compile_for
from varscape.tabular.parts import Problem, Step

Space = gymnasium.Space[Any] | int


class TabularAgent:
    """A tabular agent for your own loop. States and actions are elements of the given spaces."""

    def __init__(
        self,
        name: str,
        observation_space: Space,
        action_space: Space,
        *,
        seed: int = 0,
        horizon: int = 0,
        n_episodes: int = 0,
        n_steps: int = 0,
        **settings: Any,
    ) -> None:
        module = load_agent(name)
        self.name = name
        self.settings: Settings = resolve(module.create, settings, name)
        self.states = Numbering(observation_space, "observation")
        self.actions = Numbering(action_space, "action")
        check_size(self.states.size, self.actions.size)
        told = {"horizon": horizon, "n_episodes": n_episodes, "n_steps": n_steps}
        limits = (checked_index(value, 10**12, what) for what, value in told.items())
        self.problem = Problem(self.states.size, self.actions.size, *limits)
        rng = generators(checked_index(seed, 2**64, "seed"), 1)[0]
        self.state = call(module.create, settings, name, self.problem, rng)
        self._calls = _calls_for(module)
        # Unpacking the tuple's Generator on every call is twenty times slower than this box.
        self._box = self._calls.box(self.state)

    @property
    def q(self) -> Floats:
        """A copy of the states × actions table of values."""
        values: Floats = self.state.q.copy()
        return values

    def act(self, observation: Any = 0, greedy: bool = False) -> Any:
        """The action to try, or with `greedy` the one that looks best."""
        state = self.states.number(observation)
        action = self.state.q[state].argmax() if greedy else self._calls.act(self._box, state)
        return self.actions.element(int(action))

    def update(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool = False,
    ) -> None:
        self._calls.update(
            self._box,
            self.states.number(observation),
            self.actions.number(action),
            checked_number(reward, "reward"),
            self.states.number(next_observation),
            bool(terminated),
            bool(truncated),
        )


class _Calls(NamedTuple):
    box: Callable[..., Any]
    act: Callable[..., int]
    update: Callable[..., None]


@cache
def _calls_for(module: ModuleType) -> _Calls:
    act, update = module.act, module.update

    def box(agent: Any) -> Any:
        boxed = List()
        boxed.append(agent)
        return boxed

    def boxed_act(boxed: Any, state: int) -> Any:
        return act(boxed[0], state)

    def boxed_update(
        boxed: Any, s: int, a: int, r: float, next_s: int, terminated: bool, truncated: bool
    ) -> None:
        update(boxed[0], Step(s, a, r, next_s, terminated, truncated))

    return _Calls(*(compile_for(module, function) for function in (box, boxed_act, boxed_update)))
