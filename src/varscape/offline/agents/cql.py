"""Conservative Q-learning (Kumar et al. 2020).

L_Q = Bellman error + α·[log Σ exp Q(s,·) − Q(s,a)]

With discrete actions it is double DQN. With continuous ones it is SAC, and the sum is estimated by
importance sampling from the uniform distribution, π(·|s) and π(·|s′).
"""

import math

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import NonNegative, Positive
from varscape.deep import acting
from varscape.deep import actor_critic as parts
from varscape.deep.actors import squashed
from varscape.deep.agents import sac
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net, forward
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Members


class Settings(parts.Critics):
    conservatism: NonNegative = 0.01
    pessimism: NonNegative = 0.0
    n_action_samples: Members = 2
    temperature: Positive = 0.01


CONTINUOUS = {"conservatism": 0.3}


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return parts.create_soft_nets(rng, h)


def noise_draws(h: Hyper) -> int:
    return int(2 + 3 * h.n_action_samples)


def critic_loss(inputs: LossInputs) -> Losses:
    critics, batch, h = inputs.nets["critic"], inputs.batch, inputs.h
    logged = parts.logged_values(critics, inputs)
    if h.continuous:
        ahead, soft_maximum = sac.soft_value(inputs), _sampled_soft_maximum(inputs)
    else:
        best = acting.best_action(inputs.nets, batch.next_state, h)
        ahead = acting.values_of(inputs.targets["critic"], batch.next_state, best, h).min(0)
        soft_maximum = jax.nn.logsumexp(forward(critics, batch.state), -1)
    return {
        "bellman": bellman(logged, ahead, inputs),
        "conservative": h.conservatism * (soft_maximum - logged).mean(),
    }


def _sampled_soft_maximum(inputs: LossInputs) -> Tensor:
    batch, actor = inputs.batch, inputs.nets["actor"]
    anywhere, here, there = jnp.split(inputs.noise[2:], 3)
    uniform = (
        parts.uniform_actions(anywhere),
        jnp.full(anywhere.shape[:2], -inputs.h.n_actions * math.log(2)),
    )
    draws = uniform, squashed(actor, batch.state, here), squashed(actor, batch.next_state, there)
    actions, log_chances = (jnp.concatenate(part) for part in zip(*draws, strict=True))
    values = parts.sampled_values(inputs.nets["critic"], batch.state, actions)
    return jax.nn.logsumexp(values - log_chances, 1) - math.log(len(actions))


LOSSES = {**sac.LOSSES, "critic": critic_loss}
TARGETS = ("critic",)
