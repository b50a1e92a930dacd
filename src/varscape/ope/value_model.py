"""The learner of a fixed policy's values: fitted Q evaluation (Le, Voloshin and Yue 2019).

L = w_k·(Q_k(s,a) − [r + γ·Q̄_k(s′,π(s′))])²

Each critic sees its own half of the log, so their spread is the estimate's standard error.
"""

from typing import NamedTuple

import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.deep import actor_critic as parts
from varscape.deep.acting import values_of
from varscape.deep.learner import Batch, Losses, LossInputs
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.policy import transition_table


class Followed(NamedTuple):
    logged: Batch
    next_action: Tensor
    members: Tensor  # bit k is set if critic k sees the row


def unpack(rows: Tensor, h: Hyper) -> Followed:
    width = h.n_actions if h.continuous else 1
    return Followed(
        transition_table.as_batch(rows[:, : -width - 1], h), rows[:, -width - 1 : -1], rows[:, -1]
    )


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    critics = parts.create_critics(rng, h)
    critics[f"b{len(h.hidden)}"] += h.first_guess
    return {"critic": critics}


def critic_loss(inputs: LossInputs) -> Losses:
    (batch, next_action, members), h = Followed._make(inputs.batch), inputs.h
    ahead = values_of(inputs.targets["critic"], batch.next_state, next_action, h)
    target = batch.gain + batch.discount * jnp.clip(ahead, h.lowest, h.highest)
    error = values_of(inputs.nets["critic"], batch.state, batch.action, h) - target
    seen = members.astype(int) >> jnp.arange(h.n_critics)[:, None] & 1
    return {"bellman": ((seen + 0.02) * error**2).mean()}


LOSSES = {"critic": critic_loss}
TARGETS = ("critic",)
