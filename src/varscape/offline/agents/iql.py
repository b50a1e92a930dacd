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
from varscape.deep import actor_critic as parts
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net, create_net, forward
from varscape.deep.runtime import Hyper

MOST_WEIGHT = 100.0


class Settings(parts.Critics):
    expectile: Fraction = 0.7
    inverse_temperature: NonNegative = 30.0


CONTINUOUS = {"inverse_temperature": 20.0}


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {
        "critic": parts.create_critics(rng, h),
        "value": create_net(rng, [h.n_inputs, *h.hidden, 1], norm=h.layer_norm),
        "actor": parts.create_actor(rng, h),
    }


def advantages(inputs: LossInputs) -> Tensor:
    logged = parts.logged_values(inputs.targets["critic"], inputs).min(0)
    return logged - forward(inputs.nets["value"], inputs.batch.state)[:, 0]


def advantage_weights(inputs: LossInputs) -> Tensor:
    exponent = inputs.h.inverse_temperature * advantages(inputs)
    return jnp.exp(jnp.minimum(exponent, math.log(MOST_WEIGHT)))


def value_loss(inputs: LossInputs) -> Losses:
    advantage = advantages(inputs)
    return {"expectile": (abs(inputs.h.expectile - (advantage < 0)) * advantage**2).mean()}


def critic_loss(inputs: LossInputs) -> Losses:
    ahead = forward(inputs.nets["value"], inputs.batch.next_state)[:, 0]
    return {"bellman": bellman(parts.logged_values(inputs.nets["critic"], inputs), ahead, inputs)}


def actor_loss(inputs: LossInputs) -> Losses:
    return {
        "imitation": (
            advantage_weights(inputs) * parts.imitation(inputs.nets["actor"], inputs)
        ).mean()
    }


LOSSES = {"value": value_loss, "critic": critic_loss, "actor": actor_loss}
TARGETS = ("critic",)
