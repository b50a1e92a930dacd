"""Unused columns that matter whatever their names: those that decided who got an action."""

from collections.abc import Callable
from typing import cast

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.ope.left_out import (
    FEWEST_EXPECTED,
    IMBALANCE_LEVEL,
    codes_of,
    stretches_of,
    unevenness,
    unused_columns,
)
from varscape.tables.table import Table

MOST_SETTLED, LEAST_EXPLAINED = 0.1, 0.03  # of the rows; and of who got the usual action
OR_ESTIMATE = "or give --propensity '' to have the chances estimated from the observations alone"


def check_any_column(
    data: Dataset, rows: Ints, estimated: Callable[[Ints], Floats], errors: Floats
) -> None:
    """Whatever its name, if it says much about who got an action. Outcomes seldom do."""
    for name, cells in unused_columns(data).items():
        if suspects.names_a_propensity(name):
            raise InputError(
                f"{data.title}: '{name}' may hold the propensities. Give --propensity {name}, "
                f"{OR_ESTIMATE}."
            )
        if suspects.names_an_outcome(name) or suspects.holds_times(cells):
            continue
        if not len(own := rows[data.source_rows[rows] < len(cells)]):
            return
        cells = cells.gather(data.source_rows[own])
        numbers = cast(Table, data.table).times_or_nothing(cells, name).fill_null(0)
        readings = codes_of(cells.fill_null("")), stretches_of(numbers)  # numbers may be codes
        seen = data.actions[own], estimated(own), errors[own]
        if any(_decides(strata, *seen) for strata in readings):
            raise InputError(
                f"{data.title}: the actions' shares and the rewards differ by '{name}', which "
                f"could pass for an effect of theirs. Give it among the observations (--obs), "
                f"{OR_ESTIMATE} if '{name}' follows from the action."
            )


def _decides(strata: Ints, actions: Ints, chances: Floats, errors: Floats) -> bool:
    """A column that settles the action only describes it, as an e-mail's subject does."""
    usual, sizes = np.bincount(actions).argmax(), np.bincount(strata)
    is_taken, is_counted = actions == usual, sizes >= FEWEST_EXPECTED
    surplus, shares = is_taken - chances[:, usual], np.bincount(strata, is_taken) / sizes
    if (sizes * shares * (1 - shares) == 0) @ sizes > MOST_SETTLED * len(strata):
        return False
    explained = np.bincount(strata, surplus - surplus.mean()) ** 2 @ (1 / sizes) / surplus.var()
    if explained - len(sizes) < LEAST_EXPLAINED * len(strata):
        return False
    rows = np.arange(len(strata))
    return all(unevenness(strata, rows, x, is_counted) < IMBALANCE_LEVEL for x in (surplus, errors))
