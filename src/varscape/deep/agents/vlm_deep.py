"""VLM-Deep: Q-learning that heads for the ignorance within its reach, and needs no tuning.

a = argmax Q⁺(c,a) + w·[Q_θ(s,a) − Q(c,a)]

Each observation s falls in a cell c (`deep.landmarks`). The targets of Q⁺ carry each pair's
ignorance back to the cells that lead to it, and noise that is well measured adds nothing
(`deep.planning`). The network Q_θ counts with the weight w, as far as cells blur the states.
"""

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import Fraction, Positive
from varscape.deep import landmarks, pair_memory, planning
from varscape.deep.agents import dqn
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent, Transition
from varscape.deep.networks import Nets, create_net, forward
from varscape.deep.pair_memory import TRIES
from varscape.deep.planning import UNIT
from varscape.deep.settings import Lookahead, Period


class Settings(planning.Settings):
    learning_rate: Positive = 2e-3
    tau: Fraction = 1.0
    target_update_freq: Period = 50
    n_step: Lookahead = 8
    train_every: Period = 2


def create(rng: Generator, config: Settings) -> Nets:
    """Its values start at 0."""
    sizes = [landmarks.width(config.interface), *config.hidden, config.n_actions]
    net, last = create_net(rng, sizes, norm=True), len(config.hidden)
    return {"critic": net | {name: 0 * net[name] for name in (f"w{last}", f"b{last}")}}


def create_memory(rng: Generator, config: Settings) -> Memory:
    return pair_memory.create(rng, config.interface) | planning.create(config)


def remember(memory: Memory, step: Transition, config: Settings) -> Memory:
    return planning.advanced(*pair_memory.remember(memory, step, config.interface), config)


def _beliefs(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> tuple[Tensor, ...]:
    """Rows × actions: Q_θ, Q, Q⁺, and whether each was tried in the row's cell."""
    cells, is_new = landmarks.find(memory, states, config.interface)
    pairs = pair_memory.pairs_of(cells, config.interface)
    own, led = (memory[x][:, pairs] for x in ("pairs", "successors"))
    plain, hoped = planning.backed_up(memory, own, led, config)
    q = forward(nets["critic"], landmarks.standardised(memory, states)) * memory["scales"][UNIT]
    is_tried = (own[TRIES] > 0) & ~is_new[:, None]
    return q, plain, hoped, is_tried


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    q, plain, _, is_tried = _beliefs(nets, memory, states, config)
    xp, blur = namespace(q), landmarks.blur(memory)
    found = plain + blur * (q - plain)
    least = xp.where(is_tried, found, np.inf).min(-1, keepdims=True) - 1e-3 * memory["scales"][UNIT]
    return xp.where(is_tried, found, blur * q + (1 - blur) * xp.minimum(q, least))


def explore(inputs: ActInputs[Settings]) -> Tensor:
    q, plain, hoped, is_tried = _beliefs(inputs.nets, inputs.memory, inputs.state, inputs.config)
    detail = jnp.where(is_tried, q - plain, -np.inf)
    scores = hoped + landmarks.blur(inputs.memory) * jnp.where(is_tried, detail - detail.max(), 0)
    return jnp.where(is_tried.any(), scores, q).argmax()


def reward_std(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    cells, _ = landmarks.find(memory, states, config.interface)
    own = memory["pairs"][:, pair_memory.pairs_of(cells, config.interface)]
    return planning.noise(own, memory["scales"], config) ** 0.5


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch = inputs.batch
    here, there = (
        landmarks.standardised(inputs.memory, x) for x in (batch.state, batch.next_state)
    )
    ahead = forward(inputs.targets["critic"], there).max(-1)
    q = forward(inputs.nets["critic"], here)
    target = batch.n_step_return / inputs.memory["scales"][UNIT] + batch.discount * ahead
    return dqn.bellman_loss(q, batch.action, target)


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
    create_memory=create_memory,
    remember=remember,
    reward_std=reward_std,
)
