"""A log as sums for each unit and cell, for estimates that a cell's moments cannot give."""

import functools
import operator
import threading
from collections.abc import Sequence

import numpy as np
import polars as pl

from varscape.analysis.regression import Clusters
from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.data.design import Design
from varscape.data.unit_sums import Sums, UnitSums
from varscape.tables.census import Column, Role
from varscape.tables.conversion import plain_text
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table

MOST_LEVELS = 50  # of a covariate of labels; each is a column of the regression
MOST_SINGLE_ROWS = 1_000_000  # more independent rows are dealt into lumps, to bound the memory
LUMPS_A_CELL, TIME_STEPS = 4_000, 500  # so many lumps give a standard error to within 1%
SAMPLED = 64  # rows, for each one from which the steps of time are found


class ClusterSums:
    """It gathers batches from any thread. With no unit, a cluster is a row or a lump of rows."""

    def __init__(
        self, table: Table, design: Design, covariates: Sequence[str], by_time: bool
    ) -> None:
        self._design, self._lock = design, threading.Lock()
        role: Role = "step" if design.switches else "text"
        self.columns = {f"u{i}": Column(name, role) for i, name in enumerate(design.unit)}
        self.columns |= {"t": Column(design.time, "step")} if design.time else {}
        self._terms: list[pl.Expr] = []
        for i, name in enumerate(covariates):
            self.columns[f"c{i}"], terms = _covariate(table, f"c{i}", name)
            self._terms += [x.alias(f"x{i}_{j}") for j, x in enumerate(terms)]
        self._steps = None if design.unit else _time_steps(table, design.time)
        self._by_time = by_time or self._steps is not None
        self.restart()

    def restart(self) -> None:
        self._sums, self._rows = UnitSums(2 + len(self._terms), self._by_time), 0

    def units(self, batch: pl.DataFrame) -> pl.Series | None:
        """Hashes. A row with no unit is one of its own."""
        if not self._design.unit:
            return None
        if self._design.switches:
            return pl.Series(np.searchsorted(self._design.switches, batch["u0"], "right")).hash()
        cells = [plain_text(batch[f"u{i}"]) for i in range(len(self._design.unit))]
        found = hashes(cells)
        if len(cells) == 1 and len(blank := (cells[0].fill_null("") == "").arg_true()):
            found = found.scatter(blank, self._numbered(len(blank)))
        return found

    def add(
        self, batch: pl.DataFrame, keys: Sequence[str], units: pl.Series | None, shift: float
    ) -> None:
        if not batch[VALID].all():
            units = None if units is None else units.filter(batch[VALID])
            batch = batch.filter(VALID)
        amounts = np.ones((2 + len(self._terms), len(batch)))
        np.subtract(batch["r"].to_numpy(), shift, out=amounts[1])
        for i, term in enumerate(batch.select(self._terms), 2):
            amounts[i] = term.to_numpy()
        if "p" in batch:
            amounts /= batch["p"].to_numpy()
        time = batch["t"].to_numpy() if self._design.time else np.zeros(len(batch))
        unit = (self._numbered(len(batch)) if units is None else units).to_numpy()
        if self._steps is not None:
            time = self._steps.searchsorted(time).astype(float)
            unit = np.arange(len(batch), dtype=np.uint64) % (LUMPS_A_CELL // len(self._steps))
        rows = Sums(unit, hashes([batch[key] for key in keys]).to_numpy(), time, amounts)
        with self._lock:
            self._sums.add(rows)

    def clusters(
        self, written: Sequence[pl.Series], cell: pl.Series, stratum: pl.Series
    ) -> Clusters:
        """`written` has the keys of each valid group, whose `cell` and `stratum` are given."""
        rows = self._sums.rows()
        self.restart()
        known, numbers = hashes(written), range(len(cell))
        group = pl.Series(rows.cell).replace_strict(known, numbers, default=-1).to_numpy()
        kept = group >= 0 if group.min() < 0 else slice(None)
        group, (weight, reward), terms = group[kept], rows.amounts[:2, kept], rows.amounts[2:, kept]
        units = np.arange(len(group))
        if self._design.unit:
            units = pl.Series(rows.unit[kept]).rank("dense").to_numpy() - 1
        cells, strata = (x.to_numpy().astype(int)[group] for x in (cell, stratum))
        has_periods = self._design.time or self._design.strata
        time = rows.time[kept] if has_periods else None
        return Clusters(units, cells, weight, reward, terms.T, time, strata)

    def _numbered(self, count: int) -> pl.Series:
        with self._lock:
            self._rows += count
            return pl.int_range(self._rows - count, self._rows, dtype=pl.UInt64, eager=True)


def hashes(columns: Sequence[pl.Series]) -> pl.Series:
    """Of rows, twice as fast as `hash_rows`."""
    return functools.reduce(operator.xor, (x.hash(seed) for seed, x in enumerate(columns)))


def _time_steps(table: Table, time: str) -> Floats | None:
    """The quantiles that no lump of rows may span, or None if the rows are few enough to keep."""
    column = Column(time, "step") if time else Column(next(filter(None, table.columns)), "text")
    if table.head([column.name])[1]:
        return None
    sample = table.read({"t": column}, lambda batch: batch.gather_every(SAMPLED))["t"]
    if len(sample) * SAMPLED < MOST_SINGLE_ROWS:
        return None
    shares = np.linspace(0, 1, TIME_STEPS)
    return np.unique(np.quantile(sample.drop_nulls(), shares, method="lower") if time else [0.0])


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
