"""The one compiled loop of all tabular agents."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import register_jitable
from numpy.random import Generator

from varscape.core.arrays import Floats, Records
from varscape.core.errors import RunError
from varscape.core.jit import compiled
from varscape.core.plugins import plugin_digest
from varscape.core.source import digest
from varscape.envs.mdp import Dynamics, FiniteMDP
from varscape.envs.sampling import draw_outcome, draw_reward, draw_start
from varscape.runs.metrics import GOES_ON, TERMINATED, TRUNCATED, Steps
from varscape.tabular.agents import AgentState, TabularAgentModule
from varscape.tabular.mistakes import mistakes_named
from varscape.tabular.parts import Step

_CURSOR = np.dtype([("state", "i8"), ("clock", "i8"), ("q_spread", "f8")])


class CompiledPlayer:
    """An agent in a finite environment. It can stop and go on at any step."""

    def __init__(
        self,
        module: TabularAgentModule,
        agent: AgentState,
        mdp: FiniteMDP,
        rng: Generator,
        watch_q: bool,
    ) -> None:
        self.agent = agent
        self._cursor = np.zeros(1, _CURSOR)
        self._fixed = (agent, mdp.dynamics, rng, self._cursor, watch_q)
        with mistakes_named(module, agent):
            try:
                self._compile(module, allocates=False)
            except NumbaError:
                self._compile(module, allocates=True)

    def _compile(self, module: TabularAgentModule, allocates: bool) -> None:
        self._loop = _loop_for(module, allocates)
        self.play(Steps.zeros(0), 0)

    @property
    def q_spread(self) -> float:
        """The variance over the entries of Q, summed over the ends of episodes."""
        return float(self._cursor[0]["q_spread"])

    def play(self, steps: Steps, max_episodes: int) -> int:
        """Fills `steps`, or stops after `max_episodes`. Returns the number of steps taken."""
        taken = self._loop(*self._fixed, steps, max_episodes)
        if taken < 0:
            raise RunError("The agent chose an action that the environment does not have.")
        return taken


def compile_for[Function: Callable[..., object]](
    module: TabularAgentModule, function: Function, **options: bool
) -> Function:
    """Compiles a closure over an agent's functions, under a cache name of that agent's own."""
    identity = repr((module.__name__, plugin_digest(module), options))
    return compiled(function, module.__name__, digest(identity.encode()), **options)


@cache
def _loop_for(module: TabularAgentModule, allocates: bool) -> Callable[..., int]:
    """Without reference counts the loop is five times as fast, but can create no arrays."""
    act, update = module.act, module.update

    def play(
        agent: AgentState,
        dynamics: Dynamics,
        rng: Generator,
        cursors: Records,
        watch_q: bool,
        steps: Steps,
        max_episodes: int,
    ) -> int:
        cursor = cursors[0]
        state, clock, taken = cursor["state"], cursor["clock"], 0
        while taken < len(steps.pair) and max_episodes > 0:
            if clock == 0:
                state = draw_start(dynamics, rng)
            action = act(agent, state)
            if not 0 <= action < dynamics.n_actions:
                return -1
            pair = state * dynamics.n_actions + action
            outcome = draw_outcome(dynamics, pair, rng)
            reward, next_state = draw_reward(outcome, rng), np.int64(outcome["next_state"])
            terminated = outcome["terminal"]
            truncated = clock + 1 == dynamics.horizon and not terminated
            update(agent, Step(state, action, reward, next_state, terminated, truncated))  # type: ignore[arg-type]
            steps.pair[taken], steps.clock[taken], steps.reward[taken] = pair, clock, reward
            steps.ending[taken] = TERMINATED if terminated else TRUNCATED if truncated else GOES_ON
            state, clock, taken = next_state, clock + 1, taken + 1
            if terminated or truncated:
                clock, max_episodes = 0, max_episodes - 1
                if watch_q:
                    cursor["q_spread"] += entry_variance(agent.q)
        cursor["state"], cursor["clock"] = state, clock
        return taken

    return compile_for(module, play, _nrt=allocates)


@register_jitable(fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def entry_variance(q: Floats) -> float:
    """Free to reorder its sums, so that they use vector instructions."""
    total = squares = 0.0
    for value in q.flat:
        total += value - q[0, 0]
        squares += (value - q[0, 0]) ** 2
    return squares / q.size - (total / q.size) ** 2
