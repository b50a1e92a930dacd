"""What every kind of training is given, and what it hands back."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from varscape.core.arrays import Array, Ints
from varscape.core.settings import Settings

MAX_CURVE_POINTS = 500  # about as many as a figure has pixels for
SAVED_FILE = "safetensors"  # a checkpoint's table of this name holds the bytes of a file


@dataclass(frozen=True)
class Budget:
    """How long a run lasts, and what it records on the way."""

    unit: Literal["episodes", "steps"]
    total: int
    log_interval: int = 1
    checkpoints: tuple[int, ...] = ()
    measures: tuple[str, ...] = ()
    evaluation_episodes: int | None = None

    @property
    def interval(self) -> int:
        """The distance between a curve's points."""
        return max(self.log_interval, -(-self.total // MAX_CURVE_POINTS))

    @property
    def marks(self) -> Ints:
        """Where a curve's points lie."""
        return np.append(np.arange(self.interval, self.total, self.interval), self.total)

    @property
    def stops(self) -> list[int]:
        """The checkpoints, then the end."""
        return sorted({*self.checkpoints, self.total})


class Member(NamedTuple):
    """One of the runs that are trained together."""

    settings: Settings
    seed: int


@dataclass
class Snapshot:
    metrics: dict[str, float]
    tables: dict[str, Array] = field(default_factory=dict)


@dataclass
class RunResult:
    metrics: dict[str, float]
    curves: dict[str, Array] = field(default_factory=dict)
    tables: dict[str, Array] = field(default_factory=dict)
    checkpoints: dict[int, Snapshot] = field(default_factory=dict)
