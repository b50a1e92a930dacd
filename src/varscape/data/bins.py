"""Grouping a log's numeric states into quantiles."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from varscape.analysis.estimate import number
from varscape.core.arrays import Floats
from varscape.tables.cells import text_of
from varscape.tables.census import Column
from varscape.tables.dates import TIME_OF_DAY
from varscape.tables.labels import Label
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table

MAX_BINS = 1_000


class Bins(NamedTuple):
    """The first bin holds both its edges, and each other its upper one. Missing cells come last."""

    column: Column
    edges: Floats

    def of(self, cells: pl.Series) -> pl.Series:
        values = cells.to_numpy()
        places = self.edges[1:-1].searchsorted(values)
        places[np.isnan(values)] = len(self.edges) - 1
        return pl.Series(cells.name, places)

    def labels(self) -> list[Label | None]:
        gaps = np.diff(self.edges)
        shown = [self._shown(edge, float(gaps[gaps > 0].min())) for edge in self.edges]
        return [f"{'(' if i else '['}{shown[i]}, {shown[i + 1]}]" for i in range(len(gaps))] + [
            None
        ]

    def _shown(self, edge: float, least_gap: float) -> str:
        if (spelling := self.column.known) and spelling.kind == "time":
            time = np.datetime64(int(edge * 1e3), "ms").astype(
                "M8[s]" if least_gap >= 1 else "M8[ms]"
            )
            return str(time)[11:] if spelling.unit == TIME_OF_DAY else text_of(time)
        text = number(edge, least_gap / 10).replace("−", "-").replace(",", "")
        return text if "e" in text else re.sub(r"(\.\d*?)0+$", r"\1", text).rstrip(".")


def quantile_bins(
    table: Table, states: Mapping[str, Column], others: Mapping[str, Column], count: int | None
) -> dict[str, Bins]:
    """For each state of numbers or times that has more values than bins, over its valid rows."""
    found = {}
    for key, state in states.items() if count else ():
        column = state._replace(role="observation")

        def numbers(batch: pl.DataFrame, key: str = key) -> pl.DataFrame:
            kept = batch.filter(VALID) if batch[key].dtype == pl.Float64 else batch.clear()
            return kept.select(pl.col(ROW).min(), pl.col(key).implode())

        cells = table.read({key: column, **others}, numbers)[key]
        if (spelling := table.verdicts[key].spelling).kind == "label":
            continue
        values = np.concatenate([part.drop_nans().to_numpy() for part in cells])
        del cells
        values.sort()
        if count and np.count_nonzero(values[1:] != values[:-1]) >= count:
            edges = np.quantile(values, np.linspace(0, 1, count + 1), overwrite_input=True)
            column = column._replace(role="number", known=spelling)
            found[key] = Bins(column, np.append(edges[0], np.unique(edges[1:])))
    return found
