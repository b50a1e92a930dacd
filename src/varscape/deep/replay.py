"""Replay memory as one packed array of n-step transitions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor, namespace
from varscape.deep.learner import Batch
from varscape.deep.runtime import Hyper
from varscape.envs.interface import Interface


class Transition(NamedTuple):
    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    terminated: Tensor
    truncated: Tensor


class Replay(NamedTuple):
    """A row is an observation, action, reward, gain, discount and later observation."""

    rows: Tensor
    recent: Tensor  # the last n rows, whose gains may still grow
    growing: Tensor


def unpacked(rows: Tensor, observation_width: int, action_width: int) -> Batch:
    at = observation_width + action_width
    observation, action = rows[..., :observation_width], rows[..., observation_width:at]
    numbers = rows[..., at], rows[..., at + 1], rows[..., at + 2]
    return Batch(observation, action, *numbers, rows[..., at + 3 :])


def create_replay(h: Hyper) -> Replay:
    width = step_width(h.interface)
    rows, recent = (np.zeros((n, width), np.float32) for n in (h.buffer_size, h.n_step))
    return Replay(rows, recent, np.zeros(h.n_step, bool))


def add(replay: Replay, step: Transition, on_policy: Tensor, t: Tensor, h: Hyper) -> Replay:
    """Earlier gains stop growing at an episode's end and, as in Watkins's Q(λ), at exploration."""
    at = len(step.observation) + len(step.action) + 1
    fresh = [step.observation, step.action, jnp.array([step.reward, 0, 1]), step.observation]
    recent = jnp.concatenate([replay.recent[1:], jnp.concatenate(fresh)[None]])
    growing = jnp.append(replay.growing[1:] & on_policy, True)
    gain, discount = recent[:, at : at + 1], recent[:, at + 1 : at + 2]
    grown = [
        recent[:, :at],
        gain + discount * step.reward,
        discount * h.gamma * ~step.terminated,
        jnp.tile(step.next_observation, (h.n_step, 1)),
    ]
    recent = jnp.where(growing[:, None], jnp.concatenate(grown, 1), recent)
    slot = jnp.maximum(t - (h.n_step - 1), 0) % h.buffer_size
    rows = jax.lax.dynamic_update_slice(replay.rows, recent[:1], (slot, 0))
    return Replay(rows, recent, growing & ~(step.terminated | step.truncated))


def sample(replay: Replay, picks: Tensor, t: Tensor, h: Hyper) -> Batch:
    """`picks` are random whole numbers, and step `t` has just been added."""
    filled = jnp.clip(t + 2 - h.n_step, 1, h.buffer_size)
    rows = replay.rows.at[jax.lax.rem(picks, filled)].get(mode="promise_in_bounds")
    batch = unpacked(rows, len(h.interface.centre), h.interface.action_width)
    features = h.interface.features
    return batch._replace(state=features(batch.state), next_state=features(batch.next_state))


def step_width(interface: Interface) -> int:
    return 2 * len(interface.centre) + interface.action_width + 3


def packed_step(step: Transition) -> Tensor:
    """One row, because each array that crosses between Python and compiled code costs time."""
    xp = namespace(step.observation)
    numbers = xp.asarray([step.reward, step.terminated, step.truncated], np.float32)
    parts = [step.observation, step.action, numbers, step.next_observation]
    return xp.concatenate(parts, dtype=np.float32)


def unpacked_steps(rows: Tensor, interface: Interface) -> Transition:
    rows = rows[..., : step_width(interface)]
    seen, action, reward, ended, cut, later = unpacked(
        rows, len(interface.centre), interface.action_width
    )
    return Transition(seen, action, reward, later, ended > 0, cut > 0)
