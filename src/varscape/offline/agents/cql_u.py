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
from varscape.deep import acting
from varscape.deep import actor_critic as parts
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net, forward, one_hot
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Members


class Settings(parts.Critics):
    n_critics: Members = 3
    conservatism: NonNegative = 0.01
    uncertainty_weight: NonNegative = 0.5
    bc_weight: NonNegative = 0.25
    pessimism: NonNegative = 0.0  # κ: act on mean − κ·std
    actor: bool = False  # continuous actions always have one
    calibration_quantile: Fraction | None = None  # divides β by that quantile of in-data variance
    n_action_samples: Members = 1


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    critics = {"critic": parts.create_critics(rng, h)}
    return critics | ({"actor": parts.create_actor(rng, h)} if h.actor or h.continuous else {})


def noise_draws(h: Hyper) -> int:
    return int(h.n_action_samples)


def policy(inputs: LossInputs, states: Tensor) -> Tensor:
    if "actor" in inputs.nets:
        return parts.policy(inputs.nets["actor"], states, inputs.h)
    return one_hot(acting.best_action(inputs.nets, states, inputs.h), inputs.h.n_actions)


def critic_loss(inputs: LossInputs) -> Losses:
    critics, batch, h = inputs.nets["critic"], inputs.batch, inputs.h
    pi, next_pi = policy(inputs, batch.state), policy(inputs, batch.next_state)
    ahead = parts.policy_values(inputs.targets["critic"], batch.next_state, next_pi, h)
    if h.continuous:
        actions = jnp.concatenate(
            [jnp.stack([batch.action, pi]), parts.uniform_actions(inputs.noise)]
        )
        q = parts.sampled_values(critics, batch.state, actions)
        logged, chosen, soft_maximum = q[:, 0], q[:, 1], jax.nn.logsumexp(q, 1)
    else:
        q = forward(critics, batch.state)
        logged, chosen = (q * parts.logged_actions(inputs)).sum(-1), (q * pi).sum(-1)
        soft_maximum = jax.nn.logsumexp(q, -1)
    weight = h.uncertainty_weight
    if h.calibration_quantile is not None:
        weight /= jnp.quantile(jax.lax.stop_gradient(logged).var(0), h.calibration_quantile) + 1e-8
    return {
        "bellman": bellman(logged, ahead, inputs),
        "conservative": h.conservatism * (soft_maximum - logged).mean(),
        "uncertainty": weight * chosen.var(0).mean(),
    }


def actor_loss(inputs: LossInputs) -> Losses:
    state, h = inputs.batch.state, inputs.h
    pi = policy(inputs, state)
    q = acting.cautious(parts.policy_values(inputs.targets["critic"], state, pi, h), h.pessimism)
    return {"value": -q.mean(), "imitation": h.bc_weight * parts.distance(pi, inputs).mean()}


LOSSES = {"critic": critic_loss, "actor": actor_loss}
TARGETS = ("critic",)
