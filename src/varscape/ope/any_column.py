"""Any unused column may have decided who got an action, and so may time."""

from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import polars as pl

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.core.groups import centred_by, means_by
from varscape.data.dataset import Dataset
from varscape.data.suspects import names_a_propensity, names_an_outcome
from varscape.ope.confounding import (
    IMBALANCE_LEVEL,
    Estimated,
    codes_of,
    confounder,
    stretches_of,
    unevenness,
)
from varscape.ope.left_out import unused_columns
from varscape.tables.table import Table

ROWS_A_STRETCH = 30
MOST_SETTLED = 0.9  # of the rows
FEWEST_SWITCHES = 100  # of action, from row to row; with fewer, the log was grouped by action
MOST_SWITCHES = 0.5  # of those that chance would give, where actions take turns
OR_ESTIMATE = "or give --propensity '' to have the chances estimated from the observations alone"


def check_any_column(
    data: Dataset, rows: Ints, estimated: Estimated, errors: Floats
) -> tuple[str, ...]:
    """Propensities or a name may vouch that a column is an outcome. It then gets a note."""
    if data.about.get("columns", {}).get("propensity") == "" or data.about.get("is_live"):
        return ()
    columns = unused_columns(data)
    own = rows[data.source_rows[rows] < min(map(len, columns.values()), default=0)]

    def among(names: Iterable[str]) -> str | None:
        groupings = (y for x in names for y in _groupings(data, columns[x], own))
        return confounder(data, own, groupings, estimated, errors)

    if data.propensities is None:
        if name := next(filter(names_a_propensity, columns), None):
            raise InputError(
                f"{data.title}: '{name}' may hold the propensities. Give --propensity {name}, "
                f"{OR_ESTIMATE}."
            )
        if name := among(x for x in columns if not names_an_outcome(x)):
            raise InputError(
                f"{data.title}: the actions' shares differ by '{name}', which could pass for an "
                f"effect of theirs. Give it among the observations (--obs), {OR_ESTIMATE} if "
                f"'{name}' follows from the action."
            )
    if data.is_one_step and confounder(data, rows, _order(data, rows), estimated, errors):
        raise InputError(
            f"{data.title}: the actions' shares change along the rows, as in a ramp-up, which "
            "could pass for an effect of theirs. Give each row's time or number among the "
            f"observations (--obs), {OR_ESTIMATE} if the rows were sorted by an outcome."
        )
    if data.is_one_step and _turns_differ(data, errors):
        raise InputError(
            f"{data.title}: the actions take turns along the rows, and the turns' rewards differ, "
            "which could pass for an effect of theirs. Give --unit a column that names each row's "
            f"turn or user, {OR_ESTIMATE} if the rows were merely sorted so."
        )
    if not (
        name := among(x for x in columns if data.propensities is not None or names_an_outcome(x))
    ):
        return ()
    return (
        f"'{name}' differs between the actions, and is taken to be an outcome. If it was known "
        "before them, this result is biased: give it among the observations, with no propensities.",
    )


def _groupings(data: Dataset, cells: pl.Series, rows: Ints) -> Iterator[tuple[str, Ints]]:
    if not len(rows):
        return
    cells = cells.gather(data.source_rows[rows])
    numbers = cast(Table, data.table).times_or_nothing(cells, cells.name).fill_null(0)
    texts = cells.fill_null("")  # numbers may be codes, and codes that sort together may be alike
    neighbours = stretches_of(texts, len(rows) // ROWS_A_STRETCH + 1)
    for strata in codes_of(texts), stretches_of(numbers), neighbours:
        if not _settles(strata, data.actions[rows]):
            yield cells.name, strata


def _settles(strata: Ints, actions: Ints) -> bool:
    """Such a column only describes the action, as an e-mail's subject does."""
    shares = means_by(strata, actions == np.bincount(actions).argmax())
    return bool(np.isin(shares, (0, 1))[strata].mean() > MOST_SETTLED)


def _order(data: Dataset, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Most logs are in the order of time, even if no column tells it."""
    if (chances := data.propensities) is not None and not np.allclose(
        centred_by(data.actions, chances), 0
    ):
        return  # they may have followed the ramp
    ordered = rows[np.argsort(data.source_rows[rows])]
    switches = np.count_nonzero(np.diff(data.actions[ordered]))
    if switches >= FEWEST_SWITCHES and not _is_by_reward(data, ordered):
        yield "order", stretches_of(pl.Series(data.source_rows[rows]))


def _turns_differ(data: Dataset, errors: Floats) -> bool:
    """As in a switchback with no date, whose rows count for fewer than they seem."""
    order = np.argsort(data.source_rows)
    actions, shares = data.actions[order], np.bincount(data.actions) / len(data)
    turns = np.cumsum(np.diff(actions, prepend=actions[0]) != 0)
    if turns[-1] > MOST_SWITCHES * len(data) * (1 - shares @ shares) or _is_by_reward(data, order):
        return False
    units, is_counted = data.unit_numbers[order], np.ones(turns[-1] + 1, bool)
    chance = unevenness(turns, units, centred_by(actions, errors[order]), is_counted)
    return chance < IMBALANCE_LEVEL


def _is_by_reward(data: Dataset, ordered: Ints) -> bool:
    steps = np.diff(data.gross_rewards[ordered])
    return bool((steps >= 0).all() or (steps <= 0).all())
