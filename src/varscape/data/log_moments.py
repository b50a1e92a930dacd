"""The moments of the reward in each state and action of a log, in one streaming pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from varscape.analysis import tails
from varscape.analysis.regression import Clusters
from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.data.bins import quantile_bins
from varscape.data.design import Survey
from varscape.tables import labels
from varscape.tables.census import Column
from varscape.tables.conversion import as_text
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table, dropped_note

MAX_CELLS = 1_000_000
FEWEST_SHARED = 50_000  # rows; threads sum more twice as fast, but in no fixed order
DOUBTS = 10.0 ** -np.arange(2, 9)
POWERS = [(1, 1), (1, 2), (1, 3), (1, 4)]
WEIGHTED_POWERS = [*POWERS, (1, 0), (2, 0), (2, 1), (2, 2), (3, 0), (3, 1), (3, 2), (3, 3)]


@dataclass(frozen=True)
class Roles:
    """Which column is which, apart from the reward, the unit and the time."""

    action: str
    states: Sequence[str]
    bins: int | None
    propensity: str | None
    covariates: Sequence[str]


@dataclass(frozen=True)
class LogMoments:
    """`sums` has `n`, `mean`, `variance`, `least`, `most`, and `s<i><j>`, the sum of
    weightⁱ·(reward − shift)ʲ. `others` is 0 throughout if all rewards are 0 or 1.

    A missing state's label is None.
    """

    labels: pd.DataFrame
    sums: pd.DataFrame
    shift: float
    notes: list[str]
    extremes: "Extremes"
    clusters: Clusters | None


class Extremes:
    """Of the whole log: its largest rewards, and how surely its actions were chosen."""

    def __init__(self) -> None:
        self.batches: list[tuple[Floats, int, Ints]] = []

    def add(self, batch: pl.DataFrame) -> None:
        valid = batch if batch[VALID].all() else batch.filter(VALID)
        rewards = (rewards := valid["r"].to_numpy())[rewards != 0]
        # Most are passed over at once, by the largest of a few.
        floor = np.sort(abs(rewards[: 20 * tails.KEPT]))[-tails.KEPT :][:1].sum()
        largest = rewards[abs(rewards) >= floor]
        largest = (
            largest[np.argpartition(-abs(largest), min(tails.KEPT, len(largest)) - 1)[: tails.KEPT]]
            if len(largest)
            else largest
        )
        doubts = 1 - valid["p"].to_numpy() if "p" in batch else np.zeros(0)
        self.batches.append((largest, len(rewards), np.array([(doubts < x).sum() for x in DOUBTS])))

    @property
    def tail(self) -> tuple[float, float]:
        largest, counts, _ = zip(*self.batches, strict=True)
        return tails.tail_index(np.concatenate(largest), sum(counts))

    def surer_than(self, doubt: float) -> int:
        """About how many rows left all other actions together less of a chance than that."""
        at = abs(np.log(DOUBTS / doubt)).argmin()
        return sum(int(counts[at]) for *_, counts in self.batches)


def read_moments(
    table: Table, roles: Roles, reward: str, survey: Survey, by_time: bool = False
) -> LogMoments:
    """Rows are grouped by their cells as written, so that only distinct cells are interpreted."""
    names, action, bins = [*roles.states, roles.action], roles.action, roles.bins
    keys = {f"k{i}": Column(name, "key", name != action) for i, name in enumerate(names)}
    amounts = {"r": Column(reward, "number")}
    amounts |= {"p": Column(roles.propensity, "probability")} if roles.propensity else {}
    binned = quantile_bins(table, dict(list(keys.items())[:-1]), amounts, bins)
    written = {k: c._replace(role="text") for k, c in keys.items()}
    written |= {key: found.column for key, found in binned.items()}
    shift, extremes = table.typical(amounts["r"]), Extremes()
    design, sums = survey.design, None
    if design.unit or design.time or design.strata or roles.covariates:
        from varscape.data.clusters import ClusterSums  # numba loads slowly

        sums = ClusterSums(table, design, roles.covariates, by_time)
    strata = {f"g{i}": Column(name, "text") for i, name in enumerate(design.strata)}
    grouped = [*keys, *strata]

    def restart() -> None:
        if sums:
            sums.restart()
        extremes.batches.clear()
        survey.samples.clear()

    def reduce(batch: pl.DataFrame) -> pl.DataFrame:
        batch = batch.with_columns(found.of(batch[key]) for key, found in binned.items())
        units = sums.units(batch) if sums else None
        if sums:
            batch = batch.with_columns(as_text(batch[x]) for x in grouped if x not in binned)
            sums.add(batch, grouped, units, shift)
        survey.watch(batch, [*keys][-1], units)
        extremes.add(batch)
        return _sums(batch, grouped, shift)

    columns = written | amounts | strata | (sums.columns if sums else {}) | survey.columns
    merge = partial(_merged, table, [*grouped, VALID])
    groups = table.read(columns, reduce, merge, restart=restart)
    if "t" in columns and table.verdicts["t"].rivals:
        raise table.ambiguity(columns["t"], table.verdicts["t"])
    groups = groups.with_columns(pl.col(x).alias(f"written_{x}") for x in grouped)
    unbinned = {key: column for key, column in keys.items() if key not in binned}
    groups = groups.sort(ROW)
    meant = table.interpret(groups, unbinned)
    groups = groups.with_columns(*meant.select(*unbinned), valid=groups[VALID] & meant[VALID])
    dropped = int(groups.filter(~pl.col(VALID))["n"].sum())
    if (groups := groups.filter(VALID)).is_empty():
        raise InputError(f"{table.title} has no valid rows.")
    shown = {key: found.labels() for key, found in binned.items()}
    for key, column in unbinned.items():
        codes, shown[key] = _coded(table, key, column, groups[key])
        groups = groups.with_columns(codes.alias(key))
    clusters = None
    if sums:
        cell, stratum = (
            groups.select(pl.struct(VALID, *by).rank("dense") - 1).to_series()
            for by in (keys, strata)
        )
        clusters = sums.clusters([groups[f"written_{x}"] for x in grouped], cell, stratum)
    groups = _merged(table, list(keys), groups).sort(list(keys))
    found = {
        table.own_name(column.name): _plain(shown[key], groups[key]) for key, column in keys.items()
    }
    idle = ["--bins changed nothing: no --state column has more numbers than that."]
    notes = dropped_note(dropped) + idle * bool(bins and not binned)
    return LogMoments(
        pd.DataFrame(found), _finished(groups.drop(*keys, ROW)), shift, notes, extremes, clusters
    )


def _sums(batch: pl.DataFrame, keys: list[str], shift: float) -> pl.DataFrame:
    r, is_weighted = pl.col("r"), "p" in batch
    rows = batch.lazy().with_columns(x=r - shift)
    terms = {
        f"s{i}{j}": math.prod([1 / pl.col("p")] * i * is_weighted + [pl.col("x")] * j)
        for i, j in (WEIGHTED_POWERS if is_weighted else POWERS)
    }
    sums = [pl.col(ROW).min(), pl.col(*terms).sum(), pl.len().cast(pl.Int64).alias("n")]
    rewards, is_clean = batch["r"].to_numpy(), batch[VALID].all()
    grouped = rows.with_columns(**terms).group_by(*keys, *[VALID] * (not is_clean))
    groups = grouped.agg(*sums, mean=r.mean(), squares=r.var(ddof=0), least=r.min(), most=r.max())
    is_binary = ((rewards == 0) | (rewards == 1) | ~batch[VALID].to_numpy()).all()
    found = groups.collect(engine="streaming" if len(batch) > FEWEST_SHARED else "in-memory")
    flags = {VALID: pl.lit(True)} if is_clean else {}
    found = found.with_columns(found["squares"] * found["n"], others=int(not is_binary), **flags)
    return found.select(sorted(found.columns))


def _merged(table: Table, keys: list[str], groups: pl.DataFrame) -> pl.DataFrame:
    """Squares about each part's own mean are joined as Chan, Golub and LeVeque do."""
    n, mean = pl.col("n"), pl.col("mean")
    # From the first part's mean, so that equal means stay exactly equal.
    gap = mean - mean.first().over(keys)
    groups = groups.with_columns(gap=gap).with_columns(offset=n * pl.col("gap"))
    groups = groups.with_columns(spread=pl.col("offset") * pl.col("gap"))
    merged = (
        groups.lazy()
        .group_by(keys)
        .agg(
            pl.col(ROW, "least").min(),
            pl.col(r"^s\d\d$", "others", "n", "squares", "offset", "spread").sum(),
            mean.first(),
            pl.col("most").max(),
        )
        .collect(engine="in-memory")
    )
    if len(merged) > MAX_CELLS:
        raise InputError(
            f"{table.title} is past the limit of {MAX_CELLS:,} states and actions. "
            "Group numeric states with --bins, or use fewer columns."
        )
    between = (pl.col("spread") - pl.col("offset") ** 2 / n).clip(0)
    merged = merged.with_columns(mean + pl.col("offset") / n, pl.col("squares") + between)
    return merged.select(name for name in groups.columns if name in merged).drop("offset", "spread")


def _coded(
    table: Table, key: str, column: Column, cells: pl.Series
) -> tuple[pl.Series, list[labels.Label | None]]:
    """Each cell's position among the distinct ones, and those in order."""
    if table.verdicts[key].spelling.kind == "label":
        codes, texts = table.distinct_labels(cells, column.name)
        return codes, [None if x == labels.MISSING else x for x in labels.typed(texts)]
    values, positions = np.unique(cells.to_numpy(), return_inverse=True)
    filled = values[~np.isnan(values)]
    is_whole = (filled % 1 == 0).all() and (abs(filled) < 2**53).all()
    return pl.Series(positions), [*(filled.astype(int) if is_whole else filled).tolist(), None]


def _plain(shown: list[labels.Label | None], codes: pl.Series) -> pd.Series:
    cells = pd.Series(np.array(shown, object)[codes.to_numpy()], dtype=object)
    return cells if cells.isna().any() else cells.infer_objects()


def _finished(groups: pl.DataFrame) -> pd.DataFrame:
    sums = {column.name: column.to_numpy() for column in groups}
    n = sums["n"]
    sums["variance"] = np.where(n > 1, sums.pop("squares") / np.maximum(n - 1, 1), np.nan)
    unweighted = {f"s{i}{j}": sums[f"s1{j}" if j else "n"] for i, j in WEIGHTED_POWERS}
    return pd.DataFrame(unweighted | sums)
