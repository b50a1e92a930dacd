"""What a log shows of how it was gathered: units that repeat, and shares that differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from varscape.analysis.assignment import check_direction, shares_differ, split_moved, switches
from varscape.core.arrays import Array, Ints
from varscape.core.errors import InputError
from varscape.data import suspects
from varscape.data.live_columns import is_live
from varscape.tables.census import Column
from varscape.tables.conversion import as_text, plain_text
from varscape.tables.table import Table

MOST_COLUMNS_SEARCHED = 200
SAMPLED = 16  # of a large log, one unit or row in this many is surveyed; a power of 2
ENOUGH_SAMPLED = 300_000  # rows, which show a move of the shares by under a point
UNUSUAL_SEED = 602_214_076  # a made-up log may have been drawn with a usual one
LARGEST_STRATA = 4  # in which to look for a ramp-up of their own
SAME_ORDER = 0.85  # two times with such a correlation of ranks are one clock, if only one has hours


@dataclass(frozen=True)
class Design:
    """`unit` has the columns that identify one, which for copied rows are all of them.

    Actions are compared within periods of `time`, and within each value of the `strata`.
    """

    unit: tuple[str, ...] = ()
    time: str = ""
    strata: tuple[str, ...] = ()
    switches: tuple[
        float, ...
    ] = ()  # the times at which all changed action; `unit` has their clock
    finds_mismatch: str = ""  # a stratum that was found, and so is against an intended split
    notes: tuple[str, ...] = field(default=(), compare=False)

    def noting(self, note: str) -> "Design":
        return replace(self, notes=(*self.notes, note))

    def with_time(self, name: str) -> "Design":
        note = f"The actions' shares moved with '{name}', so they are compared within periods."
        if self.unit:
            note += " A unit is taken to have been given its action at its first row in the log."
        return replace(self, time=name).noting(note)

    def with_unit(self, name: str) -> "Design":
        note = f"Rows repeat by '{name}', so each counts as one independent unit. See --unit."
        return replace(self, unit=(name,)).noting(note)


@dataclass
class Survey:
    """Suspects from a log's first rows. A sample of all its rows then convicts or clears them."""

    table: Table
    design: Design
    ids: Sequence[str] = ()
    times: Sequence[str] = ()
    attributes: Sequence[str] = ()
    every: int = 1
    finds_unit: bool = False
    checks_chances: bool = False
    samples: list[dict[str, pl.DataFrame]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        table: Table,
        action: str,
        taken: Iterable[str],
        unit: str | None,
        time: str | None,
        strata: Sequence[str] | None,
    ) -> "Survey":
        """What is None is looked for. `taken` columns have other roles."""
        own = table.own_name
        given = tuple(map(own, strata or ()))
        design = Design((own(unit),) if unit else (), own(time) if time else "", given)
        if None not in (unit, time, strata):
            return cls(table, design)
        taken = {own(name) for name in (*taken, action, *design.unit, design.time, *given) if name}
        names = [name for name in table.columns if name and table.columns.count(name) == 1]
        names.sort(key=lambda name: name not in taken and not suspects.names_a_unit(name))
        first, is_whole = table.head(names[:MOST_COLUMNS_SEARCHED])
        head = pl.DataFrame({name: plain_text(cells) for name, cells in first.items()})
        actions, free = head[own(action)], [x for x in head if x.name not in taken]
        clocks = [x.name for x in free if suspects.holds_times(x)]
        others = pl.DataFrame([x for x in free if x.name not in clocks])
        survey = cls(table, design, every=1 if is_whole else SAMPLED, checks_chances=True)
        if time is None:
            survey.times = clocks
        elif time and unit is None:
            survey.times = [design.time]
        survey.finds_unit = unit is None
        if unit is None and len(head):
            if counts := suspects.unit_counts(others, actions):
                survey.design = design.with_unit(suspects.chosen_unit(table.title, counts))
            elif not is_live(table) and (copied := suspects.copied_columns(head, actions)):
                note = "Some rows are exact copies of others, so each set counts as one unit."
                survey.design = replace(design, unit=copied).noting(note)
            elif not is_whole:
                ids = (x for x in others if suspects.names_a_unit(x.name))
                survey.ids = [x.name for x in ids if suspects.may_be_ids(x)]
        if strata is None:
            labels = [x.name for x in others if suspects.may_be_strata(x)]
            named = suspects.names_an_attribute, suspects.names_a_standing
            survey.attributes = [x for x in labels if is_whole or any(f(x) for f in named)]
        return survey

    @property
    def columns(self) -> dict[str, Column]:
        """Those that `watch` needs, besides the design's own."""
        named = {f"id{i}": name for i, name in enumerate(self.ids)} | self._sampled
        return {alias: Column(name, "text") for alias, name in named.items()}

    @property
    def _sampled(self) -> dict[str, str]:
        named = {f"time{i}": name for i, name in enumerate(self.times)}
        return named | {f"attribute{i}": name for i, name in enumerate(self.attributes)}

    def watch(self, batch: pl.DataFrame, action: str, units: pl.Series | None) -> None:
        """A unit is sampled with all its rows, by its hash."""
        found = {}
        for i, name in enumerate(self.ids):
            hashes = batch[f"id{i}"].drop_nulls().hash().to_numpy()
            found[name] = pl.DataFrame({"unit": hashes[hashes < 2**64 // self.every]})
        if self._sampled or (self.checks_chances and "p" in batch):
            keys = np.arange(len(batch)) if units is None else units.to_numpy()
            at = np.flatnonzero(keys & (self.every - 1) == 0)
            cells = {alias: batch[alias].gather(at) for alias in self._sampled}
            cells["action"] = batch[action].gather(at)
            cells |= {"p": batch["p"].gather(at)} if "p" in batch else {}
            # Adding nothing makes a copy, which lets the batch's text be freed.
            cells = {x: v + "" if v.dtype == pl.String else v for x, v in cells.items()}
            found[""] = pl.DataFrame(cells | ({} if units is None else {"unit": units.gather(at)}))
        self.samples.append(found)

    def verdict(self) -> "Survey":
        """With all that the sample shows. A new unit needs a new look at the rest."""
        sampled = {x: pl.concat(sample[x] for sample in self.samples)["unit"] for x in self.ids}
        if counts := {x: ids.n_unique() for x, ids in sampled.items() if suspects.repeats(ids)}:
            design = self.design.with_unit(suspects.chosen_unit(self.table.title, counts))
            return replace(self, design=design, ids=(), samples=[])
        if not self.samples or "" not in self.samples[0]:
            return Survey(self.table, self.design)
        rows = pl.concat((sample[""] for sample in self.samples), how="vertical_relaxed")
        if (every := len(rows) // ENOUGH_SAMPLED) > 1:
            keys = pl.col("unit") // self.every if "unit" in rows else pl.int_range(len(rows))
            rows = rows.filter(keys % every == 0)
        rows = rows.drop_nulls("action").with_columns(pl.col("action").rank("dense") - 1)
        if "p" in rows:  # thinned by right propensities, the actions' shares differ by nothing
            self._check_chances(rows.drop_nulls("p"))
            least = rows["p"].quantile(0.01) or 0
            chances = np.random.default_rng(UNUSUAL_SEED).random(len(rows))
            rows = rows.filter(rows["p"] * chances < least)
        read = self.table.times_or_nothing
        clocks = {name: read(rows[f"time{i}"], name) for i, name in enumerate(self.times)}
        design = self._with_switches(rows, clocks) or self._with_time(rows, clocks)
        return Survey(self.table, self._with_strata(design, rows, clocks))

    def _check_chances(self, rows: pl.DataFrame) -> None:
        units = rows["unit"].rank("dense") if "unit" in rows else np.arange(len(rows))
        actions, units = (np.asarray(x, int) for x in (rows["action"], units))
        check_direction(self.table.title, rows["p"].to_numpy(), actions, units)

    def _with_switches(self, rows: pl.DataFrame, clocks: dict[str, pl.Series]) -> Design | None:
        for name, clock in clocks.items() if self.finds_unit else ():
            if found := turns_of(rows, clock):
                note = f"The actions took turns by '{name}', so each turn counts as one unit."
                return Design((name,), "", self.design.strata, found).noting(note)
        return None

    def _with_time(self, rows: pl.DataFrame, clocks: dict[str, pl.Series]) -> Design:
        design = self.design
        if design.time:
            return design
        moving = [name for name, clock in clocks.items() if split_moved(*_by_unit(rows, clock))]
        for name in filter(suspects.names_a_later_time, moving):
            found = f"The actions' shares move with '{name}'"
            design = design.noting(f"{found}. If that is when they were given, give it as --time.")
        clocks = _earlier(clocks)
        if not (moving := [name for name in moving if name in clocks]):
            return design
        finest = max(moving, key=lambda name: clocks[name].n_unique())
        # A time that the action itself moved, such as a last visit, would hide its effect.
        ranks = pl.DataFrame(clocks).drop_nulls().select(pl.all().rank()).to_numpy()
        if len(clocks) > 1 and np.corrcoef(ranks.T).min() < SAME_ORDER:
            raise InputError(
                f"{self.table.title}: the actions' shares move with {finest}. Say with --time "
                f"which of {', '.join(clocks)} is when the action was given, or give --time ''."
            )
        return self.design.with_time(finest)

    def _with_strata(
        self, design: Design, rows: pl.DataFrame, clocks: dict[str, pl.Series]
    ) -> Design:
        for i, name in enumerate(self.attributes):
            values = as_text(rows[f"attribute{i}"]).fill_null("").rank("dense") - 1
            found = f"The actions' shares differ by '{name}'"
            if design.unit == (name,) or design.switches:
                continue
            if suspects.names_an_attribute(name):
                design = self._with_attribute(design, rows, values.alias(name), _earlier(clocks))
            elif not shares_differ(*_by_unit(rows, values)):
                continue
            elif suspects.names_a_standing(name):
                raise InputError(
                    f"{self.table.title}: {found[0].lower()}{found[1:]}. If that came before the "
                    f"action, give --strata {name}. If the action may have changed it, --strata ''."
                )
            else:
                design = design.noting(
                    f"{found}. If it came before the action, give it as --strata."
                )
        return design

    def _with_attribute(
        self, design: Design, rows: pl.DataFrame, values: pl.Series, clocks: dict[str, pl.Series]
    ) -> Design:
        """Its values may also have been ramped up at different times."""
        clock = design.time if design.time in clocks else next(iter(clocks), "")
        has_own_ramp = clock and any(
            split_moved(*_by_unit(rows.filter(own := values == value), clocks[clock].filter(own)))
            for value in values.value_counts(sort=True)[values.name].head(LARGEST_STRATA)
        )
        if has_own_ramp and not design.time:
            design = design.with_time(clock)
        if not has_own_ramp and not shares_differ(*_by_unit(rows, values)):
            return design
        note = f"The actions are compared within each '{values.name}', since their shares differ."
        mismatch = design.finds_mismatch or values.name * (not design.time)
        return replace(
            design, strata=(*design.strata, values.name), finds_mismatch=mismatch
        ).noting(note)


def turns_of(rows: pl.DataFrame, clock: pl.Series) -> tuple[float, ...]:
    """The times at which all changed `action`. One `unit`'s burst of rows is no turn."""
    found = switches(*_by_unit(rows.select("action"), clock))
    return found if found and ("unit" not in rows or switches(*_by_unit(rows, clock))) else ()


def _earlier(clocks: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Those that run, and may say when the action was given."""
    running = (name for name, clock in clocks.items() if clock.n_unique() > 1)
    return {name: clocks[name] for name in running if not suspects.names_a_later_time(name)}


def _by_unit(rows: pl.DataFrame, values: pl.Series) -> tuple[Array, Ints]:
    """Each unit's least value under each of its actions, and those actions."""
    rows = rows.with_columns(value=values)
    if "unit" in rows:
        rows = rows.group_by("unit", "action").agg(pl.col("value").min())
    rows = rows.drop_nulls("value")
    return rows["value"].to_numpy(), rows["action"].to_numpy()
