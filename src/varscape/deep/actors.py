"""Actors and critics for continuous actions, which lie within ±1."""

import math

from varscape.core.arrays import Tensor, namespace
from varscape.deep.networks import Net, forward, joined

LOG_STD_RANGE = (-5.0, 2.0)


def action_values(critics: Net, states: Tensor, actions: Tensor) -> Tensor:
    """Critics × rows."""
    return forward(critics, joined(states, actions))[..., 0]


def gaussian(actor: Net, states: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and log standard deviation, before squashing."""
    heads = forward(actor, states)
    half = heads.shape[-1] // 2
    return heads[..., :half], namespace(heads).clip(heads[..., half:], *LOG_STD_RANGE)


def squashed(actor: Net, states: Tensor, noise: Tensor | float) -> tuple[Tensor, Tensor]:
    """a = tanh(μ + σ·noise), and log π(a|s)."""
    mean, log_std = gaussian(actor, states)
    xp = namespace(mean)
    raw = mean + xp.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - raw - xp.logaddexp(0, -2 * raw))  # log(1 − tanh²), stably
    log_density = -(noise**2) / 2 - log_std - math.log(2 * math.pi) / 2
    return xp.tanh(raw), (log_density - log_slope).sum(-1)
