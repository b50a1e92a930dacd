"""Replay memory as one packed array of n-step transitions."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor
from varscape.core.rows import SCALAR, RowLayout
from varscape.deep.algorithm import Batch, Transition
from varscape.deep.settings import Online
from varscape.envs.interface import Interface


class Replay(NamedTuple):
    rows: Tensor  # as `replay_layout` has them
    recent: Tensor  # the last n rows, whose returns may still grow
    growing: Tensor


def replay_layout(interface: Interface) -> RowLayout:
    return Batch.layout(len(interface.centre), interface.action_width)


@cache
def step_layout(interface: Interface) -> RowLayout:
    """Of a `Transition`."""
    widths = len(interface.centre), interface.action_width, *[SCALAR] * 3, len(interface.centre)
    return RowLayout(tuple(zip(Transition._fields, widths, strict=True)))


def trace_layout(interface: Interface) -> RowLayout:
    """Of a step that was played, with its number in its episode."""
    return step_layout(interface).plus(clock=SCALAR)


def unpacked_steps(rows: Tensor, interface: Interface) -> Transition:
    step = Transition(**step_layout(interface).unpack(rows))
    return step._replace(terminated=step.terminated > 0, truncated=step.truncated > 0)


def create_replay(config: Online) -> Replay:
    width = replay_layout(config.interface).width
    rows, recent = (np.zeros((n, width), np.float32) for n in (config.buffer_size, config.n_step))
    return Replay(rows, recent, np.zeros(config.n_step, bool))


def add(
    replay: Replay, step: Transition, on_policy: Tensor | bool, t: Tensor, config: Online
) -> Replay:
    """Returns stop growing at an episode's end and, as in Watkins's Q(λ), at exploration."""
    layout, seen = replay_layout(config.interface), step.observation
    fresh = layout.pack(
        state=seen,
        action=step.action,
        reward=step.reward,
        n_step_return=0,
        discount=1,
        next_state=seen,
    )
    recent = jnp.concatenate([replay.recent[1:], fresh[None]])
    growing = jnp.append(jnp.logical_and(replay.growing[1:], on_policy), True)
    fields = layout.unpack(recent)
    fields |= {
        "n_step_return": fields["n_step_return"] + fields["discount"] * step.reward,
        "discount": fields["discount"] * config.gamma * jnp.logical_not(step.terminated),
        "next_state": jnp.tile(step.next_observation, (config.n_step, 1)),
    }
    recent = jnp.where(growing[:, None], layout.pack(**fields), recent)
    slot = jnp.maximum(t - (config.n_step - 1), 0) % config.buffer_size
    rows = jax.lax.dynamic_update_slice(replay.rows, recent[:1], (slot, 0))
    return Replay(rows, recent, growing & ~jnp.logical_or(step.terminated, step.truncated))


def sample(replay: Replay, picks: Tensor, t: Tensor, config: Online) -> Batch:
    """`picks` are random whole numbers, and step `t` has just been added."""
    filled = jnp.clip(t + 2 - config.n_step, 1, config.buffer_size)
    rows = jnp.asarray(replay.rows).at[jax.lax.rem(picks, filled)].get(mode="promise_in_bounds")
    return Batch.of(replay_layout(config.interface).unpack(rows), config.interface.features)
