"""From values to places along an axis or a colour bar."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from varscape.analysis.estimate import number
from varscape.core.arrays import Floats

TICK_CHARACTERS = 30  # as many as fit under a chart on a phone
LOG_SCALE_RATIO = 30


class Scale(NamedTuple):
    low: float
    high: float
    is_log: bool = False

    @classmethod
    def around(cls, values: Floats) -> "Scale":
        low, high = float(values.min()), float(values.max())
        margin = max(0.04 * (high - low), 1e-8 * abs(high)) or 1.0
        return cls(low - margin, high + margin)

    @classmethod
    def of_colours(cls, values: Floats) -> "Scale":
        """Logarithmic where the values span a wide range."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if low > 0 and high > LOG_SCALE_RATIO * low:
            return cls(low / 1.5, high * 1.5, is_log=True)
        return cls(0, 1.2 * high or 1)

    def percent(self, value: float) -> float:
        ends = value, self.low, self.high
        at, low, high = map(math.log, ends) if self.is_log else ends
        return round(100 * (at - low) / (high - low), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """The places and labels of round values, as many as have room."""
        low, high = map(math.log10, self[:2]) if self.is_log else self[:2]
        finest = 0 if self.is_log else math.floor(math.log10(high - low)) - 1
        for power, factor in product(range(finest, finest + 4), (1, 2, 5)):
            step = factor * 10.0**power
            marks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
            values = [10**mark for mark in marks] if self.is_log else marks
            labels = [number(value, 0 if self.is_log else 11 * 10.0**power) for value in values]
            if sum(len(label) + 2 for label in labels) <= TICK_CHARACTERS:
                break
        if len(values) < 2:  # one tick would show no scale
            values = [self.low, self.high]
            labels = [number(value, 0 if self.is_log else high - low) for value in values]
        return list(zip(map(self.percent, values), labels, strict=True))
