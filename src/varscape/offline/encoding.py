"""The user's units, to the networks' and back. It travels with the policy."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from varscape.core.arrays import Array, Tensor, namespace
from varscape.data.dataset import Actions, Dataset, Feature
from varscape.deep.networks import one_hot

FARTHEST = 50.0  # standard deviations; an outlier beyond this is no more informative


class Encoding(NamedTuple):
    features: tuple[Feature, ...]
    actions: Actions
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    reward_centre: float
    reward_scale: float

    @classmethod
    def of(cls, data: Dataset, gamma: float) -> "Encoding":
        """Rewards are scaled so that values are of order 1 to 10, whatever their unit."""
        centre, scale = [], []
        for feature, column in zip(data.features, data.observations.T, strict=True):
            mean, std = (
                (0, 1)
                if feature.categories
                else (column.mean(dtype=float), column.std(dtype=float))
            )
            centre.append(float(mean))
            scale.append(
                float(
                    max(std, 1e-12 * abs(mean))
                    if std > 1e-12 * abs(mean)
                    else 1e-6 * abs(mean) or 1e-6
                )
            )
        # A shift would change which policy is best, unless all episodes are equally long.
        reward_centre = float(data.rewards.mean()) if data.is_one_step else 0.0
        size = float(np.mean((data.rewards - reward_centre) ** 2)) ** 0.5 or 1.0
        steps = min(len(data) / max(int(data.terminated.sum()), 1), 1 / max(1 - gamma, 1e-3))
        units = tuple(centre), tuple(scale), reward_centre, size * steps**0.5
        return cls(data.features, data.action_space, *units)

    @classmethod
    def restored(cls, stored: list[Any]) -> "Encoding":
        features, actions, centre, scale, *rewards = stored
        named = tuple(Feature(name, tuple(categories)) for name, categories in features)
        return cls(named, Actions(*map(tuple, actions)), tuple(centre), tuple(scale), *rewards)

    @property
    def shapes(self) -> dict[str, Any]:
        """What the compiled loop needs to know."""
        sizes = tuple(len(feature.categories) for feature in self.features)
        return {
            "sizes": sizes,
            "n_inputs": sum(size or 1 for size in sizes) or 1,
            "n_actions": len(self.actions.labels or self.actions.low),
            "continuous": not self.actions.labels,
        }

    def coded(self, observations: Array) -> Array:
        """Rows of numbers and labels, with each label as its position, or −1 if it is new."""
        if not any(feature.categories for feature in self.features):
            return observations
        rows = np.empty(observations.shape)
        for i, (_, categories) in enumerate(self.features):
            column = observations[:, i].tolist()
            positions = _positions(categories)
            rows[:, i] = [positions.get(_spelled(x), -1) for x in column] if categories else column
        return rows

    def rows(self, observations: Array) -> Array:
        """Standardised numbers, and categories as their positions."""
        limit = [np.inf if feature.categories else FARTHEST for feature in self.features]
        standard = (observations - np.array(self.centre)) / np.array(self.scale)
        return np.minimum(np.maximum(standard, -FARTHEST), limit).astype(np.float32)  # type: ignore[no-any-return]

    def states(self, observations: Array) -> Array:
        states: Array = expanded(self.rows(observations), self.shapes["sizes"])
        return states

    def inner_rewards(self, amounts: Tensor) -> Tensor:
        """Rewards or values, in the networks' units."""
        return (amounts - self.reward_centre) / self.reward_scale

    def outer_rewards(self, amounts: Tensor) -> Tensor:
        return amounts * self.reward_scale + self.reward_centre

    def inner_actions(self, actions: Array, clipped: bool = True) -> Array:
        if self.actions.labels:
            return actions.reshape(-1, 1).astype(np.float32)
        low, high = np.array([self.actions.low, self.actions.high])
        share = (2 * actions - low - high) / np.where(
            high > low, high - low, 1e-6 * abs(high) + 1e-6
        )
        return share.clip(*(-1, 1) if clipped else (-FARTHEST, FARTHEST)).astype(np.float32)  # type: ignore[no-any-return]

    def outer_actions(self, actions: Array) -> Array:
        """The user's labels, or rows of numbers in the user's range."""
        if self.actions.labels:
            return np.array(self.actions.labels)[actions[:, 0].astype(int)]  # type: ignore[no-any-return]
        low, high = np.array([self.actions.low, self.actions.high])
        return (low + (actions + 1) / 2 * (high - low)).clip(low, high)  # type: ignore[no-any-return]


@lru_cache(maxsize=256)
def _positions(categories: tuple[str, ...]) -> dict[str, int]:
    return {label: position for position, label in enumerate(categories)}


def _spelled(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()


def expanded(rows: Tensor, sizes: tuple[int, ...]) -> Tensor:
    """Each category column becomes one-hot. A label that was never seen is all zeros."""
    xp = namespace(rows)
    if not any(sizes):
        return rows if sizes else xp.zeros((len(rows), 1), np.float32)
    columns = [rows[:, i : i + 1] for i in range(len(sizes))]
    return xp.concatenate(
        [one_hot(c, n) if n else c for c, n in zip(columns, sizes, strict=True)], 1
    )
