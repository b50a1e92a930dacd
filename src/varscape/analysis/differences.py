"""Intervals for the difference of two means, at one look or at any number.

On well-behaved rows this is Welch's interval. But a skewed reward's variance grows with its mean,
and a small group that missed the tail understates both. So, as in a score interval, the variance
is taken where the limit lies: the two means are tilted apart until they are t errors away.
"""

import numpy as np
from scipy import special

from varscape.analysis.estimate import TINY
from varscape.analysis.means import Means
from varscape.core.arrays import Floats, Ints

TUNED_ROWS = 200  # keeps limits under twice the planned ones from a thousand rows to a million
CANCELLED = 0.5  # of an unseen tail, by the other group's; each is only a rough guess
BISECTIONS, MOST_GROWTH = 36, 1e12


def any_time_tail(level: float, n: Floats) -> Floats:
    """The normal tail whose limits make a confidence sequence (Waudby-Smith and others 2024)."""
    information = n / TUNED_ROWS
    squared = (1 + 1 / information) * (np.log1p(information) - 2 * np.log(level))
    # It is needlessly wide in the first rows, whose looks can share a tenth of the level instead.
    early = level / 20 / TUNED_ROWS * (n < TUNED_ROWS)
    return np.asarray(np.maximum(special.ndtr(-np.sqrt(squared)), early))


def reach(
    means: Means, up: Ints, down: Ints, level: float, planned: bool, relative: bool = False
) -> Floats:
    """How far the true `up` less `down` may lie above its estimate, for arrays of cells.

    Twice this side's chance of error is `level`. If `relative`, it is of their logarithms.
    """
    cells = np.stack([up, down])
    unit = np.maximum(abs(means.mean[cells]), TINY**0.25) if relative else np.ones(cells.shape)
    n = means.effective_n[cells]
    slope = np.stack([means.slope(1)[up], means.slope(-1)[down]]) / unit
    variance = np.maximum((means.error[cells] / unit) ** 2, np.maximum(slope, 0) ** 2 / 2) + TINY
    if relative:  # a logarithm shortens the way up, and lengthens the way down
        slope = slope + variance * np.array([[-1], [1]])
    shares = variance / variance.sum(axis=0)
    freedom = 1 / (shares**2 / np.maximum(n - 1, 0.5)).sum(axis=0)
    tail = level / 2 if planned else any_time_tail(level, means.paired_n(up, down))
    t = -special.stdtrit(freedom, tail)
    found = _tilted(variance, slope, t)
    if means.covariance:
        shared = 2 * means.covariance(up, down) / unit.prod(axis=0)
        found = found * np.sqrt(np.maximum(1 - shared / variance.sum(axis=0), 0))
    # What both groups' unseen tails hide partly cancels. What an action had no chance in does not.
    unseen = np.stack([means.unseen[up], -means.unseen[down]]) / unit
    unseen = np.maximum(unseen, CANCELLED * unseen)
    untried = (means.untried[cells] / unit).sum(axis=0)
    return np.asarray(found + np.maximum(unseen.sum(axis=0), 0) + untried)


def _tilted(variance: Floats, slope: Floats, t: Floats) -> Floats:
    """A mean whose variance v grows by `slope` k is likeliest to move by vλ/(1 − kλ), for one λ."""
    error = np.sqrt(variance.sum(axis=0))
    low, high = np.full(len(t), -10.0), np.full(len(t), 10.0)  # log of λ over Welch's own
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        tilt = np.exp(middle) * t / error
        total = (variance / np.maximum(1 - slope * tilt, 1 / MOST_GROWTH)).sum(axis=0)
        moved, allowed = tilt * total, t * np.sqrt(total)
        is_past = moved > allowed
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return np.asarray(np.maximum(moved, allowed))
