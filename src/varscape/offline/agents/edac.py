"""Ensemble-diversified actor-critic (An et al. 2021).

L_Q = Bellman error, to the minimum of K targets + η·Σ_{i≠j} cos(∇ₐQ_i, ∇ₐQ_j) / (K − 1)

Discrete actions have no gradient, so there it is the ensemble minimum alone.
"""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.settings import NonNegative, Positive
from varscape.deep import actor_critic as parts
from varscape.deep.actors import action_values
from varscape.deep.agents import sac
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net, forward
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Members


class Settings(parts.Critics):
    n_critics: Members = 5
    diversity: NonNegative = 0.1
    temperature: Positive = 0.01


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return parts.create_soft_nets(rng, h)


noise_draws = sac.noise_draws


def critic_loss(inputs: LossInputs) -> Losses:
    critics, batch, h = inputs.nets["critic"], inputs.batch, inputs.h
    if not h.continuous:
        ahead = forward(inputs.targets["critic"], batch.next_state).min(0).max(-1)
        return {"bellman": bellman(parts.logged_values(critics, inputs), ahead, inputs)}
    states, actions = (jnp.tile(x, (h.n_critics, 1, 1)) for x in (batch.state, batch.action))
    logged, pull_back = jax.vjp(lambda action: action_values(critics, states, action), actions)
    (slopes,) = pull_back(jnp.ones_like(logged))
    ways = slopes / jnp.sqrt((slopes**2).sum(-1, keepdims=True) + 1e-12)
    alignment = (ways.sum(0) ** 2).sum(-1) - (ways**2).sum((0, -1))
    return {
        "bellman": bellman(logged, sac.soft_value(inputs), inputs),
        "diversity": h.diversity * alignment.mean() / max(h.n_critics - 1, 1) / h.n_critics,
    }


LOSSES = {**sac.LOSSES, "critic": critic_loss}
TARGETS = ("critic",)
