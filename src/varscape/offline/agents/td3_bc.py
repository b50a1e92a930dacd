"""TD3 with a behaviour-cloning term (Fujimoto and Gu 2021).

L_Q = (Q_k(s,a) − [r + γ·min Q̄(s′, π̄(s′) + noise)])²
L_π = −Q₁(s,π(s)) / mean|Q₁| + λ·‖π(s) − a‖² / dimensions,  where the paper's α is 1/λ
"""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import NonNegative
from varscape.deep import actor_critic
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets
from varscape.deep.settings import Critics, Period

NOISE_CLIP = 0.5  # the paper's


class Settings(Critics):
    bc_weight: NonNegative = 0.02
    target_noise: NonNegative = 0.2
    policy_delay: Period = 2


def create(rng: Generator, config: Settings) -> Nets:
    return {
        "critic": actor_critic.create_critics(rng, config),
        "actor": actor_critic.create_actor(rng, config),
    }


def target_policy(inputs: LossInputs[Settings]) -> Tensor:
    """π̄(s′), with noise where actions are continuous."""
    config = inputs.config
    pi = actor_critic.policy(inputs.targets["actor"], inputs.batch.next_state, config)
    if not config.continuous:
        return pi
    noise = jnp.clip(config.target_noise * inputs.noise[0], -NOISE_CLIP, NOISE_CLIP)
    return jnp.clip(pi + noise, -1, 1)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    next_state, config, pi = inputs.batch.next_state, inputs.config, target_policy(inputs)
    ahead = actor_critic.policy_values(inputs.targets["critic"], next_state, pi, config).min(0)
    logged = actor_critic.logged_values(inputs.nets["critic"], inputs)
    return {"bellman": bellman(logged, ahead, inputs.batch)}


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    state, config = inputs.batch.state, inputs.config
    pi = actor_critic.policy(inputs.nets["actor"], state, config)
    first_critic = jax.tree.map(lambda w: w[0], inputs.nets["critic"])
    q = actor_critic.policy_values(first_critic, state, pi, config)
    return {
        "value": -q.mean() / jax.lax.stop_gradient(jnp.abs(q).mean() + 1e-8),
        "imitation": config.bc_weight * actor_critic.distance(pi, inputs).mean() / config.n_actions,
    }


AGENT = OfflineLearner(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss, "actor": actor_loss},
    targets=("critic", "actor"),
    periods=lambda config: {"actor": config.policy_delay},
    noise_draws=lambda _: 1,
    continuous_defaults={"bc_weight": 0.4},
)
