"""Which rows of a one-step log are of one person, or are copies, and so are not independent."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from varscape.core.arrays import Floats, Ints
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.data.design import Survey
from varscape.tables.census import Column
from varscape.tables.conversion import plain_text
from varscape.tables.table import Table

MOSTLY_DISTINCT = 0.7
MOST_ROWS_A_CASE, FEWEST_CASES = 200, 50  # beyond these, observations are those of a kind of case


def read_units(
    table: Table, action: str, taken: Sequence[str], unit: str | None
) -> tuple[str, Ints | None]:
    """The column of units, named or found as `map` finds it, and each row's number for its own."""
    survey = Survey.of(table, action, taken, unit, "", ())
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
    columns = pl.DataFrame({f"o{i}": x for i, x in enumerate(observations.T)} | {"": rewards})
    if observations.size:
        cases = columns.drop("").hash_rows()
        if not suspects.repeats(cases):
            return None
        count = cases.n_unique()
        is_measured = any(x.n_unique() > count / 2 and (x % 1 > 0).any() for x in columns.drop(""))
        # A few may be alike by chance, but those would not share their actions.
        are_one = count < MOSTLY_DISTINCT * len(cases) or suspects.are_copies(
            cases, pl.Series(actions)
        )
        if is_measured and are_one and count > max(len(cases) / MOST_ROWS_A_CASE, FEWEST_CASES):
            return cases.to_numpy()
    rows = columns.hash_rows()
    return rows.to_numpy() if suspects.are_copies(rows, pl.Series(actions)) else None
