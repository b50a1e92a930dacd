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
CANCELLED = 0.5
BISECTIONS, MOST_TILT = 30, 50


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
    if relative:  # the variance of a mean's logarithm falls as the mean rises
        slope = slope + 2 * variance * np.array([[-1], [1]])
    shares = variance / variance.sum(axis=0)
    freedom = 1 / (shares**2 / np.maximum(n - 1, 0.5)).sum(axis=0)
    tail = level / 2 if planned else any_time_tail(level, 4 / (1 / n).sum(axis=0))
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
    """Under a tilt λ, a mean whose variance v grows by `slope` k moves by v·(exp(kλ) − 1)/k."""
    error = np.sqrt(variance.sum(axis=0))
    low, high = np.full(len(t), -10.0), np.full(len(t), 10.0)  # log of λ over Welch's own
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        tilt = np.exp(middle) * t / error
        growth = np.minimum(slope * tilt, MOST_TILT)
        moved = (variance * tilt * special.exprel(growth)).sum(axis=0)
        allowed = t * np.sqrt((variance * np.exp(growth)).sum(axis=0))
        is_past = moved > allowed
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return np.asarray(np.maximum(moved, allowed))
