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
from varscape.deep import acting, actor_critic
from varscape.deep.actors import squashed
from varscape.deep.agents import sac
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets, forward
from varscape.deep.settings import Critics, Members


class Settings(Critics):
    conservatism: NonNegative = 0.01
    pessimism: NonNegative = 0.0
    n_action_samples: Members = 2
    temperature: Positive = 0.01


def create(rng: Generator, config: Settings) -> Nets:
    return actor_critic.create_soft_nets(rng, config, config.temperature)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    critics, batch, config = inputs.nets["critic"], inputs.batch, inputs.config
    logged = actor_critic.logged_values(critics, inputs)
    if config.continuous:
        ahead, soft_maximum = sac.soft_value(inputs), _sampled_soft_maximum(inputs)
    else:
        best = acting.Greedy.of(inputs.nets, config)(batch.next_state)
        targets = inputs.targets["critic"]
        ahead = acting.values_of(targets, batch.next_state, best, config.continuous).min(0)
        soft_maximum = jax.nn.logsumexp(forward(critics, batch.state), -1)
    return {
        "bellman": bellman(logged, ahead, inputs.batch),
        "conservative": config.conservatism * (soft_maximum - logged).mean(),
    }


def _sampled_soft_maximum(inputs: LossInputs[Settings]) -> Tensor:
    batch, actor = inputs.batch, inputs.nets["actor"]
    anywhere, here, there = jnp.split(inputs.noise[sac.NOISE_DRAWS :], 3)
    log_density = -inputs.config.n_actions * math.log(2)  # each action's range is 2 wide
    uniform = actor_critic.uniform_actions(anywhere), jnp.full(anywhere.shape[:2], log_density)
    draws = uniform, squashed(actor, batch.state, here), squashed(actor, batch.next_state, there)
    actions, log_chances = (jnp.concatenate(part) for part in zip(*draws, strict=True))
    values = actor_critic.sampled_values(inputs.nets["critic"], batch.state, actions)
    return jax.nn.logsumexp(values - log_chances, 1) - math.log(len(actions))


AGENT = OfflineLearner(
    settings=Settings,
    create=create,
    losses={"actor": sac.actor_loss, "temperature": sac.temperature_loss, "critic": critic_loss},
    targets=("critic",),
    noise_draws=lambda config: sac.NOISE_DRAWS + 3 * config.n_action_samples,
    continuous_defaults={"conservatism": 0.3},
)
