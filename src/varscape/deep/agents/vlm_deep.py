"""VLM-Deep: Q-learning that carries ignorance through its targets, and needs no tuning.

a = argmax Q⁺(s,a),    Q⁺ = b·V⁺ + (1 − b)·(W + U·V⁺),    b = (1 + n)⁻²

A pair with n tries may, with chance b, be worth as much as V⁺, the most that the rewards allow.
The network learns the chance U of coming to such a pair, and the rewards W on the way there. Each
of those is raised by the ignorance σ/√n of its mean, so noise that is well measured earns nothing.
It also learns the plain value Q, which the greedy policy follows.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import Count, Fraction, Positive, Probability
from varscape.deep import landmarks, pair_memory
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.pair_memory import TRIES
from varscape.deep.settings import Online, Period

HEADS = 3  # Q, W, and U's log-odds
TABLE_GAIN = 10.0
POWER, KAPPA, REACH, FLOOR, UGAIN = 2.0, 1.0, 2.0, 0.3, 3.0
LONGEST_HORIZON = 1_000


class Settings(Online):
    learning_rate: Positive = 2e-3
    final_rate_share: Probability = 1.0
    tau: Fraction = 0.1
    buffer_size: Count = 1_000
    learning_starts: Period = 32
    train_every: Period = 1
    propagate: bool = True
    pooled_noise: bool = False


def create(rng: Generator, config: Settings) -> Nets:
    outputs = HEADS * config.n_actions
    net = create_net(rng, [landmarks.width(config.interface), *config.hidden, outputs], norm=True)
    table = np.zeros((landmarks.n_cells(config.interface), outputs), np.float32)
    return {"critic": net | {"table": table}}


def _heads(net: Net, inputs: Tensor, cells: Tensor) -> Tensor:
    """Heads × rows × actions. Each cell has a term of its own, which learns fast."""
    found = forward(net, inputs) + TABLE_GAIN * net["table"][cells]
    return found.reshape(len(inputs), HEADS, -1).transpose(1, 0, 2)


def _scales(memory: Memory, config: Settings) -> tuple[Tensor, Tensor]:
    """The unit of values, and V⁺ in that unit."""
    xp, seen = namespace(memory["survey"]), pair_memory.survey(memory)
    horizon = 1 / xp.maximum(1 - config.gamma, 1 / LONGEST_HORIZON)
    step = xp.maximum(seen.high, -seen.low) * horizon**0.5
    unit = xp.maximum(xp.maximum(step, seen.noise**0.5), xp.maximum(seen.last_high, -seen.last_low))
    unit = xp.where(unit > 0, unit, 1)
    rate = xp.maximum(seen.high, 0) + REACH * (seen.high - seen.low)
    return unit, (xp.maximum(seen.last_high, 0) + rate * horizon) / unit + FLOOR


def _hopes(heads: Tensor, tries: Tensor, most: Tensor) -> tuple[Tensor, Tensor]:
    """W and U, with the chance that each pair is itself other than it seems."""
    doubt = (1 + tries) ** -POWER
    reach = jax.nn.sigmoid(UGAIN * heads[2])
    return (1 - doubt) * heads[1], doubt + (1 - doubt) * reach


def explore(inputs: ActInputs[Settings]) -> Tensor:
    memory, config = inputs.memory, inputs.config
    cells, is_new = landmarks.find(memory, inputs.state, config.interface)
    heads = _heads(inputs.nets["critic"], _standardised(memory, inputs.state), cells)
    tries = pair_memory.of_cells(memory, cells, config.n_actions)[..., TRIES] * ~is_new[:, None]
    most = _scales(memory, config)[1]
    rewards, reach = _hopes(heads, tries, most)
    return (rewards + reach * most + 1e-4 * heads[0])[0].argmax()


def _standardised(memory: Memory, states: Tensor) -> Tensor:
    return landmarks.standardised(memory, landmarks.points_of(memory, states))


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    cells, _ = landmarks.find(memory, states, config.interface)
    heads = _heads(nets["critic"], _standardised(memory, states), cells)
    return heads[0] * _scales(memory, config)[0]


def reward_std(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    cells, _ = landmarks.find(memory, states, config.interface)
    return _noise(pair_memory.of_cells(memory, cells, config.n_actions), memory, config) ** 0.5


def _noise(own: Tensor, memory: Memory, config: Settings) -> Tensor:
    usual = pair_memory.survey(memory).noise
    return usual + 0 * own[..., TRIES] if config.pooled_noise else pair_memory.noise(own, usual)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, memory, config = inputs.batch, inputs.memory, inputs.config
    (unit, most), own, cells = _scales(memory, config), batch.extra["own"], batch.extra["next_cell"]
    ahead = _heads(inputs.targets["critic"], batch.next_state, cells)
    tries = pair_memory.of_cells(memory, cells, config.n_actions)[..., TRIES]
    rewards, reach = _hopes(ahead, tries, most)
    best = one_hot((rewards + reach * most).argmax(-1)[:, None], config.n_actions)
    discount, reward = config.gamma * batch.discount, batch.reward / unit
    ignorance = KAPPA * jnp.sqrt(_noise(own, memory, config) / own[:, TRIES]) / unit
    plain = jnp.where((tries > 0) | (tries == 0).all(-1, keepdims=True), ahead[0], -np.inf).max(-1)
    heads = _heads(inputs.nets["critic"], batch.state, batch.extra["cell"])
    q, w, odds = (heads * one_hot(batch.action, config.n_actions)).sum(-1)
    hoped = reward + ignorance + discount * (rewards * best).sum(-1)
    chance = discount * (reach * best).sum(-1)
    return {
        "bellman": optax.huber_loss(q, reward + discount * plain).mean(),
        "rewards": optax.huber_loss(w, hoped).mean(),
        "reach": optax.sigmoid_binary_cross_entropy(UGAIN * odds, chance).mean(),
    }


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
    create_memory=lambda rng, config: pair_memory.create(rng, config.interface),
    remember=lambda memory, step, config: pair_memory.remember(memory, step, config.interface),
    recall=lambda memory, picks, config: pair_memory.recall(memory, picks, config.interface),
    reward_std=reward_std,
)
