"""Whether a column that is not among the observations swayed both the actions and the rewards."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.data.design import MOST_COLUMNS_SEARCHED
from varscape.ope.calendar import periods_of
from varscape.ope.confounding import Estimated, codes_of, confounder, stretches_of
from varscape.tables.census import Column
from varscape.tables.conversion import plain_text
from varscape.tables.table import Table

MOST_ZEROS, FEW_AMOUNTS = 4, 200  # trees can single out each of so few
TOGETHER, MOST_PAIRS, COMPARED_ROWS = 0.9, 10, 2_000  # the first is a rank correlation


def check_left_out(data: Dataset, rows: Ints, estimated: Estimated, errors: Floats) -> None:
    """Of the columns that surely came before the action."""
    groupings = [*_strata(data, suspected(data), rows), *_comparisons(data, rows)]
    if name := confounder(data, rows, groupings, estimated, errors):
        raise InputError(
            f"{data.title}: the actions' shares differ by {name}, which could pass for an "
            "effect of theirs. Give it among the observations (--obs, or a bandit's features) "
            "or, if it follows from the action, take it out of the log."
        )


def _strata(data: Dataset, columns: dict[str, bool], rows: Ints) -> Iterator[tuple[str, Ints]]:
    table = cast(Table, data.table)
    for name, is_time in columns.items():
        cells = table.read({"x": Column(name, "text")})["x"].gather(data.source_rows[rows])
        if not is_time:
            codes = codes_of(plain_text(cells).fill_null(""))
            pairs = np.unique(codes * len(data.costs) + data.actions[rows])
            # A rule that was always followed is only a copy of the action.
            if len(pairs) > codes.max() + 1 or suspects.names_an_attribute(name):
                yield f"'{name}'", codes
            continue
        times = table.times_or_nothing(cells, name).fill_null(0)
        yield f"'{name}'", stretches_of(times)
        for cycle, periods in periods_of(times.to_numpy()).items():
            yield f"the {cycle} of '{name}'", codes_of(pl.Series(periods))


def _comparisons(data: Dataset, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """What models miss: round amounts, and the thin gap between a price and a rival's."""
    numbers = [i for i, x in enumerate(data.features) if not x.categories][:MOST_COLUMNS_SEARCHED]
    is_estimated = data.propensities is None and not data.about.get("is_live")
    if not (numbers and is_estimated and data.is_one_step):
        return
    table = np.nan_to_num(data.observations[np.ix_(rows, numbers)])
    for i, amounts in zip(numbers, table.T, strict=True):
        if len(np.unique(amounts)) <= FEW_AMOUNTS:
            continue
        zeros = (amounts % 10 ** np.arange(MOST_ZEROS)[:, None] == 0).sum(axis=0) * (amounts != 0)
        if np.ptp(zeros):
            yield f"how round '{data.features[i].name}' is", codes_of(pl.Series(zeros))
    sample = slice(None, None, len(rows) // COMPARED_ROWS + 1)
    ranks = _ranks(table[sample])
    for i, j in np.argwhere(np.triu(ranks.T @ ranks, 1) > TOGETHER)[:MOST_PAIRS]:
        first, second = table[:, i], table[:, j]
        names = " and ".join(f"'{data.features[numbers[x]].name}'" for x in (i, j))
        ways = {"ratio": first / np.where(second, second, 1), "difference": first - second}
        if data.features[numbers[i]].spelling.kind == "time":
            del ways["ratio"]
        for way, values in ways.items():
            if abs(ranks.T @ _ranks(values[sample, None])).max() < TOGETHER:  # or it is a column
                yield f"the {way} of {names}", stretches_of(pl.Series(values))


def _ranks(table: Floats) -> Floats:
    """Centred, and of length 1 in each column."""
    ranks = pl.DataFrame(table, orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    return np.asarray(ranks / (np.linalg.norm(ranks, axis=0) + 1e-12))


def suspected(data: Dataset) -> dict[str, bool]:
    """The unused columns that may have come before the action, and whether each is a time."""
    found = {}
    for name, cells in unused_columns(data).items():
        if suspects.names_a_weight(name) and cells.n_unique() > 1:
            raise InputError(
                f"{data.title}: '{name}' suggests that some rows stand for several, but "
                "each counts once here. Give the whole log, or else rename the column."
            )
        is_judged = name in map(
            cast(Table, data.table).own_name, data.about.get("rule_columns", ())
        )
        if suspects.holds_times(cells) and not suspects.names_a_later_time(name):
            found[name] = True
        elif is_judged or (_may_have_swayed(name, data) and suspects.may_be_strata(cells)):
            found[name] = False
    return found


def unused_columns(data: Dataset) -> dict[str, pl.Series]:
    """The first cells of the columns that have no role."""
    if not (table := data.table) or data.about.get("is_live"):
        return {}
    roles = data.about["columns"]
    named = (x for names in roles.values() for x in (names if isinstance(names, list) else [names]))
    taken = {table.own_name(x) for x in named if isinstance(x, str) and x and table.has(x)}
    free = [x for x in table.columns if x and x not in taken and table.columns.count(x) == 1]
    cells = table.head(free[:MOST_COLUMNS_SEARCHED])[0] if free else {}
    return {name: plain_text(x).alias(name) for name, x in cells.items()}


def _may_have_swayed(name: str, data: Dataset) -> bool:
    if suspects.names_a_standing(name):  # which actions may change, so propensities settle it
        return data.propensities is None
    return suspects.names_an_attribute(name) or suspects.names_a_recommendation(name)
