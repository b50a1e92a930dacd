"""A dataset from whole episodes and the Gymnasium spaces that they lie in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import (
    MAX_CATEGORIES,
    Actions,
    Dataset,
    Feature,
    continuous_actions,
    numbered,
)
from varscape.data.episodes import Episode


def from_episodes(
    title: str, episodes: Sequence[Episode], observations: Any, actions: Any, about: dict[str, Any]
) -> Dataset:
    """`observations` and `actions` are Gymnasium spaces."""
    for i, (seen, taken, paid, _) in enumerate(episodes):
        if not len(seen) - 1 == len(taken) == len(paid):
            raise InputError(
                f"{title}, episode {i} has {len(seen):,} observations, {len(taken):,} actions and "
                f"{len(paid):,} rewards. N actions need N rewards and N + 1 observations."
            )
    episodes = [episode for episode in episodes if len(episode.rewards)]
    if not episodes:
        raise InputError(f"{title} has no transitions.")
    lengths = np.array([len(episode.rewards) for episode in episodes])
    seen = np.concatenate([e.observations.reshape(len(e.observations), -1) for e in episodes])
    features, seen = _coded_observations(title, seen, observations)
    space, taken = _coded_actions(title, np.concatenate([e.actions for e in episodes]), actions)
    rows = np.arange(lengths.sum()) + np.repeat(np.arange(len(lengths)), lengths)
    last, terminated = np.zeros((2, len(rows)), bool)
    last[lengths.cumsum() - 1] = True
    terminated[last] = [episode.terminated for episode in episodes]
    rewards = np.concatenate([e.rewards for e in episodes], dtype=float).ravel()
    columns = seen[rows], taken, rewards, seen[rows + 1], terminated, last & ~terminated
    return Dataset(title, features, space, *columns, np.roll(last, 1), about=about)


def _coded_observations(title: str, rows: Array, space: Any) -> tuple[tuple[Feature, ...], Array]:
    if isinstance(space, spaces.Discrete):
        labels, codes = _coded(title, rows[:, 0], space, "observation")
        return (Feature("obs_0", tuple(map(str, labels))),), codes[:, None].astype(np.float32)
    floats = rows.astype(np.result_type(rows.dtype, np.float32), copy=False)
    return tuple(map(Feature, numbered("obs", rows.shape[1]))), floats


def _coded_actions(title: str, actions: Array, space: Any) -> tuple[Actions, Array]:
    if isinstance(space, spaces.Discrete):
        labels, codes = _coded(title, actions.reshape(len(actions)), space, "action")
        return Actions(("action",), labels), codes
    if not isinstance(space, spaces.Box):
        raise InputError(f"{title}: actions must be Discrete or a Box, but their space is {space}.")
    rows = actions.reshape(len(actions), -1)
    bounds = (space.low.ravel(), rows.min(0)), (space.high.ravel(), rows.max(0))
    low, high = (tuple(np.where(abs(b) < 1e30, b, seen).tolist()) for b, seen in bounds)
    return continuous_actions(low, high), rows


def _coded(title: str, values: Array, space: Any, what: str) -> tuple[tuple[int, ...], Array]:
    if space.n > MAX_CATEGORIES:
        raise InputError(f"{title}: {space} is past the limit of {MAX_CATEGORIES:,} categories.")
    labels = tuple(range(space.start, space.start + space.n))
    for row in np.flatnonzero(~np.isin(values, labels))[:1]:
        raise InputError(f"{title}: {what} {row} is {values[row]}, which is not in {space}.")
    return labels, values.astype(int) - space.start
