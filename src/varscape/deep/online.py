"""What an online agent does at each step, in the compiled loop and in a Python one alike."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Floats, Tensor
from varscape.core.plugins import misbehaving
from varscape.deep import replay
from varscape.deep.algorithm import ActInputs, LossInputs, Memory, OnlineAgent, Transition
from varscape.deep.learner import Learner, create_learner, improve, noise_shape
from varscape.deep.networks import Nets
from varscape.deep.runtime import repeat_if
from varscape.deep.settings import Online
from varscape.runs.streams import Stream, generator

BLOCK = 500  # steps whose random numbers are drawn at once; stored runs depend on it
Agent = OnlineAgent[Online]


class State(NamedTuple):
    learner: Learner
    memory: Memory
    replay: replay.Replay
    episodes: Tensor


class Draws(NamedTuple):
    """A block's random numbers, or one step's: those of `ActInputs`, a batch's rows, its noise."""

    coin: Tensor
    uniform: Tensor
    normal: Tensor
    picks: Tensor
    noise: Tensor


def create_state(agent: Agent, config: Online, seed: int) -> State:
    rng = generator(seed, Stream.WEIGHTS)
    learner = create_learner(agent, agent.create(rng, config))
    memory = agent.create_memory(rng, config)
    return State(learner, memory, replay.create_replay(config), np.zeros((), np.int32))


def draw(agent: Agent, config: Online, seed: int, block: int) -> Draws:
    rng, width = generator(seed, Stream.AGENT, block), config.interface.action_width
    return Draws(
        rng.random(BLOCK, np.float32),
        rng.random((BLOCK, width), np.float32),
        rng.standard_normal((BLOCK, width), np.float32),
        rng.integers(2**31, size=(BLOCK, config.batch_size), dtype=np.int32),
        rng.standard_normal((BLOCK, *noise_shape(agent, config)), np.float32),
    )


def greedy(
    agent: Agent,
    nets: Nets,
    memory: Memory,
    rows: Tensor,
    config: Online,
    noise: Tensor | float = 0.0,
) -> Tensor:
    """As `Batch.action`, for rows of observations. With `noise`, continuous actions are sampled."""
    states = config.interface.features(rows)
    if agent.policy and config.continuous:
        return _checked(
            agent.policy, agent.policy(nets, states, noise), len(rows), config.n_actions
        )
    assert agent.values
    values = agent.values(nets, memory, states, config)
    best = _checked(agent.values, values, len(rows), config.n_actions).argmax(-1)
    return best[:, None].astype(np.float32)


def check_actions(agent: Agent, actions: Floats, config: Online) -> None:
    """Of those that `explore` chose, since compiled environments check no bounds."""
    if config.continuous and (abs(actions) > 1).any():
        raise misbehaving(agent.explore, "must return actions within ±1")
    if not config.continuous and ((actions % config.n_actions) // 1 != actions).any():
        raise misbehaving(agent.explore, f"must return a whole number below {config.n_actions}")


def _checked(function: Callable[..., Tensor], found: Tensor, *shape: int) -> Tensor:
    if np.shape(found) != shape:
        raise misbehaving(function, f"must return the shape {shape}, not {np.shape(found)}")
    return found


def choose(
    agent: Agent, state: State, observation: Tensor, draws: Draws, t: Tensor, config: Online
) -> Tensor:
    seen = observation, config.interface.features(observation[None])
    random = draws.coin, draws.uniform, draws.normal
    action = agent.explore(ActInputs(state.learner.nets, state.memory, *seen, t, *random, config))
    if action is None or np.size(action) != (width := config.interface.action_width):
        raise misbehaving(agent.explore, "must return one action")
    return jnp.asarray(action, np.float32).reshape(width)


def absorb(
    agent: Agent, state: State, step: Transition, draws: Draws, t: Tensor, config: Online
) -> State:
    """Stores step `t`, counted from when the replay memory was empty, and learns if it is time."""
    best = greedy(agent, state.learner.nets, state.memory, step.observation[None], config)
    on_policy = config.n_step == 1 or config.continuous or best[0, 0] == step.action[0]
    memory = agent.remember(state.memory, step, config)
    if jax.tree.map(np.shape, memory) != jax.tree.map(np.shape, state.memory):
        raise misbehaving(agent.remember, "must return arrays like those of create_memory")
    stored = replay.add(state.replay, step, on_policy, t, config)
    progress = t * config.per_step + state.episodes * config.per_episode

    def learn(learner: Learner) -> Learner:
        batch = replay.sample(stored, draws.picks, t, config)
        inputs = LossInputs(learner.nets, learner.targets, batch, draws.noise, config, memory)
        return improve(agent, learner, inputs, t // config.train_every, progress, t)

    is_due = (t + 1 >= max(config.learning_starts, config.n_step)) & (t % config.train_every == 0)
    episodes = state.episodes + jnp.logical_or(step.terminated, step.truncated)
    return State(repeat_if(is_due, learn, state.learner), memory, stored, episodes)
