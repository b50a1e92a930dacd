"""Ensemble-diversified actor-critic (An et al. 2021).

L_Q = Bellman error, to the minimum of K targets + η·Σ_{i≠j} cos(∇ₐQ_i, ∇ₐQ_j) / (K − 1)

Discrete actions have no gradient, so there it is the ensemble minimum alone.
"""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.settings import NonNegative, Positive
from varscape.deep import actor_critic
from varscape.deep.actors import action_values
from varscape.deep.agents import sac
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets, forward
from varscape.deep.settings import Critics, Members


class Settings(Critics):
    n_critics: Members = 5
    diversity: NonNegative = 0.001  # the paper's η, over the square of the rewards' scale
    temperature: Positive = 0.01


def create(rng: Generator, config: Settings) -> Nets:
    return actor_critic.create_soft_nets(rng, config, config.temperature)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    critics, batch, config = inputs.nets["critic"], inputs.batch, inputs.config
    if not config.continuous:
        ahead = forward(inputs.targets["critic"], batch.next_state).min(0).max(-1)
        logged = actor_critic.logged_values(critics, inputs)
        return {"bellman": bellman(logged, ahead, batch)}
    states, actions = (jnp.tile(x, (config.n_critics, 1, 1)) for x in (batch.state, batch.action))
    logged, pull_back = jax.vjp(lambda action: action_values(critics, states, action), actions)
    (slopes,) = pull_back(jnp.ones_like(logged))
    ways = slopes / jnp.sqrt((slopes**2).sum(-1, keepdims=True) + 1e-12)
    alignment = (ways.sum(0) ** 2).sum(-1) - (ways**2).sum((0, -1))
    others = max(config.n_critics - 1, 1)
    diversity = config.diversity * alignment.mean() / others / config.n_critics
    return {"bellman": bellman(logged, sac.soft_value(inputs), batch), "diversity": diversity}


AGENT = OfflineLearner(
    settings=Settings,
    create=create,
    losses={"actor": sac.actor_loss, "temperature": sac.temperature_loss, "critic": critic_loss},
    targets=("critic",),
    noise_draws=lambda _: sac.NOISE_DRAWS,
)
