"""The user's units, to the networks' and back. It travels with the policy."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from varscape.core.arrays import Array, Bools, Floats
from varscape.core.checks import MAX_INPUTS
from varscape.core.errors import InputError
from varscape.data.dataset import Actions, Dataset, Feature
from varscape.data.outliers import FARTHEST, REACH, tame
from varscape.deep.networks import expanded
from varscape.tables.cells import Spelling, number_of
from varscape.tables.labels import Positions

TINY_SCALE = 1e-6  # for what never varies in the log, so that any other value is far from it


@dataclass(frozen=True)
class Encoding:
    """A missing number stands at its centre. Each column of `gaps` has an input that says so."""

    features: tuple[Feature, ...]
    actions: Actions
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    reward_centre: float
    reward_scale: float
    gaps: tuple[int, ...] = ()
    tails: tuple[float, ...] = ()  # as `_units_of` has them

    @classmethod
    def of(cls, data: Dataset, gamma: float) -> "Encoding":
        """Rewards are scaled so that values are of order 1 to 10, whatever their unit."""
        if (width := sum(len(f.categories) or 1 for f in data.features)) > MAX_INPUTS:
            raise InputError(
                f"{data.title}: with one for each category, its observations make {width:,} "
                f"inputs, past the limit of {MAX_INPUTS:,}. Leave out or group the widest columns."
            )
        # A shift would change which policy is best, unless all episodes are equally long.
        reward_centre = float(data.rewards.mean()) if data.is_one_step else 0.0
        size = float(np.mean((data.rewards - reward_centre) ** 2)) ** 0.5 or 1.0
        steps = min(len(data) / max(int(data.terminated.sum()), 1), 1 / max(1 - gamma, 1e-3))
        plain = cls.of_observations(data.features, data.action_space, data.observations)
        return replace(plain, reward_centre=reward_centre, reward_scale=size * steps**0.5)

    @classmethod
    def of_observations(
        cls, features: tuple[Feature, ...], actions: Actions, observations: Floats
    ) -> "Encoding":
        """It leaves rewards as they are."""
        units = [
            (0.0, 1.0, 0.0) if feature.categories else _units_of(column)
            for feature, column in zip(features, observations.T, strict=True)
        ]
        gaps = tuple(np.flatnonzero(np.isnan(observations).any(axis=0)).tolist())
        centre, scale, tails = (tuple(unit[i] for unit in units) for i in range(3))
        return cls(features, actions, centre, scale, 0.0, 1.0, gaps, tails)

    @classmethod
    def restored(cls, stored: list[Any]) -> "Encoding":
        """Before format 3, there were no spellings, gaps or tails."""
        features, actions, centre, scale, reward_centre, reward_scale, *later = stored
        named = tuple(
            Feature(name, tuple(categories), *(Spelling(*x) for x in spelling))
            for name, categories, *spelling in features
        )
        units = tuple(centre), tuple(scale), reward_centre, reward_scale
        return cls(named, Actions(*map(tuple, actions)), *units, *map(tuple, later))

    def stored(self) -> tuple[object, ...]:
        return astuple(self)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """For each column of `rows`, its number of categories, or 0 for a number."""
        return tuple(len(feature.categories) for feature in self.features) + (0,) * len(self.gaps)

    @property
    def n_inputs(self) -> int:
        return sum(size or 1 for size in self.sizes) or 1

    @cached_property
    def reach(self) -> Floats | float:
        """How far the reward model follows each input."""
        if not any(self.tails):
            return REACH
        tails = np.array(self.tails + (0,) * len(self.gaps), np.float32).clip(REACH, FARTHEST)
        return tails.repeat(np.maximum(self.sizes, 1))

    @property
    def n_actions(self) -> int:
        return len(self.actions.labels or self.actions.low)

    @property
    def continuous(self) -> bool:
        return not self.actions.labels

    @cached_property
    def positions(self) -> dict[int, Positions]:
        """For each column of labels."""
        return {i: Positions(f.categories) for i, f in enumerate(self.features) if f.categories}

    @cached_property
    def action_positions(self) -> Positions:
        return Positions(self.actions.labels)

    def coded_cell(self, cell: object, column: int) -> float | None:
        """A label's position, or −1 if it is new. A number, or None if it is not one."""
        if column in self.positions:
            return self.positions[column](cell)
        return number_of(cell, self.features[column].spelling)

    def coded_row(self, cells: Sequence[object]) -> list[float]:
        row = []
        for i, (cell, feature) in enumerate(zip(cells, self.features, strict=True)):
            if (value := self.coded_cell(cell, i)) is None:
                found = f"The observation's {feature.name} is {cell!r:.60}"
                raise InputError(f"{found}, but needs {feature.needs}.")
            row.append(value)
        return row

    def coded(self, observations: Floats) -> Floats:
        """As `coded_row`, for an environment's rows of numbers."""
        rows = observations.astype(float) if self.positions else observations
        for i, position in self.positions.items():
            rows[:, i] = list(map(position, observations[:, i].tolist()))
        return rows

    def is_familiar(self, observations: Floats) -> Bools:
        """Whether a row has no new label, and no gap where the log had none."""
        return np.asarray(((observations >= self._lowest) | self._has_gaps).all(axis=1))

    def rows(self, observations: Floats) -> Floats:
        """Standardised numbers and categories' positions, then the flags of the `gaps`."""
        centre, scale, limit = self._units
        rows: Floats = np.minimum(np.maximum((observations - centre) / scale, -FARTHEST), limit)
        rows = rows.astype(np.float32)
        rows[is_missing := np.isnan(rows)] = 0
        return np.hstack([rows, is_missing[:, self.gaps]]) if self.gaps else rows

    def states(self, observations: Floats) -> Floats:
        return np.asarray(expanded(self.rows(observations), self.sizes))

    def inner_rewards(self, amounts: Floats) -> Floats:
        """Rewards or values, in the networks' units."""
        return (amounts - self.reward_centre) / self.reward_scale

    def outer_rewards(self, amounts: Floats) -> Floats:
        return amounts * self.reward_scale + self.reward_centre

    def inner_actions(self, actions: Array, clipped: bool = True) -> Floats:
        if self.actions.labels:
            return actions.reshape(-1, 1).astype(np.float32)
        low, high = np.array([self.actions.low, self.actions.high])
        span = np.where(high > low, high - low, TINY_SCALE * abs(high) + TINY_SCALE)
        share = (2 * actions - low - high) / span
        return share.clip(*(-1, 1) if clipped else (-FARTHEST, FARTHEST)).astype(np.float32)  # type: ignore[no-any-return]

    def outer_actions(self, actions: Array) -> Array:
        """The user's labels, or rows of numbers in the user's range."""
        if self.actions.labels:
            return np.array(self.actions.labels)[actions[:, 0].astype(int)]  # type: ignore[no-any-return]
        low, high = np.array([self.actions.low, self.actions.high])
        return (low + (actions + 1) / 2 * (high - low)).clip(low, high)  # type: ignore[no-any-return]

    @cached_property
    def _units(self) -> Floats:
        limit = [np.inf if feature.categories else FARTHEST for feature in self.features]
        return np.array([self.centre, self.scale, limit])

    @cached_property
    def _lowest(self) -> Floats:
        return np.array([0 if feature.categories else -np.inf for feature in self.features])

    @cached_property
    def _has_gaps(self) -> Bools:
        return np.isin(np.arange(len(self.features)), self.gaps)


def _units_of(column: Floats) -> tuple[float, float, float]:
    """Its centre, its scale, and the deviations at which its long tail ends, or 0 for none.

    A constant column gets a tiny scale, so that any other value is far from the log.
    """
    values = tame(column)
    mean, std = (values.mean(dtype=float), values.std(dtype=float)) if len(values) else (0.0, 0.0)
    varies = std > 1e-12 * abs(mean)  # by more than rounding
    scale = float(std if varies else TINY_SCALE * abs(mean) or TINY_SCALE)
    far = abs(values[abs(values - mean) > REACH * scale] - mean) / scale
    tail = float(far.max()) if len(far) and np.ptp(far) else 0.0  # a rare flag is none
    # An input ends at `FARTHEST`, where such a tail could not be told from a wild cell.
    is_mixed = tail >= FARTHEST and len(values) < np.isfinite(column).sum()
    return float(mean), scale, tail * (not is_mixed)
