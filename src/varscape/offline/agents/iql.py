"""Implicit Q-learning (Kostrikov, Nair and Levine 2022).

With A = min Q̄(s,a) − V(s):

L_V = |τ − 1(A < 0)|·A²
L_Q = (Q_k(s,a) − [r + γ·V(s′)])²
L_π = min(exp(β·A), 100) · the imitation loss
"""

import math

import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Fraction, NonNegative
from varscape.deep import actor_critic
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets, create_net, forward
from varscape.deep.settings import Critics

MOST_WEIGHT = 100.0  # the paper's


class Settings(Critics):
    expectile: Fraction = 0.7
    inverse_temperature: NonNegative = 30.0


def create(rng: Generator, config: Settings) -> Nets:
    return {
        "critic": actor_critic.create_critics(rng, config),
        "value": create_net(rng, [config.n_inputs, *config.hidden, 1], norm=config.layer_norm),
        "actor": actor_critic.create_actor(rng, config),
    }


def advantages(inputs: LossInputs[Settings]) -> Tensor:
    logged = actor_critic.logged_values(inputs.targets["critic"], inputs).min(0)
    return logged - forward(inputs.nets["value"], inputs.batch.state)[:, 0]


def advantage_weights(inputs: LossInputs[Settings]) -> Tensor:
    exponent = inputs.config.inverse_temperature * advantages(inputs)
    return jnp.exp(jnp.minimum(exponent, math.log(MOST_WEIGHT)))


def value_loss(inputs: LossInputs[Settings]) -> Losses:
    advantage = advantages(inputs)
    return {"expectile": (jnp.abs(inputs.config.expectile - (advantage < 0)) * advantage**2).mean()}


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    ahead = forward(inputs.nets["value"], inputs.batch.next_state)[:, 0]
    logged = actor_critic.logged_values(inputs.nets["critic"], inputs)
    return {"bellman": bellman(logged, ahead, inputs.batch)}


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    weighted = advantage_weights(inputs) * actor_critic.imitation(inputs.nets["actor"], inputs)
    return {"imitation": weighted.mean()}


AGENT = OfflineLearner(
    settings=Settings,
    create=create,
    losses={"value": value_loss, "critic": critic_loss, "actor": actor_loss},
    targets=("critic",),
    continuous_defaults={"inverse_temperature": 20.0},
    advantage_weights=advantage_weights,
)
