"""The one compiled loop of the online agents: acting, stepping, replay and learning."""

from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Array, Tensor
from varscape.deep import online, runtime
from varscape.deep.agent import NeuralAgent
from varscape.deep.compiled_envs import CompiledEnv, compiled_env, draw_for_env
from varscape.deep.online import BLOCK
from varscape.deep.replay import Transition, packed_step, step_width
from varscape.envs.task import Task


class Playing(NamedTuple):
    agent: online.State
    place: Tensor
    clock: Tensor
    trace: Tensor  # this block's steps, each followed by its number in its episode


class CompiledPlayers:
    """Fresh agents in a compiled environment. Several advance together under `vmap`."""

    def __init__(self, agents: Sequence[NeuralAgent], task: Task, counts_episodes: bool) -> None:
        self._agents, self._t, first = agents, 0, agents[0]
        world, tables = compiled_env(task)
        self._tables, self._hypers = runtime.stack([tables]), runtime.stack([a.h for a in agents])
        self._play = _loop_for(first.module, world, len(agents), counts_episodes)
        place = np.zeros(len(task.control.start_low) if task.control else 1, np.float32)
        trace = np.zeros((BLOCK, step_width(first.interface) + 1), np.float32)
        self._playing = runtime.stack([Playing(a.state, place, np.int32(0), trace) for a in agents])
        self.play(0, 0)

    def play(self, max_steps: int, max_episodes: int) -> list[Array]:
        """Plays up to the end of a block, and returns each agent's steps."""
        block, start = divmod(self._t, BLOCK)
        draws = [
            (online.draw(a.module, a.h, a.seed, block), draw_for_env(a.seed, block, BLOCK))
            for a in self._agents
        ]
        limits = np.array([self._t, min(max_steps, BLOCK - start), min(max_episodes, BLOCK)])
        own, shared = (self._hypers, runtime.stack(draws)), (self._tables, limits)
        self._playing, taken = self._play(self._playing, own, shared)
        steps = int(np.max(np.asarray(taken)))
        self._t += steps
        return [trace[:steps] for trace in runtime.unstack(self._playing.trace, len(self._agents))]

    def hand_back(self) -> None:
        """Gives the agents what they have learned."""
        states = runtime.unstack(self._playing.agent, len(self._agents))
        for agent, state in zip(self._agents, states, strict=True):
            agent.adopt(state, self._t)


@cache
def _loop_for(
    module: ModuleType, world: CompiledEnv, count: int, counts_episodes: bool
) -> Callable[..., Any]:
    def play(playing: Playing, own: Any, shared: Any) -> tuple[Playing, Tensor]:
        (h, randomness), (tables, (first, max_steps, max_episodes)) = own, shared
        last_episode = playing.agent.episodes + max_episodes

        def goes_on(carry: tuple[Playing, Tensor]) -> Tensor:
            now, taken = carry
            return (taken < max_steps) & (not counts_episodes or now.agent.episodes < last_episode)

        def step(carry: tuple[Playing, Tensor]) -> tuple[Playing, Tensor]:
            (agent, place, clock, trace), taken = carry
            t = first + taken
            draws, luck = jax.tree.map(lambda block: block[t % BLOCK], randomness)
            place = jnp.where(clock == 0, world.start(tables, luck.start), place)
            observation = world.observe(place)
            action = online.choose(module, agent, observation, draws, t, h)
            place, reward, ended = world.move(tables, place, h.interface.outer_action(action), luck)
            cut = (clock + 1 == tables["horizon"]) & ~ended
            seen = Transition(observation, action, reward, world.observe(place), ended, cut)
            row = jnp.append(packed_step(seen), clock)
            trace = jax.lax.dynamic_update_slice(trace, row[None], (taken, 0))
            agent = online.absorb(module, agent, seen, draws, t, h)
            return Playing(agent, place, jnp.where(ended | cut, 0, clock + 1), trace), taken + 1

        return jax.lax.while_loop(goes_on, step, (playing, 0))

    return runtime.together(play, count)
