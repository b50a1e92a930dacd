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
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, OnlineAgent
from varscape.deep.learner import bellman
from varscape.deep.networks import Net, Nets, create_net
from varscape.deep.settings import BatchSize, Hidden, Learning, Members, Online

NOISE_DRAWS = 2  # an action in the next state, and one in this


class Settings(Online):
    hidden: Hidden = [128, 128]  # noqa: RUF012
    batch_size: BatchSize = 128
    final_rate_share: Probability = 1.0
    tau: Fraction = 0.005
    n_critics: Members = 2
    temperature: Positive = 1.0


def create(rng: Generator, config: Settings) -> Nets:
    critic_widths = [config.n_inputs + config.n_actions, *config.hidden, 1]
    return {
        "critic": create_net(rng, critic_widths, config.n_critics),
        "actor": create_net(rng, [config.n_inputs, *config.hidden, 2 * config.n_actions]),
        "temperature": create_temperature(config.temperature),
    }


def create_temperature(start: float) -> Net:
    return {"log": np.array(np.log(np.float32(start)))}


def policy(nets: Nets, states: Tensor, noise: Tensor | float) -> Tensor:
    return squashed(nets["actor"], states, noise)[0]


def explore(inputs: ActInputs[Settings]) -> Tensor:
    """Uniform until learning starts."""
    sampled = policy(inputs.nets, inputs.state, inputs.normal)[0]
    return jnp.where(inputs.step < inputs.config.learning_starts, 2 * inputs.uniform - 1, sampled)


def soft_value(inputs: LossInputs[Learning]) -> Tensor:
    """Of the next state."""
    batch, temperature = inputs.batch, jnp.exp(inputs.nets["temperature"]["log"])
    action, log_chance = squashed(inputs.nets["actor"], batch.next_state, inputs.noise[0])
    ahead = action_values(inputs.targets["critic"], batch.next_state, action).min(0)
    return ahead - temperature * log_chance


def critic_loss(inputs: LossInputs[Learning]) -> Losses:
    q = action_values(inputs.nets["critic"], inputs.batch.state, inputs.batch.action)
    return {"bellman": bellman(q, soft_value(inputs), inputs.batch)}


def actor_loss(inputs: LossInputs[Learning]) -> Losses:
    action, log_chance = squashed(inputs.nets["actor"], inputs.batch.state, inputs.noise[1])
    q = action_values(inputs.nets["critic"], inputs.batch.state, action).min(0)
    temperature = jnp.exp(inputs.nets["temperature"]["log"])
    return {"value": -q.mean(), "entropy": temperature * log_chance.mean()}


def temperature_loss(inputs: LossInputs[Learning]) -> Losses:
    """Steers the policy's entropy towards minus the number of action dimensions."""
    _, log_chance = squashed(inputs.nets["actor"], inputs.batch.state, inputs.noise[1])
    shortfall = log_chance.mean() - inputs.config.n_actions
    return {"entropy": -inputs.nets["temperature"]["log"] * shortfall}


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss, "actor": actor_loss, "temperature": temperature_loss},
    targets=("critic",),
    noise_draws=lambda _: NOISE_DRAWS,
    explore=explore,
    policy=policy,
)
