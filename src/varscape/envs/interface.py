"""An environment's spaces, as a network needs them."""

from functools import lru_cache
from typing import NamedTuple

import gymnasium
import numpy as np

from varscape.core.arrays import Floats, Ints, Tensor, namespace
from varscape.core.checks import MAX_INPUTS, checked_index
from varscape.core.errors import InputError
from varscape.envs.spaces import Space, discrete_parts
from varscape.envs.task import Task

WIDEST_REAL_BOUNDS = 1_000  # wider ones usually stand for no bound at all
BOUNDS_AT = (1, 10)  # bounded inputs are rescaled so that their bounds lie in this range
LARGEST_INPUT = 1e30  # networks compute in float32


class Interface(NamedTuple):
    """Inside, a discrete action counts from 0, and a continuous one lies within ±1."""

    categories: tuple[int, ...]  # the size of each part of a discrete observation
    centre: tuple[float, ...]  # or, if discrete, each part's first value
    scale: tuple[float, ...]
    n_actions: int  # choices, or dimensions
    first_action: int = 0
    action_low: tuple[float, ...] = ()
    action_high: tuple[float, ...] = ()

    @classmethod
    def of(cls, observations: Space, actions: Space) -> "Interface":
        interface = cls(*(_observations(observations) + _actions(actions)))
        if max(interface.n_inputs, interface.n_actions) > MAX_INPUTS:
            raise InputError(f"These spaces are past the limit of {MAX_INPUTS:,} values each.")
        return interface

    @property
    def continuous(self) -> bool:
        return bool(self.action_low)

    @property
    def n_inputs(self) -> int:
        return sum(self.categories) or len(self.centre)

    @property
    def action_width(self) -> int:
        return self.n_actions if self.continuous else 1

    def features(self, rows: Tensor) -> Tensor:
        """One-hot parts, or numbers that are centred and of moderate size."""
        xp = namespace(rows)
        rows = rows - np.array(self.centre, np.float32)
        if not self.categories:
            return rows / np.array(self.scale, np.float32)
        parts = [rows[..., i, None] == xp.arange(n) for i, n in enumerate(self.categories)]
        return xp.concatenate(parts, -1).astype(np.float32)

    def outer_action(self, action: Tensor) -> Tensor:
        if not self.continuous:
            return action[..., 0].astype(int) + self.first_action
        low, high = np.array([self.action_low, self.action_high], np.float32)
        return namespace(action).clip(low + (action + 1) / 2 * (high - low), low, high)

    def inner_action(self, action: object) -> Floats | Ints:
        if not self.continuous:
            return np.array([checked_index(action, self.n_actions, "action", self.first_action)])
        low, high = np.array([self.action_low, self.action_high])
        inner: Floats = 2 * (_numbers(action, self.n_actions, "action") - low) / (high - low) - 1
        return inner

    def row(self, observation: object) -> Floats:
        row = _numbers(observation, len(self.centre), "observation")
        for value, size, first in zip(row, self.categories, self.centre, strict=False):
            checked_index(int(value) if value % 1 == 0 else value, size, "observation", int(first))
        return row


@lru_cache(maxsize=8)
def spaces_of(task: Task) -> tuple[Space, Space]:
    """Of observations, and of actions."""
    with task.make() as env:
        observations, actions = env.observation_space, env.action_space
    return observations, actions


@lru_cache(maxsize=8)
def interface_of(task: Task) -> Interface:
    return Interface.of(*spaces_of(task))


def action_interface(task: Task) -> Interface:
    """For a policy that encodes its own observations, which may then lie in any space."""
    return Interface((), (), (), *_actions(spaces_of(task)[1]))


def _numbers(value: object, count: int, what: str) -> Floats:
    try:
        numbers = np.array(value, dtype=float).ravel()
        if len(numbers) == count and abs(numbers).max() < LARGEST_INPUT:
            return numbers
    except TypeError, ValueError:
        pass
    raise InputError(f"The {what} must be {count} finite number{'s' * (count > 1)}, not {value!r}.")


def _observations(space: Space) -> tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...]]:
    if isinstance(space, gymnasium.spaces.MultiBinary):
        space = gymnasium.spaces.Box(0, 1, space.shape)
    if isinstance(space, gymnasium.spaces.Box) and len(space.shape) <= 1:
        bounds = np.array([space.low.ravel(), space.high.ravel()], float)
        low, high = bounds.clip(-LARGEST_INPUT, LARGEST_INPUT)
        half = (high - low) / 2
        real = (half > 0) & (half <= WIDEST_REAL_BOUNDS)
        centre = np.where(real, (low + high) / 2, 0)
        scale = np.where(real, half / half.clip(*BOUNDS_AT), 1)
        return (), tuple(centre.tolist()), tuple(scale.tolist())
    if parts := discrete_parts(space):
        return tuple(size for size, _ in parts), tuple(first for _, first in parts), ()
    raise InputError(
        f"This agent needs flat or discrete observations, but their space is {space}. "
        "Wrap the environment in gymnasium.wrappers.FlattenObservation."
    )


def _actions(space: Space) -> tuple[int, int, tuple[float, ...], tuple[float, ...]]:
    if isinstance(space, gymnasium.spaces.Discrete):
        return int(space.n), int(space.start), (), ()
    if isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1 and space.is_bounded():
        low, high = space.low, space.high
        if low.dtype.kind == "f" and all(low < high):
            return len(low), 0, tuple(low.tolist()), tuple(high.tolist())
    raise InputError(
        f"This agent needs Discrete actions or a flat, bounded Box, but their space is {space}."
    )
