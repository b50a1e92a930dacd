"""ReBRAC (Tarasov, Kurenkov, Nikulin and Kolesnikov 2023): TD3 with a penalty in each loss.

L_Q = (Q_k(s,a) − [r + γ·(min Q̄(s′,a′) − β₂·‖a′ − â′‖²)])²,  where a′ = π̄(s′) + noise
L_π = −min Q(s,π(s)) / mean|min Q| + β₁·‖π(s) − a‖²

â′ is the log's next action. β₂ is in the units of scaled rewards, so far below the paper's.
"""

import jax
import jax.numpy as jnp

from varscape.core.settings import NonNegative
from varscape.deep import actor_critic
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.learner import bellman
from varscape.deep.networks import one_hot
from varscape.offline.agents import td3_bc


class Settings(td3_bc.Settings):
    bc_weight: NonNegative = 0.01
    critic_bc_weight: NonNegative = 0.001


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config, pi = inputs.batch, inputs.config, td3_bc.target_policy(inputs)
    logged = batch.extra["next_action"]
    logged = logged if config.continuous else one_hot(logged, config.n_actions)
    ahead = actor_critic.policy_values(inputs.targets["critic"], batch.next_state, pi, config).min(
        0
    )
    ahead -= config.critic_bc_weight * ((pi - logged) ** 2).sum(-1)
    values = actor_critic.logged_values(inputs.nets["critic"], inputs)
    return {"bellman": bellman(values, ahead, batch)}


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    state, config = inputs.batch.state, inputs.config
    pi = actor_critic.policy(inputs.nets["actor"], state, config)
    q = actor_critic.policy_values(inputs.nets["critic"], state, pi, config).min(0)
    return {
        "value": -q.mean() / jax.lax.stop_gradient(jnp.abs(q).mean() + 1e-8),
        "imitation": config.bc_weight * actor_critic.distance(pi, inputs).mean(),
    }


AGENT = OfflineLearner(
    settings=Settings,
    create=td3_bc.create,
    losses={"critic": critic_loss, "actor": actor_loss},
    targets=("critic", "actor"),
    periods=lambda config: {"actor": config.policy_delay},
    noise_draws=lambda _: 1,
    continuous_defaults={"bc_weight": 0.03},
    sees_next_action=True,
)
