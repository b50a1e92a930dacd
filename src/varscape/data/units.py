"""Which rows of a one-step log are of one person, or are copies, and so are not independent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from varscape.core.arrays import Floats, Ints
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.data.design import Survey, turns_of
from varscape.tables.census import Column
from varscape.tables.conversion import plain_text
from varscape.tables.table import Table

MOSTLY_DISTINCT = 0.7
MOST_COLUMNS, SEARCHED_ROWS = 30, 200_000
MOST_ROWS_A_CASE, FEWEST_CASES = 200, 50  # beyond these, observations are those of a kind of case


def read_units(
    table: Table, action: str, taken: Sequence[str], unit: str | None
) -> tuple[str, Ints | None]:
    """The column of units, named or found as `map` finds it, and each row's number for its own."""
    survey = Survey.of(table, action, taken, unit, None, ())
    name, units = _named_units(table, survey, unit)
    return (unit is None and _turns(table, action, survey.times, units)) or (name, units)


def _named_units(table: Table, survey: Survey, unit: str | None) -> tuple[str, Ints | None]:
    names = list(survey.design.unit if len(survey.design.unit) == 1 else survey.ids)
    if not names:
        return "", None
    frame = table.read({name: Column(name, "text") for name in names})
    cells = {name: plain_text(frame[name]).replace("", None) for name in names}
    counts = {x: ids.n_unique() for x, ids in cells.items() if unit or suspects.repeats(ids)}
    if not counts:
        return "", None
    name = suspects.chosen_unit(table.title, counts)
    codes = cells[name].rank("dense").cast(pl.Int64).to_numpy()
    return name, np.where(np.isnan(codes), -1 - np.arange(len(codes)), codes).astype(int)


def _turns(
    table: Table, action: str, clocks: Sequence[str], units: Ints | None
) -> tuple[str, Ints] | None:
    """Where everyone had the same action for a while, as in a test that is randomised by day."""
    for name in clocks:
        frame = table.read({"t": Column(name, "text"), "a": Column(action, "text")})
        times = table.times_or_nothing(frame["t"], name).fill_null(strategy="forward").fill_null(0)
        actions = frame["a"].fill_null("").rank("dense").to_numpy().astype(int)
        rows = pl.DataFrame({"action": actions} | ({} if units is None else {"unit": units}))
        if changes := turns_of(rows, times):
            return name, np.searchsorted(changes, times.to_numpy(), "right")
    return None


def with_repeated_cases(data: Dataset) -> Dataset:
    if not (data.has_one_choice and data.units is None):
        return data
    if (units := _repeated_cases(data.observations, data.actions, data.rewards)) is not None:
        data.notes.append(
            "Some cases occur in several rows, so each counts as one unit. See --unit."
        )
    return replace(data, units=units)


def _repeated_cases(observations: Floats, actions: Ints, rewards: Floats) -> Ints | None:
    """Units that show in the numbers alone: the same measurements again, or whole rows copied."""
    columns = [pl.Series(f"o{i}", x) for i, x in enumerate(observations.T)]
    taken, count = pl.Series(actions), len(actions)
    fewest = max(count / MOST_ROWS_A_CASE, FEWEST_CASES)
    measured = [x for x in columns[:MOST_COLUMNS] if (x.head(1_000) % 1 > 0).any()]
    distinct = [x.n_unique() for x in measured]
    if max(distinct, default=0) > fewest:
        cases = pl.DataFrame(columns).hash_rows()
        # A few may be alike by chance, but those would not share their actions.
        if cases.n_unique() < min(MOSTLY_DISTINCT * count, 2 * max(distinct)):
            return cases.to_numpy()
        repeating = (x for x, n in zip(measured, distinct, strict=True) if fewest < n < count)
        for cells in (*(x.hash() for x in repeating), cases):  # the larger units first
            if suspects.keeps_action(cells[:SEARCHED_ROWS], taken[:SEARCHED_ROWS]):
                return cells.to_numpy()
    rows = pl.DataFrame([*columns, pl.Series("reward", rewards)]).hash_rows()
    return rows.to_numpy() if suspects.are_copies(rows, taken) else None
