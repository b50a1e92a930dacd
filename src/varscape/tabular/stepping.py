"""The same compiled agents, one step at a time from Python."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsFloat

import numpy as np
from numba.typed import List

from varscape.core import weights
from varscape.core.arrays import Floats
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError
from varscape.core.jit import compile_ahead
from varscape.core.plugins import plugin_digest
from varscape.core.settings import Settings, call, resolve
from varscape.envs.mdp import check_size
from varscape.envs.spaces import Elements, Numbering, space_from
from varscape.runs.streams import TabularStream, generator
from varscape.tabular.agents import AgentState, TabularAgentModule, load_agent
from varscape.tabular.loop import compile_for
from varscape.tabular.mistakes import mistakes_named
from varscape.tabular.parts import Problem, Step
from varscape.tabular.saving import named_arrays, restore

if TYPE_CHECKING:
    import pandas as pd

Box = list[AgentState]  # numba's typed list, with the one agent in it
KIND = "tabular agent"


class TabularAgent:
    """A tabular agent for your own loop. A space is Gymnasium's, a count, or a list of labels.

    Args:
        name: The agent's name, or your own file.
        observation_space: The space of the environment's states.
        action_space: The space of the environment's actions.
        seed: The random seed.
        horizon: The most steps that an episode can last, or 0 if that is not known.
        n_episodes: The number of episodes that the agent will play, if that is known.
        n_steps: The number of steps that the agent will take, if that is known.
        **settings: The agent's settings.
    """

    def __init__(
        self,
        name: str,
        observation_space: Elements,
        action_space: Elements,
        *,
        seed: int = 0,
        horizon: int = 0,
        n_episodes: int = 0,
        n_steps: int = 0,
        **settings: object,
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
        self._module = module
        self._rng = generator(checked_index(seed, 2**64, "seed"), TabularStream.AGENT)
        self.state = call(module.create, settings, name, self.problem, self._rng)
        self._calls = _calls_for(module)
        # Unpacking the tuple's Generator on every call is twenty times slower than this box.
        with mistakes_named(module, self.state):
            self._box = self._calls.box(self.state)
            if plugin_digest(module):
                self.compile()

    @property
    def q(self) -> Floats:
        """A copy of the states × actions table of values."""
        return self.state.q.copy()

    def compile(self) -> None:
        """Compiles the agent now, so that the first `act` and `update` are not slow."""
        compile_ahead(self._calls.act, self._box, 0)
        compile_ahead(self._calls.update, self._box, 0, 0, 0.0, 0, False, False)

    def act(self, observation: object = 0, greedy: bool = False) -> Any:
        """Returns the action to try, or with `greedy` the one that looks best."""
        state = self.states.number(observation)
        if greedy and hasattr(self._module, "beliefs"):  # an untried action has no value
            values = self._module.beliefs(self.state, state)["value"]
            action = np.nan_to_num(values, nan=-np.inf).argmax()
        else:
            action = self.state.q[state].argmax() if greedy else self._calls.act(self._box, state)
        return self.actions.element(int(action))

    def update(
        self,
        observation: object,
        action: object,
        reward: SupportsFloat,
        next_observation: object,
        terminated: bool,
        truncated: bool = False,
    ) -> None:
        """Learns from one step of the environment."""
        state, taken = self.states.number(observation), self.actions.number(action)
        paid, reached = checked_number(reward, "reward"), self.states.number(next_observation)
        ended, cut = bool(terminated), bool(truncated)
        self._calls.update(self._box, state, taken, paid, reached, ended, cut)

    def record(self, actions: Any, rewards: Any) -> None:
        """Learns from one outcome of a bandit, or many. If one is invalid, none is recorded."""
        if self.states.size > 1:
            raise InputError("record() is for bandits. With several states, use update().")
        if np.ndim(rewards) == 0:
            actions, rewards = [actions], [rewards]
        if np.ndim(actions) == 0 or len(actions) != len(rewards):
            raise InputError("Give one action for each reward.")
        paid = (checked_number(r, "reward") for r in rewards)
        outcomes = zip(map(self.actions.number, actions), paid, strict=True)
        for action, reward in list(outcomes):
            self._calls.update(self._box, 0, action, reward, 0, True, False)

    def beliefs(self, observation: object = 0) -> "pd.DataFrame":
        """Returns each action's value. `vlm_plus` adds tries, noise, ignorance and bonus."""
        import pandas as pd

        state, own = self.states.number(observation), getattr(self._module, "beliefs", None)
        columns = own(self.state, state) if own else {"value": self.state.q[state]}
        actions = [self.actions.element(number) for number in range(self.actions.size)]
        return pd.DataFrame({"action": actions, **columns})

    def save(self, path: str | Path) -> Path:
        """Saves the whole agent, so that `load_agent` goes on exactly as this one would."""
        about = {
            "name": self.name,
            "settings": self.settings,
            "spaces": [self.states.described(), self.actions.described()],
            "told": {key: getattr(self.problem, key) for key in Problem._fields[2:]},
            "rng": self._rng.bit_generator.state,
        }
        return weights.write(path, weights.pack(KIND, about, dict(named_arrays(self.state))))

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "TabularAgent":
        states, actions = map(space_from, about["spaces"])
        agent = cls(about["name"], states, actions, **about["told"], **about["settings"])
        if not restore(agent.state, arrays):
            raise InputError(f"The saved arrays do not fit {about['name']} as it is now.")
        agent._rng.bit_generator.state = about["rng"]
        return agent


class _Calls(NamedTuple):
    box: Callable[[AgentState], Box]
    act: Callable[..., int]
    update: Callable[..., None]


@cache
def _calls_for(module: TabularAgentModule) -> _Calls:
    act, update = module.act, module.update

    def box(agent: AgentState) -> Box:
        boxed: Box = List()
        boxed.append(agent)
        return boxed

    def boxed_act(boxed: Box, state: int) -> int:
        return act(boxed[0], state)

    def boxed_update(
        boxed: Box, s: int, a: int, r: float, next_s: int, terminated: bool, truncated: bool
    ) -> None:
        update(boxed[0], Step(s, a, r, next_s, terminated, truncated))

    acts, updates = compile_for(module, boxed_act), compile_for(module, boxed_update)
    return _Calls(compile_for(module, box), acts, updates)
