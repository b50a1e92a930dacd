"""A dataset from whole episodes and the Gymnasium spaces that they lie in."""

from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from varscape.core.arrays import Array, Floats, Ints
from varscape.core.errors import InputError
from varscape.data.dataset import MAX_CATEGORIES, Actions, Dataset, Feature, continuous_actions
from varscape.data.episodes import Episode
from varscape.data.observation_space import ObservationColumns

ActionSpace = Discrete | Box
LARGEST_BOUND = 1e30  # a bound past this stands for none, so the actions seen give one


def from_episodes(
    title: str,
    episodes: Sequence[Episode],
    observations: Space[object],
    actions: Space[object],
    about: dict[str, object],
) -> Dataset:
    actions = checked_actions(title, actions)
    for i, (seen, taken, rewards, _) in enumerate(episodes):
        if not len(seen) - 1 == len(taken) == len(rewards):
            raise InputError(
                f"{title}, episode {i} has {len(seen):,} observations, {len(taken):,} actions and "
                f"{len(rewards):,} rewards. N actions need N rewards and N + 1 observations."
            )
    episodes = [episode for episode in episodes if len(episode.rewards)]
    if not episodes:
        raise InputError(f"{title} has no transitions.")
    lengths = np.array([len(episode.rewards) for episode in episodes])
    seen = np.concatenate([e.observations.reshape(len(e.observations), -1) for e in episodes])
    layout = ObservationColumns(observations)
    features, seen = _coded_observations(title, seen, layout)
    if layout.has_keys:
        about = about | {"observations_by_key": layout.names_by_key}
    space, taken = _coded_actions(title, np.concatenate([e.actions for e in episodes]), actions)
    rows = np.arange(lengths.sum()) + np.repeat(np.arange(len(lengths)), lengths)
    last, terminated = np.zeros((2, len(rows)), bool)
    last[lengths.cumsum() - 1] = True
    terminated[last] = [episode.terminated for episode in episodes]
    rewards = np.concatenate([e.rewards for e in episodes], dtype=float).ravel()
    columns = seen[rows], taken, rewards, seen[rows + 1], terminated, last & ~terminated
    return Dataset(
        title,
        features,
        space,
        *columns,
        np.roll(last, 1),
        about=about,
        source_rows=np.arange(len(last)),
    )


def checked_actions(title: str, space: object) -> ActionSpace:
    if not isinstance(space, Discrete | Box):
        raise InputError(f"{title}: actions must be Discrete or a Box, but their space is {space}.")
    return space


def _coded_observations(
    title: str, rows: Array, layout: ObservationColumns
) -> tuple[tuple[Feature, ...], Floats]:
    """A Discrete part is a category. Beside other parts, one with too many values is a number."""
    width, known = rows.shape[1], len(layout.names)
    if width != known:
        raise InputError(f"{title}: observations have {width} values, but their space has {known}.")
    features, floats = [], rows.astype(np.result_type(rows.dtype, np.float32), copy=False)
    for i, (name, space) in enumerate(zip(layout.names, layout.spaces, strict=True)):
        labels: tuple[int, ...] = ()
        if isinstance(space, Discrete) and (space.n <= MAX_CATEGORIES or width == 1):
            labels, floats[:, i] = _coded(title, rows[:, i], space, "observation")
        features.append(Feature(name, tuple(map(str, labels))))
    is_coded = all(feature.categories for feature in features)
    return tuple(features), floats.astype(np.float32) if is_coded else floats


def _coded_actions(title: str, actions: Array, space: ActionSpace) -> tuple[Actions, Array]:
    if isinstance(space, Discrete):
        labels, codes = _coded(title, actions.reshape(len(actions)), space, "action")
        return Actions(("action",), labels), codes
    rows = actions.reshape(len(actions), -1)
    bounds = (space.low.ravel(), rows.min(0)), (space.high.ravel(), rows.max(0))
    low, high = (tuple(np.where(abs(b) < LARGEST_BOUND, b, seen).tolist()) for b, seen in bounds)
    return continuous_actions(low, high), rows


def _coded(title: str, raw: Array, space: Discrete, what: str) -> tuple[tuple[int, ...], Ints]:
    if space.n > MAX_CATEGORIES:
        raise InputError(f"{title}: {space} is past the limit of {MAX_CATEGORIES:,} categories.")
    labels = tuple(range(space.start, space.start + space.n))
    for row in np.flatnonzero(~np.isin(raw, labels))[:1]:
        raise InputError(f"{title}: {what} {row} is {raw[row]}, which is not in {space}.")
    return labels, raw.astype(int) - space.start
