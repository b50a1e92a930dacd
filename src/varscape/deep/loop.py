"""The one compiled loop of the online agents: acting, stepping, replay and learning."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Floats, Tensor
from varscape.deep import online, runtime
from varscape.deep.agent import NeuralAgent
from varscape.deep.algorithm import Transition
from varscape.deep.compiled_envs import (
    START_DRAWS,
    CompiledEnv,
    EnvDraws,
    Tables,
    compiled_env,
    draw_for_env,
)
from varscape.deep.online import BLOCK
from varscape.deep.replay import trace_layout
from varscape.deep.settings import Online
from varscape.envs.task import Task


class Playing(NamedTuple):
    agent: online.State
    env_state: Tensor  # or any tree of them
    clock: Tensor
    trace: Tensor  # this block's steps, as `trace_layout` has them


class CompiledPlayers:
    """Fresh agents in a compiled environment. Several advance together under `vmap`."""

    def __init__(self, agents: Sequence[NeuralAgent], task: Task, counts_episodes: bool) -> None:
        self._agents, self._t, first = agents, 0, agents[0]
        env, tables = compiled_env(task)
        self._tables = runtime.stack([tables])
        self._configs = runtime.stack([a.config for a in agents])
        self._play = _loop_for(first.algorithm, env, len(agents), counts_episodes)
        with runtime.in_32_bits():
            shapes = jax.eval_shape(env.start, self._tables, np.zeros(START_DRAWS, np.float32))
        env_state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        trace = np.zeros((BLOCK, trace_layout(first.interface).width), np.float32)
        fresh = [Playing(a.state, env_state, np.zeros((), np.int32), trace) for a in agents]
        self._playing = runtime.stack(fresh)
        self._draws = lru_cache(2)(partial(_draw, agents))
        self.play(0, 0)

    def play(self, max_steps: int, max_episodes: int) -> list[Floats]:
        """Plays up to the end of a block, and returns each agent's steps."""
        block, start = divmod(self._t, BLOCK)
        limits = np.array([self._t, min(max_steps, BLOCK - start), min(max_episodes, BLOCK)])
        own, shared = (self._configs, self._draws(block)), (self._tables, limits)
        self._playing, taken = self._play(self._playing, own, shared)
        self._draws(block + 1)  # while the device plays
        steps = int(np.max(np.asarray(taken)))
        self._t += steps
        traces = np.array(self._playing.trace).reshape(len(self._agents), BLOCK, -1)[:, :steps]
        first = self._agents[0]
        actions = trace_layout(first.interface).unpack(traces)["action"]
        online.check_actions(first.algorithm, np.asarray(actions), first.config)
        return list(traces)

    def hand_back(self) -> None:
        """Gives the agents what they have learned."""
        states = runtime.unstack(self._playing.agent, len(self._agents))
        for agent, state in zip(self._agents, states, strict=True):
            agent.adopt(state, self._t)


def _draw(agents: Sequence[NeuralAgent], block: int) -> tuple[online.Draws, EnvDraws]:
    return runtime.stack(
        [
            (online.draw(a.algorithm, a.config, a.seed, block), draw_for_env(a.seed, block, BLOCK))
            for a in agents
        ]
    )


@cache
def _loop_for(
    algorithm: online.Agent, env: CompiledEnv[Tensor], count: int, counts_episodes: bool
) -> Callable[..., tuple[Playing, Tensor]]:
    def play(
        playing: Playing,
        own: tuple[Online, tuple[online.Draws, EnvDraws]],
        shared: tuple[Tables, Tensor],
    ) -> tuple[Playing, Tensor]:
        (config, randomness), (tables, (first, max_steps, max_episodes)) = own, shared
        last_episode = playing.agent.episodes + max_episodes

        def goes_on(carry: tuple[Playing, Tensor]) -> Tensor:
            now, taken = carry
            has_episodes_left = not counts_episodes or now.agent.episodes < last_episode
            return jnp.logical_and(taken < max_steps, has_episodes_left)

        def step(carry: tuple[Playing, Tensor]) -> tuple[Playing, Tensor]:
            (agent, env_state, clock, trace), taken = carry
            t = first + taken
            draws, env_draws = jax.tree.map(lambda block: block[t % BLOCK], randomness)
            fresh = env.start(tables, env_draws.start)
            env_state = jax.tree.map(partial(jnp.where, clock == 0), fresh, env_state)
            observation = env.observe(env_state)
            action = online.choose(algorithm, agent, observation, draws, t, config)
            outer_action = config.interface.outer_action(action)
            env_state, reward, ended = env.move(tables, env_state, outer_action, env_draws)
            cut = (clock + 1 == tables["horizon"]) & ~ended
            seen = Transition(observation, action, reward, ended, cut, env.observe(env_state))
            row = trace_layout(config.interface).pack(**seen._asdict(), clock=clock)
            trace = jax.lax.dynamic_update_slice(trace, row[None], (taken, 0))
            agent = online.absorb(algorithm, agent, seen, draws, t, config)
            return Playing(agent, env_state, jnp.where(ended | cut, 0, clock + 1), trace), taken + 1

        start: tuple[Playing, Tensor] = (playing, jnp.zeros((), int))
        return jax.lax.while_loop(goes_on, step, start)

    return runtime.together(play, count)
