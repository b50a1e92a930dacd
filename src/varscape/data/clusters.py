"""A log as sums for each unit and cell, for estimates that a cell's moments cannot give."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from varscape.analysis.regression import Clusters
from varscape.core.errors import InputError
from varscape.data.design import Design
from varscape.tables.census import Column
from varscape.tables.conversion import as_rows, as_text
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table

MOST_LEVELS = 50  # of a covariate of labels; each is a column of the regression
MERGED_ROWS = 3_000_000  # fewer are not worth merging before the end


class ClusterSums:
    """It gathers batches from any thread. With no unit, each row is a cluster of its own."""

    def __init__(
        self, table: Table, design: Design, covariates: Sequence[str], by_time: bool
    ) -> None:
        self._design, self._lock = design, threading.Lock()
        self.by_time = by_time  # whether a unit's rows are kept apart by their times
        self.columns = {f"u{i}": Column(name, "text") for i, name in enumerate(design.unit)}
        self.columns |= {"t": Column(design.time, "step")} if design.time else {}
        self._terms: list[pl.Expr] = []
        for i, name in enumerate(covariates):
            self.columns[f"c{i}"], terms = _covariate(table, f"c{i}", name)
            self._terms += terms
        self.restart()

    def restart(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._merged = self._rows = 0

    def units(self, batch: pl.DataFrame) -> pl.Series | None:
        """Hashes. A row with no unit is one of its own."""
        if not self._design.unit:
            return None
        cells = [as_text(batch[f"u{i}"]) for i in range(len(self._design.unit))]
        hashes = cells[0].hash() if len(cells) == 1 else pl.DataFrame(cells).hash_rows()
        if len(cells) == 1 and len(blank := (cells[0].fill_null("") == "").arg_true()):
            with self._lock:
                self._rows += len(blank)
                hashes = hashes.scatter(blank, np.arange(self._rows - len(blank), self._rows))
        return hashes

    def add(
        self, batch: pl.DataFrame, cells: pl.Series, units: pl.Series | None, shift: float
    ) -> None:
        weight = 1 / pl.col("p") if "p" in batch else pl.lit(1.0)
        rows = batch.select(
            *["t"] * ("t" in batch),
            *((weight * term).alias(f"x{i}") for i, term in enumerate(self._terms)),
            *([] if units is None else [units.alias("unit")]),
            cell=cells,
            w=weight,
            y=weight * (pl.col("r") - shift),
        )
        with self._lock:
            self._frames.append(rows if batch[VALID].all() else rows.filter(batch[VALID]))
            waiting = sum(map(len, self._frames)) - self._merged
            if units is not None and waiting > max(MERGED_ROWS, self._merged):
                self._frames = [self._summed()]
                self._merged = len(self._frames[0])

    def clusters(self, cells: Mapping[int, int]) -> Clusters:
        """`cells` has the position of each valid cell, by its hash."""
        rows = self._summed()
        hashes = pl.Series(list(cells), dtype=pl.UInt64)
        places = rows["cell"].replace_strict(hashes, list(cells.values()), default=None)
        rows = rows.with_columns(cell=places).drop_nulls("cell")
        units = (
            rows["unit"].rank("dense").to_numpy() - 1 if "unit" in rows else np.arange(len(rows))
        )
        times = rows["t"].to_numpy() if "t" in rows else None
        covariates = as_rows([rows[f"x{i}"] for i in range(len(self._terms))], len(rows))
        cell, weight, reward = (rows[name].to_numpy() for name in ("cell", "w", "y"))
        return Clusters(units, cell, weight, reward, covariates, times)

    def _summed(self) -> pl.DataFrame:
        """A unit that keeps its action belongs to the time when it was first given it."""
        rows = pl.concat(self._frames)
        if not self._design.unit:
            return rows
        keys = ["unit", "cell", *["t"] * self.by_time]
        first = [pl.col("t").min()] * ("t" in rows and not self.by_time)
        return rows.group_by(keys).agg(pl.col(r"^[wyx]\d*$").sum(), *first)


def _covariate(table: Table, alias: str, name: str) -> tuple[Column, list[pl.Expr]]:
    """Its terms in the regression. Missing is a level of its own."""

    def distinct(batch: pl.DataFrame) -> pl.DataFrame:
        rows = batch.select(ROW, alias)
        if batch[alias].dtype == pl.String:
            return rows.unique(alias).head(MOST_LEVELS + 1)
        return rows.sort(alias, nulls_last=True).gather_every(max(len(rows) - 1, 1))

    column, cell = Column(name, "observation", may_be_empty=True), pl.col(alias)
    seen = table.read({alias: column}, distinct)[alias].drop_nulls().unique().sort()
    if (spelling := table.verdicts[alias].spelling).kind != "label":
        centre = next(iter(seen.drop_nans()), 0.0)  # so that times keep their digits
        terms = [(cell - centre).fill_nan(0), *[cell.is_nan()] * seen.is_nan().any()]
        return column._replace(role="number", known=spelling), terms
    if len(seen) > MOST_LEVELS:
        raise InputError(
            f"{table.title}: the covariate '{name}' has over {MOST_LEVELS} labels. Group them."
        )
    return column._replace(role="label"), [cell == label for label in seen[1:]]
