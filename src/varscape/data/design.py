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
_GROUP = re.compile(
    r"(.*_)?(id|store|shop|school|class|clinic|site|city|region|market|team|cluster)"
)
_TIME = re.compile(
    r"(.*_)?(timestamp|ts|date|datetime|epoch|at|dt|ds)|days_since_(launch|start)"
    r"|(time|date|hour|day|week|month|period)(_(key|id|no|num|number|index))?"
)
_AFTERWARDS = re.compile(r"(.*_)?(last|end|finish|complet|updat|clos|churn|cancel|convert).*")
MOST_CLOCK_SKEW = 0.8  # a `time` that is out of order and more skewed than this is a duration
MOST_COLUMNS_SEARCHED = 200
# A column with fewer values describes the action, as a price does, and is not who got it.
UNITS_AN_ACTION, UNNAMED_UNITS_AN_ACTION = 3, 10
LEAST_PURITY = 0.9  # of pairs of rows in one unit, beyond chance, that have one action
LEAST_ERRORS = 4  # by which that must exceed chance
MOST_COPIES = 4  # of a row, on average; rows that are more often alike are so by chance
LEAST_REPEATS = 0.005  # of the rows; fewer change no interval
SAMPLED = 16  # of a large log, one unit or row in this many is surveyed; a power of 2
ENOUGH_SAMPLED = 300_000  # rows, which show a move of the shares by under a point
SAME_ORDER = 0.85  # two times with such a correlation of ranks are one clock, if only one has hours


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
        clocks = [name for name in others if _holds_times(head[name])]
        times = [
            name for name in clocks if time is None and not _AFTERWARDS.fullmatch(_words(name))
        ]
        ids = []
        if unit is None and len(head):
            others = [name for name in others if name not in clocks]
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
            keys = np.arange(len(batch)) if units is None else units.to_numpy()
            at = np.flatnonzero(keys & (self.every - 1) == 0)
            cells = {x: batch[x].gather(at) for x in self.columns if x.startswith("time")}
            cells["action"] = batch[action].gather(at)
            # Adding nothing makes a copy, which lets the batch's text be freed.
            cells = {x: v + "" if v.dtype == pl.String else v for x, v in cells.items()}
            found[""] = pl.DataFrame(cells | ({} if units is None else {"unit": units.gather(at)}))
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
        if (every := len(rows) // ENOUGH_SAMPLED) > 1:
            keys = pl.col("unit") // self.every if "unit" in rows else pl.int_range(len(rows))
            rows = rows.filter(keys % every == 0)
        clocks = {
            x: self.table.times_or_nothing(rows[f"time{i}"], x) for i, x in enumerate(self.times)
        }
        moving = []
        for name, clock in clocks.items():
            times = rows.with_columns(time=clock)
            if "unit" in rows:
                times = times.group_by("unit", "action").agg(pl.col("time").min())
            times = times.drop_nulls(["time", "action"])
            if split_moved(times["time"].to_numpy(), times["action"].rank("dense").to_numpy() - 1):
                moving.append(name)
        if not moving:
            return self.design
        finest = max(moving, key=lambda name: clocks[name].n_unique())
        # A time that the action itself moved, such as a last visit, would hide its effect.
        running = {name: clock for name, clock in clocks.items() if clock.n_unique() > 1}
        ranks = pl.DataFrame(running).drop_nulls().select(pl.all().rank()).to_numpy()
        if len(running) > 1 and np.corrcoef(ranks.T).min() < SAME_ORDER:
            raise InputError(
                f"{self.table.title}: the actions' shares move with {finest}. Say with --time "
                f"which of {', '.join(running)} is when the action was given, or give --time ''."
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
    assigned = {}
    for name, count in counts.items():
        is_named = name in ids or _GROUP.fullmatch(_words(name))
        least = UNITS_AN_ACTION if is_named else UNNAMED_UNITS_AN_ACTION
        if count >= least * actions.n_unique() and _keeps_action(head[name], actions):
            assigned[name] = count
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
    note = f"Rows repeat by '{name}', so each counts as one independent unit. See --unit."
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
    if is_named and _words(cells.name) == "time":
        values = cells.cast(pl.Float64, strict=False)
        is_named = values.is_sorted() or not (values.skew() or 0) > MOST_CLOCK_SKEW
    return (kinds == {"time"} or is_named) and not cells.has_nulls()


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()
