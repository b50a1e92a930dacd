"""VLM-Deep: Q-learning that heads for the ignorance within its reach, and needs no tuning.

a = argmax Q(s,a) + U(s,a)·(V⁺ − max Q(s,·)),    U(s,a) ← max(b, γ·E max U(s′,·))

V⁺ is the most that the rewards seen allow. A pair's own ignorance b is (1 + n)⁻² after n tries in
its cell, plus the error σ/√n of its mean reward, so noise that is well measured earns nothing. The
targets of U carry that back to every state from which the pair can be reached.
"""

from typing import Literal

import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Count, Fraction, Positive, Probability
from varscape.deep import landmarks, pair_memory
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent, Transition
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.pair_memory import TRIES
from varscape.deep.runtime import repeat_if
from varscape.deep.settings import Online, Period

TABLE_GAIN = 3.0
POWER, KAPPA, REACH, FLOOR, GU = 2.0, 2.0, 2.0, 0.3, 1.0
LONGEST_HORIZON = 1_000
SURVEY_EVERY = 32  # steps
UNIT, MOST, EXCESS, NOISE = range(4)


class Settings(Online):
    learning_rate: Positive = 2e-3
    final_rate_share: Probability = 1.0
    tau: Fraction = 0.1
    buffer_size: Count = 1_000
    learning_starts: Period = 32
    train_every: Period = 2
    propagate: bool = True
    noise: Literal["own", "pooled"] = "own"


def create(rng: Generator, config: Settings) -> Nets:
    sizes = [landmarks.width(config.interface), *config.hidden, config.n_actions]
    net, last = create_net(rng, sizes, norm=True), len(config.hidden)
    net |= {name: 0 * net[name] for name in (f"w{last}", f"b{last}")}
    table = np.zeros((landmarks.n_cells(config.interface), config.n_actions), np.float32)
    return {"critic": net | {"table": table}}


def create_memory(rng: Generator, config: Settings) -> Memory:
    cells = landmarks.n_cells(config.interface)
    return pair_memory.create(rng, config.interface) | {
        "scales": np.array([1, FLOOR, FLOOR, 0], np.float32),
        "ignorance": np.ones(cells * config.n_actions, np.float32),
        "reach": np.append(np.ones(cells, np.float32), np.float32(0)),
    }


def remember(memory: Memory, step: Transition, config: Settings) -> Memory:
    memory, pair = pair_memory.remember(memory, step, config.interface)
    pairs, steps = memory["pairs"], memory["laid"][1]

    def survey(_: object) -> tuple[Tensor, Tensor]:
        scales = _scales(pair_memory.surveyed(pairs), config)
        return scales, _ignorance(pairs, scales, config)

    own = _ignorance(pairs[:, pair], memory["scales"], config)
    known: tuple[Tensor, Tensor] = (
        memory["scales"],
        jnp.asarray(memory["ignorance"]).at[pair].set(own),
    )
    scales, ignorance = repeat_if(
        (steps % SURVEY_EVERY == 0) | (steps < SURVEY_EVERY), survey, known
    )
    memory |= {"scales": scales, "ignorance": ignorance}
    reach = _reach(memory, slice(None), config).reshape(config.n_actions, -1).max(0)
    return memory | {"reach": jnp.append(reach, 0)}


def _scales(seen: pair_memory.Survey, config: Settings) -> Tensor:
    horizon = 1 / jnp.maximum(1 - config.gamma, 1 / LONGEST_HORIZON)
    step = jnp.maximum(seen.high, -seen.low) * horizon**0.5
    unit = jnp.stack([step, seen.noise**0.5, seen.last_high, -seen.last_low]).max()
    unit = jnp.where(unit > 0, unit, 1)
    excess = REACH * (seen.high - seen.low) * horizon / unit + FLOOR
    most = (jnp.maximum(seen.last_high, 0) + jnp.maximum(seen.high, 0) * horizon) / unit + excess
    return jnp.stack([unit, most, excess, seen.noise])


def _noise(own: Tensor, scales: Tensor, config: Settings) -> Tensor:
    is_own = config.noise == "own"
    return pair_memory.noise(own, scales[NOISE]) if is_own else scales[NOISE] + 0 * own[TRIES]


def _ignorance(own: Tensor, scales: Tensor, config: Settings) -> Tensor:
    error = jnp.sqrt(_noise(own, scales, config) / (1 + own[TRIES])) / scales[UNIT]
    return jnp.minimum(
        (1 + own[TRIES]) ** -POWER + KAPPA * error / scales[MOST], 1 - 0.5 * (own[TRIES] > 0)
    )


def _reach(memory: Memory, pairs: Tensor | slice, config: Settings) -> Tensor:
    """U."""
    ahead = jnp.asarray(memory["reach"]).at[memory["successors"][:, pairs]]
    later = GU * config.gamma * config.propagate * ahead.get(mode="promise_in_bounds").mean(0)
    return jnp.maximum(memory["ignorance"][pairs], later)


def _q(net: Net, inputs: Tensor, cells: Tensor) -> Tensor:
    """Each cell has a term of its own, which learns fast."""
    return forward(net, inputs) + TABLE_GAIN * net["table"][cells]


def _q_of(nets: Nets, memory: Memory, states: Tensor, cells: Tensor) -> Tensor:
    return _q(
        nets["critic"], landmarks.standardised(memory, landmarks.points_of(memory, states)), cells
    )


def explore(inputs: ActInputs[Settings]) -> Tensor:
    memory, config = inputs.memory, inputs.config
    cells, is_new = landmarks.find(memory, inputs.state, config.interface)
    q, scales = _q_of(inputs.nets, memory, inputs.state, cells)[0], memory["scales"]
    reach = _reach(memory, pair_memory.pairs_of(cells, config.interface)[0], config)
    gap = jnp.maximum(scales[MOST] - q.max(), scales[EXCESS])
    return (q + reach * ~is_new * gap).argmax()


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    cells, _ = landmarks.find(memory, states, config.interface)
    return _q_of(nets, memory, states, cells) * memory["scales"][UNIT]


def reward_std(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    cells, _ = landmarks.find(memory, states, config.interface)
    own = memory["pairs"][:, pair_memory.pairs_of(cells, config.interface)]
    return _noise(own, memory["scales"], config) ** 0.5


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    ahead = _q(inputs.targets["critic"], batch.next_state, batch.extra["next_cell"]).max(-1)
    q = _q(inputs.nets["critic"], batch.state, batch.extra["cell"])
    target = batch.reward / inputs.memory["scales"][UNIT] + config.gamma * batch.discount * ahead
    q = (q * one_hot(batch.action, config.n_actions)).sum(-1)
    return {"bellman": optax.huber_loss(q, target).mean()}


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
    create_memory=create_memory,
    remember=remember,
    recall=lambda memory, picks, config: pair_memory.recall(memory, picks, config.interface),
    reward_std=reward_std,
)
