"""Soft actor-critic, with a learned temperature T (Haarnoja et al. 2018).

L_Q = (Q_k(s,a) − [r + γ·(min Q̄(s′,a′) − T·log π(a′|s′))])²
L_π = T·log π(a|s) − min Q(s,a),  with a drawn from π
"""

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Fraction, Positive, Probability
from varscape.deep.actors import action_values, squashed
from varscape.deep.learner import Losses, LossInputs, bellman
from varscape.deep.networks import Net, create_net
from varscape.deep.runtime import Hyper
from varscape.deep.settings import BatchSize, Hidden, Lookahead, Members, Online


class Settings(Online):
    hidden: Hidden = [128, 128]  # noqa: RUF012
    batch_size: BatchSize = 128
    final_rate_share: Probability = 1.0
    n_step: Lookahead = 1
    tau: Fraction = 0.005
    n_critics: Members = 2
    temperature: Positive = 1.0


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {
        "critic": create_net(rng, [h.n_inputs + h.n_actions, *h.hidden, 1], h.n_critics),
        "actor": create_net(rng, [h.n_inputs, *h.hidden, 2 * h.n_actions]),
        "temperature": create_temperature(h),
    }


def create_temperature(h: Hyper) -> Net:
    return {"log": np.log(np.float32(h.temperature))}


def noise_draws(h: Hyper) -> int:
    return 2


def policy(nets: dict[str, Net], states: Tensor, noise: Tensor) -> Tensor:
    return squashed(nets["actor"], states, noise)[0]


def soft_value(inputs: LossInputs) -> Tensor:
    """Of the next state."""
    batch, temperature = inputs.batch, jnp.exp(inputs.nets["temperature"]["log"])
    action, log_chance = squashed(inputs.nets["actor"], batch.next_state, inputs.noise[0])
    ahead = action_values(inputs.targets["critic"], batch.next_state, action).min(0)
    return ahead - temperature * log_chance


def critic_loss(inputs: LossInputs) -> Losses:
    q = action_values(inputs.nets["critic"], inputs.batch.state, inputs.batch.action)
    return {"bellman": bellman(q, soft_value(inputs), inputs)}


def actor_loss(inputs: LossInputs) -> Losses:
    action, log_chance = squashed(inputs.nets["actor"], inputs.batch.state, inputs.noise[1])
    q = action_values(inputs.nets["critic"], inputs.batch.state, action).min(0)
    temperature = jnp.exp(inputs.nets["temperature"]["log"])
    return {"value": -q.mean(), "entropy": temperature * log_chance.mean()}


def temperature_loss(inputs: LossInputs) -> Losses:
    """Steers the policy's entropy towards minus the number of action dimensions."""
    _, log_chance = squashed(inputs.nets["actor"], inputs.batch.state, inputs.noise[1])
    return {
        "entropy": -inputs.nets["temperature"]["log"] * (log_chance.mean() - inputs.h.n_actions)
    }


LOSSES = {"critic": critic_loss, "actor": actor_loss, "temperature": temperature_loss}
TARGETS = ("critic",)
