"""Intervals for means that stay honest for rare events and heavy tails."""

from typing import NamedTuple

import numpy as np
from scipy import special

from varscape.analysis.estimate import LEVEL, TINY, Estimate
from varscape.core.arrays import Floats

SMALL_SAMPLE_WIDENING = 0.55  # over √n, of Student's interval: a heuristic, for unseen tails
FEWEST_SAMPLES = 1.5  # that Student's t is taken at, since it is infinite at 1
LEAST_DF = 0.01  # keeps Bessel's correction finite for a single sample


class Means(NamedTuple):
    """Weighted means of groups that share one log, whose values lie from `least` to `most`."""

    mean: Floats
    error: Floats  # the standard error, and 0 for a group with no spread
    skewness: Floats  # of the mean: that of one value, over √n
    effective_n: Floats
    least: float
    most: float
    is_binary: bool

    def limits(self, tail: float = LEVEL / 2) -> tuple[Floats, Floats]:
        """Each limit is passed with a chance of about `tail`."""
        if self.is_binary:
            return self._exact(tail)
        n = np.maximum(self.effective_n, FEWEST_SAMPLES)
        z, t = -special.ndtri(tail), -special.stdtrit(n - 1, tail)
        # Student's, widened towards the long tail by twice Cornish and Fisher's term: a sample
        # that missed the tail also understates its skewness.
        width, extra = t * (1 + SMALL_SAMPLE_WIDENING / np.sqrt(n)), (2 * z**2 + 1) / 3
        # Where no spread has shown yet, this share of values may still lie anywhere in the range.
        unseen = -np.expm1(np.log(tail) / self.effective_n)
        span = (self.most - self.least) or abs(self.most) or 1.0
        reaches = (
            self.error * (width + extra * (side * self.skewness).clip(0)) for side in (-1, 1)
        )
        below, above = (np.where(self.error == 0, unseen * span, reach) for reach in reaches)
        low, high = self.mean - below, self.mean + above
        return np.maximum(low, 0) if self.least == 0 else low, high

    def _exact(self, tail: float) -> tuple[Floats, Floats]:
        """Clopper and Pearson's, at the sample size that gives the same variance."""
        rate, spread = self.mean.clip(0, 1), self.error > 0
        matched = rate * (1 - rate) / np.where(spread, self.error, 1) ** 2 + 1
        n = np.where(spread, np.minimum(matched, self.effective_n), self.effective_n)
        hits, misses = rate * n, (1 - rate) * n
        low = special.betaincinv(hits.clip(TINY), misses + 1, tail)
        high = special.betaincinv(hits + 1, misses.clip(TINY), 1 - tail)
        return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)


def standard_error(squares: Floats, total_weight: Floats, effective_n: Floats) -> Floats:
    """From Σw²·(x − mean)². With equal weights it is s/√n."""
    correction = effective_n / np.maximum(effective_n - 1, LEAST_DF)
    return np.sqrt(np.maximum(squares, 0) * correction) / total_weight


def weighted_mean(values: Floats, weights: Floats) -> Estimate:
    """Values of weight 0 only show the range that values can take."""
    shares = weights / weights.sum()
    mean, n = np.array([shares @ values]), np.array([1 / (shares @ shares)])
    pulls = shares * (values - mean) * bool(np.ptp(values[shares > 0]))
    squares = np.array([pulls @ pulls])
    skewness = ((pulls / (np.sqrt(squares) or 1)) ** 3).sum(keepdims=True)
    is_binary = bool(((values == 0) | (values == 1)).all())
    error = standard_error(squares, np.ones(1), n)
    low, high = Means(mean, error, skewness, n, values.min(), values.max(), is_binary).limits()
    return Estimate(float(mean[0]), float(low[0]), float(high[0]))
