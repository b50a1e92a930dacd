"""What a log shows of how it was gathered: units that repeat, and a split that moves with time."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from varscape.analysis.assignment import split_moved
from varscape.core.errors import InputError
from varscape.tables.cells import parse
from varscape.tables.census import Column
from varscape.tables.conversion import as_text
from varscape.tables.table import Table

_PEOPLE = "user|customer|cust|visitor|client|member|account|device|patient|subject|participant"
_UNIT = re.compile(
    rf"(.*_)?({_PEOPLE}|player|student|person|household|cookie|session|unit)_?(id|key|no|hash)?"
    r"|uid|uuid|email|(anonymous|anon|distinct|pseudo|event|row|user_pseudo)?_?id"
)
_TIME = re.compile(r"(.*_)?(timestamp|ts|date|datetime|epoch)|time|day|week|month|period|.*_at")
MOST_COLUMNS_SEARCHED = 200
UNITS_AN_ACTION = 3  # a column with fewer values describes the action, and is not who got it
LEAST_PURITY = 0.9  # of pairs of rows in one unit, beyond chance, that have one action
LEAST_ERRORS = 4  # by which that must exceed chance
MOST_COPIES = 4  # of a row, on average; rows that are more often alike are so by chance
LEAST_REPEATS = 0.005  # of the rows; fewer change no interval
SAMPLED = 16  # of a large log, one unit or row in this many is surveyed
SAME_ORDER = 0.98  # two times with such a correlation of ranks are one clock


@dataclass(frozen=True)
class Design:
    """`unit` has the columns that identify one, which for copied rows are all of them."""

    unit: tuple[str, ...] = ()
    time: str = ""
    notes: tuple[str, ...] = ()


@dataclass
class Survey:
    """Suspects from a log's first rows. A sample of all its rows then convicts or clears them."""

    table: Table
    design: Design
    ids: list[str]
    times: list[str]
    every: int
    samples: list[dict[str, pl.DataFrame]] = field(default_factory=list)

    @classmethod
    def of(
        cls, table: Table, action: str, taken: Iterable[str], unit: str | None, time: str | None
    ) -> "Survey":
        """`unit` and `time` are looked for if None. `taken` columns have other roles."""
        own = table.own_name
        design = Design((own(unit),) if unit else (), own(time) if time else "")
        if unit is not None and time is not None:
            return cls(table, design, [], [], 1)
        taken = {own(name) for name in (*taken, action, *design.unit, design.time) if name}
        names = [name for name in table.columns if name and table.columns.count(name) == 1]
        names = sorted(names, key=lambda x: x not in taken and not _UNIT.fullmatch(_words(x)))
        first, is_whole = table.head(names[:MOST_COLUMNS_SEARCHED])
        head = pl.DataFrame({name: as_text(cells) for name, cells in first.items()})
        others = [name for name in head.columns if name not in taken]
        times = [name for name in others if time is None and _holds_times(head[name])]
        ids = []
        if unit is None and len(head):
            others = [name for name in others if not _holds_times(head[name])]
            ids = [name for name in others if _UNIT.fullmatch(_words(name))]
            design = _with_unit(table, design, head, own(action), others, ids)
            ids = [] if design.unit or is_whole else [x for x in ids if _may_be_ids(head[x])]
        return cls(table, design, ids, times, 1 if is_whole else SAMPLED)

    @property
    def columns(self) -> dict[str, Column]:
        """Those that `watch` needs, besides the design's own."""
        named = {f"id{i}": name for i, name in enumerate(self.ids)}
        named |= {f"time{i}": name for i, name in enumerate(self.times)}
        return {alias: Column(name, "text") for alias, name in named.items()}

    def watch(self, batch: pl.DataFrame, action: str, units: pl.Series | None) -> None:
        """A unit is sampled with all its rows, by its hash."""
        found = {}
        for i, name in enumerate(self.ids):
            hashes = batch[f"id{i}"].drop_nulls().hash().to_numpy()
            found[name] = pl.DataFrame({"unit": hashes[hashes < 2**64 // self.every]})
        if self.times:
            rows = batch.select(pl.col(r"^time\d+$"), action=action)
            if units is None:
                found[""] = rows.gather_every(self.every)
            else:
                found[""] = rows.with_columns(unit=units).filter(units % self.every == 0)
        self.samples.append(found)

    def verdict(self) -> "Survey":
        """With all that the sample shows. A new unit needs a new look at the times."""
        repeating = {}
        for name in self.ids:
            units = pl.concat(sample[name] for sample in self.samples)["unit"]
            if units.n_unique() < len(units) * (1 - LEAST_REPEATS):
                repeating[name] = units.n_unique()
        if repeating:
            design = _chosen_unit(self.table, self.design, repeating)
            return replace(self, design=design, ids=[], samples=[])
        design = self._with_time() if self.times else self.design
        return replace(self, design=design, ids=[], times=[], samples=[])

    def _with_time(self) -> Design:
        rows = pl.concat((sample[""] for sample in self.samples), how="vertical_relaxed")
        moving = {}
        for i, name in enumerate(self.times):
            times = rows.with_columns(time=self.table.times_or_nothing(rows[f"time{i}"], name))
            if "unit" in rows:
                times = times.group_by("unit", "action").agg(pl.col("time").min())
            times = times.drop_nulls(["time", "action"])
            if split_moved(times["time"].to_numpy(), times["action"].rank("dense").to_numpy() - 1):
                moving[name] = self.table.times_or_nothing(rows[f"time{i}"], name)
        if not moving:
            return self.design
        finest = max(moving, key=lambda name: moving[name].n_unique())
        ranks = pl.DataFrame(moving).drop_nulls().select(pl.all().rank()).to_numpy()
        if len(moving) > 1 and np.corrcoef(ranks.T).min() < SAME_ORDER:
            raise InputError(
                f"{self.table.title}: the actions' shares move with {' and with '.join(moving)}. "
                "Name the time when the action was given with --time, or give --time ''."
            )
        note = f"The actions' shares moved with '{finest}', so they are compared within periods."
        return replace(self.design, time=finest, notes=(*self.design.notes, note))


def _with_unit(
    table: Table, design: Design, head: pl.DataFrame, action: str, others: list[str], ids: list[str]
) -> Design:
    """Who got one action each, or else has a person's id and repeats, or else a row's copies."""
    actions = head[action]
    suspects = [name for name in others if name in ids or not _has_fractions(head[name])]
    counts = {name: head[name].n_unique() for name in suspects}
    least = UNITS_AN_ACTION * actions.n_unique()
    assigned = {x: n for x, n in counts.items() if n >= least and _keeps_action(head[x], actions)}
    repeating = {
        name: counts[name]
        for name in ids
        if _may_be_ids(head[name]) and counts[name] < head[name].count() * (1 - LEAST_REPEATS)
    }
    if found := {x: n for x, n in assigned.items() if x in ids} or assigned or repeating:
        return _chosen_unit(table, design, found)
    rest = head.drop(action).hash_rows()
    if len(rest) / MOST_COPIES <= rest.n_unique() and _keeps_action(rest, actions):
        note = "Some rows are exact copies of others, so each set of copies counts as one unit."
        return replace(design, unit=tuple(head.columns), notes=(note,))
    return design


def _chosen_unit(table: Table, design: Design, counts: Mapping[str, int]) -> Design:
    """Columns with equally many values are taken for names of the same units."""
    if len(set(counts.values())) > 1:
        raise InputError(
            f"{table.title}: rows repeat by {' and by '.join(counts)}. Name the column of who or "
            "what was assigned an action with --unit, or give --unit '' if rows are independent."
        )
    name = next(iter(counts))
    note = f"Rows repeat by '{name}', so the intervals count each {name} as one independent unit."
    return replace(design, unit=(name,), notes=(note,))


def _keeps_action(units: pl.Series, actions: pl.Series) -> bool:
    """Whether a unit's later rows have its first one's action, far more often than by chance."""
    rows = pl.DataFrame({"unit": units, "action": actions}).drop_nulls()
    later = rows.with_columns(first=pl.col("action").first().over("unit"))
    later = later.filter(~pl.col("unit").is_first_distinct())
    if len(later) < max(1, LEAST_REPEATS * len(rows)):
        return False
    chance = float(((rows["action"].unique_counts() / len(rows)) ** 2).sum())
    excess = int((later["action"] == later["first"]).sum()) / len(later) - chance
    error = (chance * (1 - chance) / len(later)) ** 0.5
    return bool(excess > max(LEAST_PURITY * (1 - chance), LEAST_ERRORS * error))


def _may_be_ids(cells: pl.Series) -> bool:
    """A column `member` of yes and no is not one of members."""
    return cells.n_unique() > 2 * UNITS_AN_ACTION and not _has_fractions(cells)


def _has_fractions(cells: pl.Series) -> bool:
    return bool(cells.head(100).str.contains(r"^\s*-?\d*[.,]\d*[1-9]").any())


def _holds_times(cells: pl.Series) -> bool:
    """One with gaps, such as the time of a purchase, is not when each action was given."""
    kinds = {parse(text).kind for text in cells.head(20).fill_null("")}
    is_named = kinds == {"number"} and bool(_TIME.fullmatch(_words(cells.name)))
    return (kinds == {"time"} or is_named) and not cells.has_nulls()


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
