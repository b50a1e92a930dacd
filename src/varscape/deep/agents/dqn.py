"""Deep Q-learning (Mnih et al. 2015).

L = Huber(Q(s,a) − [r + γ·max Q̄(s′,·)])
"""

from typing import Any

import optax
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Positive
from varscape.deep.learner import Losses, LossInputs
from varscape.deep.networks import Net, create_net, forward, one_hot
from varscape.deep.runtime import Hyper
from varscape.deep.settings import EpsilonGreedy


class Settings(EpsilonGreedy):
    huber_delta: Positive = 10.0


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"critic": create_net(rng, [h.n_inputs, *h.hidden, h.n_actions])}


def values(nets: dict[str, Net], memory: Any, states: Tensor, h: Hyper) -> Tensor:
    return forward(nets["critic"], states)


def critic_loss(inputs: LossInputs) -> Losses:
    batch = inputs.batch
    ahead = forward(inputs.targets["critic"], batch.next_state).max(-1)
    q = forward(inputs.nets["critic"], batch.state) * one_hot(batch.action, inputs.h.n_actions)
    target = batch.gain + batch.discount * ahead
    return {"bellman": optax.huber_loss(q.sum(-1), target, delta=inputs.h.huber_delta).mean()}


LOSSES = {"critic": critic_loss}
TARGETS = ("critic",)
