"""The learner of how a log's actions were chosen: a softmax, or a Gaussian."""

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Array, Tensor
from varscape.deep import actor_critic as parts
from varscape.deep.actors import gaussian
from varscape.deep.learner import Losses, LossInputs
from varscape.deep.networks import Net, forward, gaussian_nll, one_hot
from varscape.deep.runtime import Hyper

RAREST_SHARE = 0.02  # of the chance that uniform choice would give
FARTHEST_DEVIATIONS = 3.0


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"actor": parts.create_actor(rng, h, gaussian=True)}


def actor_loss(inputs: LossInputs) -> Losses:
    if not inputs.h.continuous:
        return {"likelihood": parts.imitation(inputs.nets["actor"], inputs).mean()}
    mean, log_std = gaussian(inputs.nets["actor"], inputs.batch.state)
    return {"likelihood": gaussian_nll(mean, 2 * log_std, inputs.batch.action)}


def chances(actor: Net, states: Array, actions: Array, h: Hyper) -> Array:
    """Of discrete actions."""
    logits = forward(actor, states)
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    share: Array = (odds * one_hot(actions, h.n_actions)).sum(-1) / odds.sum(-1)
    return share


def is_untried(actor: Net, states: Array, actions: Array, h: Hyper) -> Tensor:
    """Whether the log hardly ever takes such an action in such a state."""
    if not h.continuous:
        return chances(actor, states, actions, h) < RAREST_SHARE / h.n_actions
    mean, log_std = gaussian(actor, states)
    deviations = (actions - mean) / np.hypot(np.exp(log_std), 0.02)
    untried: Array = (deviations**2).mean(-1) > FARTHEST_DEVIATIONS**2
    return untried


LOSSES = {"actor": actor_loss}
TARGETS = ()
