"""Checks of how actions were assigned: their shares, over time and against what was intended."""

import numpy as np
from scipy import special

from varscape.core.arrays import Floats, Ints

MISMATCH_LEVEL = 0.001  # the usual one for sample ratios, since an alarm halts an experiment
MOVED_LEVEL = 0.005  # of each test; a smaller move biases less than chance does
TESTED_PERIODS = 10
LEAST_EXPECTED = 5  # rows in a period; rarer actions are pooled, for the chi-square to hold
WEIGHT_ERRORS = 4  # by which weights may miss their total by chance
WEIGHT_TOLERANCE = 0.05  # of the rows, for propensities that were rounded or simulated


def mismatch(counts: Ints, shares: Floats) -> float:
    """The p-value of Pearson's test that the counts follow the shares."""
    expected = counts.sum() * shares / shares.sum()
    return float(
        special.chdtrc(max(len(counts) - 1, 1), ((counts - expected) ** 2 / expected).sum())
    )


def split_moved(times: Floats, actions: Ints) -> bool:
    """Whether the actions' shares differ between periods, or their mean times do."""
    counts = np.bincount(actions)
    pooled = np.where(counts < LEAST_EXPECTED * TESTED_PERIODS, -1, np.arange(len(counts)))
    actions = np.unique(pooled, return_inverse=True)[1][actions]
    _, moments, ties = np.unique(times, return_inverse=True, return_counts=True)
    if len(ties) < 2 or not actions.any():
        return False
    ranks = ((ties.cumsum() - ties / 2) / len(times))[moments]
    periods = np.unique((ranks * TESTED_PERIODS).astype(int), return_inverse=True)[1]
    counts, width = np.bincount(actions), periods.max() + 1
    table = np.bincount(actions * width + periods, minlength=len(counts) * width).reshape(-1, width)
    expected = np.outer(counts, table.sum(axis=0)) / len(times)
    pearson = ((table - expected) ** 2 / expected).sum()
    trend = (np.bincount(actions, ranks - ranks.mean()) ** 2 / counts).sum() / ranks.var()
    freedom = (len(counts) - 1) * np.array([max(width - 1, 1), 1])
    return bool(special.chdtrc(freedom, [pearson, trend]).min() < MOVED_LEVEL)


def weight_gaps(weights: Floats, rows: Floats, effective_n: Floats) -> Floats:
    """By what share of the rows the weights exceed them, or fall short, beyond any doubt.

    Right propensities make an action's weights add up to the rows in which it had a chance.
    """
    doubt = WEIGHT_ERRORS * np.maximum(weights, rows) / np.sqrt(effective_n)
    is_clear = abs(weights - rows) > np.maximum(doubt, WEIGHT_TOLERANCE * rows)
    return np.where(is_clear, weights / rows - 1, 0)
