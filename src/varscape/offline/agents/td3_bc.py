"""TD3 with a behaviour-cloning term (Fujimoto and Gu 2021).

L_Q = (Q_k(s,a) − [r + γ·min Q̄(s′, π̄(s′) + noise)])²
L_π = −Q₁(s,π(s)) / mean|Q₁| + λ·‖π(s) − a‖² / dimensions,  where the paper's α is 1/λ
"""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.settings import NonNegative
from varscape.deep import actor_critic as parts
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Period


class Settings(parts.Critics):
    bc_weight: NonNegative = 0.02
    target_noise: NonNegative = 0.2
    policy_delay: Period = 2


CONTINUOUS = {"bc_weight": 0.4}


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"critic": parts.create_critics(rng, h), "actor": parts.create_actor(rng, h)}


def noise_draws(h: Hyper) -> int:
    return 1


def critic_loss(inputs: LossInputs) -> Losses:
    next_state, h = inputs.batch.next_state, inputs.h
    pi = parts.policy(inputs.targets["actor"], next_state, h)
    if h.continuous:
        pi = jnp.clip(pi + jnp.clip(h.target_noise * inputs.noise[0], -0.5, 0.5), -1, 1)
    ahead = parts.policy_values(inputs.targets["critic"], next_state, pi, h).min(0)
    return {"bellman": bellman(parts.logged_values(inputs.nets["critic"], inputs), ahead, inputs)}


def actor_loss(inputs: LossInputs) -> Losses:
    state, h = inputs.batch.state, inputs.h
    pi = parts.policy(inputs.nets["actor"], state, h)
    q = parts.policy_values(jax.tree.map(lambda w: w[0], inputs.nets["critic"]), state, pi, h)
    return {
        "value": -q.mean() / jax.lax.stop_gradient(abs(q).mean() + 1e-8),
        "imitation": h.bc_weight * parts.distance(pi, inputs).mean() / h.n_actions,
    }


LOSSES = {"critic": critic_loss, "actor": actor_loss}
TARGETS = ("critic", "actor")
PERIODS = {"actor": "policy_delay"}
