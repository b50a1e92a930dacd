"""CQL with an uncertainty penalty.

L_Q = Bellman error + α·[log Σ exp Q(s,·) − Q(s,a)] + β·Var_k Q_k(s,π(s))
L_π = −Q̄(s,π(s)) + λ·‖π(s) − a‖²

Each critic bootstraps from its own target. With discrete actions and no `actor`, π is greedy on the
critics. With continuous ones, the sum runs over a, π(s) and uniform draws.
"""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Fraction, NonNegative
from varscape.deep import acting, actor_critic
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets, forward, one_hot
from varscape.deep.settings import Critics, Members

LEAST_VARIANCE = 1e-8  # keeps the calibrated weight finite where the critics agree


class Settings(Critics):
    n_critics: Members = 3
    conservatism: NonNegative = 0.01
    uncertainty_weight: NonNegative = 0.5
    bc_weight: NonNegative = 0.25
    pessimism: NonNegative = 0.0  # κ: act on mean − κ·std
    actor: bool = False  # continuous actions always have one
    calibration_quantile: Fraction | None = None  # divides β by that quantile of in-data variance
    n_action_samples: Members = 1


def create(rng: Generator, config: Settings) -> Nets:
    nets = {"critic": actor_critic.create_critics(rng, config)}
    if config.actor or config.continuous:
        nets["actor"] = actor_critic.create_actor(rng, config)
    return nets


def policy(inputs: LossInputs[Settings], states: Tensor) -> Tensor:
    if "actor" in inputs.nets:
        return actor_critic.policy(inputs.nets["actor"], states, inputs.config)
    return one_hot(acting.Greedy.of(inputs.nets, inputs.config)(states), inputs.config.n_actions)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    critics, batch, config = inputs.nets["critic"], inputs.batch, inputs.config
    pi, next_pi = policy(inputs, batch.state), policy(inputs, batch.next_state)
    ahead = actor_critic.policy_values(inputs.targets["critic"], batch.next_state, next_pi, config)
    if config.continuous:
        anywhere = actor_critic.uniform_actions(inputs.noise)
        actions = jnp.concatenate([jnp.stack([batch.action, pi]), anywhere])
        q = actor_critic.sampled_values(critics, batch.state, actions)
        logged, chosen, soft_maximum = q[:, 0], q[:, 1], jax.nn.logsumexp(q, 1)
    else:
        q = forward(critics, batch.state)
        logged, chosen = (q * actor_critic.logged_actions(inputs)).sum(-1), (q * pi).sum(-1)
        soft_maximum = jax.nn.logsumexp(q, -1)
    weight: Tensor | float = config.uncertainty_weight
    if config.calibration_quantile is not None:
        variances = jax.lax.stop_gradient(logged).var(0)
        weight /= jnp.quantile(variances, config.calibration_quantile) + LEAST_VARIANCE
    return {
        "bellman": bellman(logged, ahead, inputs.batch),
        "conservative": config.conservatism * (soft_maximum - logged).mean(),
        "uncertainty": weight * chosen.var(0).mean(),
    }


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    state, config = inputs.batch.state, inputs.config
    pi = policy(inputs, state)
    q = actor_critic.policy_values(inputs.targets["critic"], state, pi, config)
    return {
        "value": -acting.cautious(q, config.pessimism).mean(),
        "imitation": config.bc_weight * actor_critic.distance(pi, inputs).mean(),
    }


AGENT = OfflineLearner(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss, "actor": actor_loss},
    targets=("critic",),
    noise_draws=lambda config: config.n_action_samples,
)
