"""Charts that the browser lays out, from templates.

They cost far less than a Matplotlib figure, and show users' labels in any script.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from varscape.analysis.estimate import Estimate, number
from varscape.core.arrays import Floats
from varscape.report.scales import Scale

# Five colours of viridis (van der Walt and Smith), evenly spaced.
HEAT = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
NO_VALUE = "#d0d0d0"


class Interval(NamedTuple):
    label: str
    estimate: Estimate
    verdict: str


@dataclass(frozen=True)
class IntervalChart:
    template: ClassVar[str] = "interval_chart.html"
    wide: ClassVar[bool] = False
    caption: str
    title: str
    quantity: str
    rows: Sequence[Interval]
    from_zero: bool = False  # for a difference, which is read against 0

    @property
    def scale(self) -> Scale:
        ends = [x for _, e, _ in self.rows for x in (e.low, e.value, e.high)]
        return Scale.around(np.array(ends + [0] * self.from_zero))


@dataclass(frozen=True)
class HeatChart:
    template: ClassVar[str] = "heat_chart.html"
    caption: str
    quantity: str
    values: Floats
    row_title: str
    rows: Sequence[str]
    column_title: str
    columns: Sequence[str]

    @property
    def wide(self) -> bool:
        return len(self.columns) > 12

    @property
    def scale(self) -> Scale:
        return Scale.of_colours(self.values)

    @property
    def gradient(self) -> str:
        return ", ".join(_heat(percent) for percent in np.linspace(0, 100, len(HEAT)))

    @property
    def cells(self) -> list[list[tuple[str, str]]]:
        """The colour and the text of each."""
        place = self.scale.percent
        return [
            [(NO_VALUE, "no estimate") if x != x else (_heat(place(x)), number(x)) for x in row]
            for row in self.values.tolist()
        ]


def _heat(percent: float) -> str:
    stops = np.linspace(0, 100, len(HEAT))
    return "#" + "".join(f"{round(np.interp(percent, stops, channel)):02x}" for channel in HEAT.T)
