"""A log as sums for each unit and cell, for estimates that a cell's moments cannot give."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from varscape.analysis.regression import Clusters
from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.data.design import Design
from varscape.tables.census import Column
from varscape.tables.conversion import as_text
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table

MOST_LEVELS = 50  # of a covariate of labels; each is a column of the regression


class ClusterSums:
    """It gathers batches from any thread. With no unit, each row is a cluster of its own.

    A row has its unit, cell, time and weight, and then its weighted reward and covariates.
    """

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
            self._terms += [x.alias(f"x{i}_{j}") for j, x in enumerate(terms)]
        self.restart()

    def restart(self) -> None:
        self._batches: list[Floats] = []
        self._rows, self._sums = 0, None
        if self._design.unit:
            from varscape.data.unit_sums import UnitSums  # numba loads slowly

            self._sums = UnitSums(len(self._terms) + 5, self.by_time)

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
        terms = (
            [batch["r"] - shift, *batch.select(self._terms)]
            if self._terms
            else [batch["r"] - shift]
        )
        rows = np.zeros((len(batch), len(terms) + 4))
        bits = rows.view(np.uint64)
        bits[:, 0], bits[:, 1] = 0 if units is None else units.to_numpy(), cells.to_numpy()
        rows[:, 2], rows[:, 3] = batch["t"] if self._design.time else 0, 1
        for i, term in enumerate(terms, 4):
            rows[:, i] = term.to_numpy()
        if "p" in batch:
            rows[:, 3:] /= batch["p"].to_numpy()[:, None]
        rows = rows if batch[VALID].all() else rows[batch[VALID].to_numpy()]
        with self._lock:
            (self._sums.add if self._sums else self._batches.append)(rows)

    def clusters(self, cells: Mapping[int, int]) -> Clusters:
        """`cells` has the position of each valid cell, by its hash."""
        rows = self._sums.rows() if self._sums else np.concatenate(self._batches)
        self.restart()
        written, hashes = (
            pl.Series(rows.view(np.uint64)[:, 1]),
            pl.Series(list(cells), dtype=pl.UInt64),
        )
        places = written.replace_strict(hashes, list(cells.values()), default=-1).to_numpy()
        if places.min() < 0:
            rows, places = rows[places >= 0], places[places >= 0]
        units = np.arange(len(rows))
        if self._design.unit:
            units = pl.Series(rows.view(np.uint64)[:, 0]).rank("dense").to_numpy() - 1
        times = rows[:, 2] if self._design.time else None
        return Clusters(units, places, rows[:, 3].copy(), rows[:, 4].copy(), rows[:, 5:], times)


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
