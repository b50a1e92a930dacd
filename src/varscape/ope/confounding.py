"""How far a grouping of the rows that the models do not see could bias an action's value."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import means_by
from varscape.data.dataset import Dataset

IMBALANCE_LEVEL = 1e-3
MOST_BIAS = 0.4  # in standard errors of the value, at which its interval still covers 93%
STRETCHES, CHECKED_ACTIONS = 10, 10
BARE_TRIES = 20  # that were due in a stratum that has none
FEWEST_EXPECTED = 5  # tries of an action, for which a stratum counts
MANY_STRATA = 100  # among so many, small ones count too

Estimated = Callable[[Ints], Floats]  # the chances in some rows, as rows × actions


class Tries(NamedTuple):
    """Of one action."""

    is_taken: Bools
    surplus: Floats  # in each row, over what its chance there would give, as a share of that


def confounder(
    data: Dataset,
    rows: Ints,
    groupings: Iterable[tuple[str, Ints]],
    estimated: Estimated,
    errors: Floats,
) -> str | None:
    """The first grouping that does too much harm or, if only all together do, the worst.

    The bias is the covariance of an action's surplus with the `errors` of a model of its rewards.
    """
    if not (groupings := list(groupings)):
        return None
    units = np.unique(data.unit_numbers[rows], return_inverse=True)[1]
    errors = errors[rows]
    for tries in (all_tries := list(_tries(data, estimated, rows))):
        total, biases = np.zeros(len(rows)), {}
        for name, strata in groupings:
            due = np.bincount(strata) * tries.is_taken.mean()
            is_counted = (due > FEWEST_EXPECTED) | (len(due) >= MANY_STRATA)
            if (
                unevenness(strata, units, tries.surplus, is_counted) * len(all_tries)
                > IMBALANCE_LEVEL
            ):
                continue
            if not (np.bincount(strata, tries.is_taken) + (due < BARE_TRIES)).all():
                return name  # it was never tried there, so no reward can show a bias
            surplus = (is_counted * means_by(strata, tries.surplus))[strata]
            biases[name] = _bias(surplus, errors * tries.is_taken, units)
            if biases[name] > MOST_BIAS:
                return name
            total += surplus
        if _bias(total, errors * tries.is_taken, units) > MOST_BIAS:
            return max(biases, key=biases.__getitem__)
    return None


def _bias(surplus: Floats, errors: Floats, units: Ints) -> float:
    """Its estimate, plus that estimate's error, in standard errors of the value."""
    pulls = np.bincount(units, surplus * errors)
    spread = np.linalg.norm(np.bincount(units, errors)) + 1e-300
    return float((abs(pulls.sum()) + np.linalg.norm(pulls)) / spread)


def _tries(data: Dataset, estimated: Estimated, rows: Ints) -> Iterator[Tries]:
    """Of the commonest actions."""
    actions, given = data.actions[rows], data.propensities
    chances = estimated(rows) if given is None else given[rows]
    counts = np.bincount(actions)
    for action in np.argsort(-counts)[: min(CHECKED_ACTIONS, np.count_nonzero(counts))]:
        is_taken = actions == action
        if given is None:
            surplus = (is_taken - chances[:, action]) / is_taken.mean()
        else:
            is_open = data.allowed.at(rows)[:, action] if data.allowed else np.ones(len(rows))
            surplus = is_taken / chances - is_open * (is_taken / chances).sum() / is_open.sum()
        yield Tries(is_taken, surplus - surplus.mean())  # chances may be off in all strata alike


def stretches_of(values: pl.Series, count: int = STRETCHES) -> Ints:
    return codes_of((values.rank("min").cast(pl.Int64) - 1) * count // len(values))


def codes_of(cells: pl.Series) -> Ints:
    return np.asarray(cells.rank("dense") - 1, int)


def unevenness(strata: Ints, units: Ints, values: Floats, is_counted: Bools) -> float:
    """The chance that the strata's sums of these values are so far from 0, unit by unit."""
    cells, which = np.unique(units * len(is_counted) + strata, return_inverse=True)
    own = np.bincount(cells % len(is_counted), np.bincount(which, values) ** 2)
    variances = np.maximum(own, np.bincount(strata) * values.var()) + 1e-300
    statistic = (np.bincount(strata, values) ** 2 / variances) @ is_counted
    return float(special.chdtrc(max(is_counted.sum() - 1, 1), statistic))
