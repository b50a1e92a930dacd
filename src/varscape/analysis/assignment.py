"""Checks of how actions were assigned: their shares, over time and against what was intended."""

import numpy as np
from scipy import special

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError

MISMATCH_LEVEL = 0.001  # the usual one for sample ratios, since an alarm halts an experiment
MOVED_LEVEL = 0.005  # of each test; a smaller move biases less than chance does
TESTED_PERIODS = 10
LEAST_EXPECTED = 5  # rows in a period; rarer actions are pooled, for the chi-square to hold
LEAST_TURNS, RARE_CHANGES = 3, 0.2  # for each action; and of the changes that chance would make
WEIGHT_ERRORS = 4  # by which weights may miss their total by chance
LEAST_SPREAD = 0.02  # of two actions' chances, for their shares to have to follow them
WEIGHT_TOLERANCE = 0.05  # of the rows, for propensities that were rounded or simulated


def mismatch(counts: Ints, shares: Floats) -> float:
    """The p-value of Pearson's test that the counts follow the shares."""
    expected = counts.sum() * shares / shares.sum()
    return float(
        special.chdtrc(max(len(counts) - 1, 1), ((counts - expected) ** 2 / expected).sum())
    )


def split_moved(times: Floats, actions: Ints) -> bool:
    """Whether the actions' shares differ between periods, or their mean times do."""
    if not len(times):
        return False
    actions = _pooled(actions, LEAST_EXPECTED * TESTED_PERIODS)
    _, moments, ties = np.unique(times, return_inverse=True, return_counts=True)
    if len(ties) < 2 or not actions.any():
        return False
    ranks = ((ties.cumsum() - ties / 2) / len(times))[moments]
    counts = np.bincount(actions)
    trend = (np.bincount(actions, ranks - ranks.mean()) ** 2 / counts).sum() / ranks.var()
    steps = _independence(_counts(_pooled((ranks * TESTED_PERIODS).astype(int), 0), actions))
    return bool(min(steps, special.chdtrc(len(counts) - 1, trend)) < MOVED_LEVEL)


def switches(times: Floats, actions: Ints) -> tuple[float, ...]:
    """The times at which everyone changed to another action, if the actions took turns."""
    order = np.lexsort((actions, times))
    times, changes = times[order], np.flatnonzero(np.diff(actions[order])) + 1
    counts = np.bincount(actions)
    by_chance = len(times) - counts @ counts / max(len(times), 1)
    is_blocked = (
        LEAST_TURNS * np.count_nonzero(counts) <= len(changes) + 1 < RARE_CHANGES * by_chance
    )
    if not is_blocked or (times[changes] == times[changes - 1]).mean() > RARE_CHANGES:
        return ()
    return tuple(times[changes].tolist())


def shares_differ(values: Ints, actions: Ints) -> bool:
    """Between the values of a column, unless it merely describes the actions, as their channel."""
    if not len(values):
        return False
    pooled = (_pooled(x, LEAST_EXPECTED * TESTED_PERIODS // 2) for x in (values, actions))
    if _independence(_counts(*pooled)) >= MOVED_LEVEL:
        return False
    return len(np.unique(linked(_counts(_pooled(values, 0), _pooled(actions, 0))))) == 1


def linked(table: Floats | Ints) -> Ints:
    """Numbers the columns alike that meet in some row, directly or through others."""
    from scipy.sparse.csgraph import connected_components

    meets = (table > 0).astype(float)
    return np.asarray(connected_components(meets.T @ meets > 0, directed=False)[1])


def _pooled(codes: Ints, least: int) -> Ints:
    """Numbered without gaps, with those that are rarer than `least` as one."""
    counts = np.bincount(codes)
    kept = np.where(counts < max(least, 1), -1, np.arange(len(counts)))
    return np.asarray(np.searchsorted(np.unique(kept[counts > 0]), kept)[codes])


def _counts(rows: Ints, columns: Ints) -> Ints:
    shape = rows.max() + 1, columns.max() + 1
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def _independence(table: Ints) -> float:
    """The p-value of Pearson's test."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = max((table.shape[0] - 1) * (table.shape[1] - 1), 1)
    return float(special.chdtrc(freedom, ((table - expected) ** 2 / expected).sum()))


def weight_gaps(weights: Floats, rows: Floats, effective_n: Floats) -> Floats:
    """By what share of the rows the weights exceed them, or fall short, beyond any doubt.

    Right propensities make an action's weights add up to the rows in which it had a chance.
    """
    doubt = WEIGHT_ERRORS * np.maximum(weights, rows) / np.sqrt(effective_n)
    is_clear = abs(weights - rows) > np.maximum(doubt, WEIGHT_TOLERANCE * rows)
    return np.where(is_clear, weights / rows - 1, 0)


def check_direction(title: str, propensities: Floats, actions: Ints, units: Ints) -> None:
    """Of two actions, each must be more frequent where it is likelier, by at least half as much."""
    if actions.max(initial=0) != 1:
        return
    chances = np.where(actions, propensities, 1 - propensities)
    centred = chances - chances.mean()
    pulls = np.bincount(units, centred * (actions - chances))
    shortfall = np.maximum(centred @ centred / 2, WEIGHT_ERRORS * np.linalg.norm(pulls))
    if chances.std() > LEAST_SPREAD and -pulls.sum() > shortfall:
        raise InputError(
            f"{title}: the propensities cannot be right, since the actions' shares do not follow "
            "them. Each must be the probability of the action in its own row, so a score for one "
            "action needs 1 − p in the other's rows. Mend them, or give --propensity ''."
        )
