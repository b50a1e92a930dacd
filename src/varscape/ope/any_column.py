"""Without propensities, any unused column may have decided who got an action, and so may time."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.ope.confounding import Estimated, codes_of, confounder, stretches_of
from varscape.ope.left_out import unused_columns
from varscape.tables.table import Table

MOST_SETTLED = 0.9  # of the rows
FEWEST_SWITCHES = 100  # of action, from row to row; with fewer, the log was grouped by action
OR_ESTIMATE = "or give --propensity '' to have the chances estimated from the observations alone"


def check_any_column(data: Dataset, rows: Ints, estimated: Estimated, errors: Floats) -> None:
    columns = unused_columns(data)
    if name := next(filter(suspects.names_a_propensity, columns), None):
        raise InputError(
            f"{data.title}: '{name}' may hold the propensities. Give --propensity {name}, "
            f"{OR_ESTIMATE}."
        )
    own = rows[data.source_rows[rows] < min(map(len, columns.values()), default=0)]
    if name := confounder(data, own, _groupings(data, columns, own), estimated, errors):
        raise InputError(
            f"{data.title}: the actions' shares differ by '{name}', which could pass for an "
            f"effect of theirs. Give it among the observations (--obs), {OR_ESTIMATE} if "
            f"'{name}' follows from the action."
        )
    if confounder(data, rows, _order(data, rows), estimated, errors):
        raise InputError(
            f"{data.title}: the actions' shares change along the rows, as in a ramp-up, which "
            "could pass for an effect of theirs. Give each row's time or number among the "
            f"observations (--obs), {OR_ESTIMATE} if the rows were sorted by an outcome."
        )


def _groupings(
    data: Dataset, columns: dict[str, pl.Series], rows: Ints
) -> Iterator[tuple[str, Ints]]:
    for name, cells in columns.items() if len(rows) else ():
        if suspects.holds_an_outcome(cells) or suspects.holds_times(cells):
            continue
        cells = cells.gather(data.source_rows[rows])
        numbers = cast(Table, data.table).times_or_nothing(cells, name).fill_null(0)
        for strata in codes_of(cells.fill_null("")), stretches_of(numbers):  # numbers may be codes
            if not _settles(strata, data.actions[rows]):
                yield name, strata


def _settles(strata: Ints, actions: Ints) -> bool:
    """Such a column only describes the action, as an e-mail's subject does."""
    shares = np.bincount(strata, actions == np.bincount(actions).argmax()) / np.bincount(strata)
    return bool(np.isin(shares, (0, 1))[strata].mean() > MOST_SETTLED)


def _order(data: Dataset, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Most logs are in the order of time, even if no column tells it."""
    ordered = rows[np.argsort(data.source_rows[rows])]
    steps = np.diff(data.gross_rewards[ordered])
    is_by_reward = (steps >= 0).all() or (steps <= 0).all()
    if not is_by_reward and np.count_nonzero(np.diff(data.actions[ordered])) >= FEWEST_SWITCHES:
        yield "order", stretches_of(pl.Series(data.source_rows[rows]))
