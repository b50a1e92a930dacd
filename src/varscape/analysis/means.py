"""Intervals for means that stay honest for rare events and heavy tails."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from varscape.analysis.estimate import LEVEL, TINY, Estimate
from varscape.core.arrays import Floats, Ints

SMALL_SAMPLE_WIDENING = 0.55  # over √n, of Student's interval: a heuristic, for unseen tails
FEWEST_SAMPLES = 1.5  # that Student's t is taken at, since it is infinite at 1
LEAST_DF = 0.01  # keeps Bessel's correction finite for a single sample


@dataclass(frozen=True)
class Means:
    """Weighted means of groups that share one log, whose values lie from `least` to `most`."""

    mean: Floats
    error: Floats  # the standard error, and 0 for a group with no spread
    skewness: Floats  # of the mean: that of one value, over √n
    effective_n: Floats
    least: float
    most: float
    is_binary: bool
    peers: Floats | float = 0.0  # the third over the second moment in groups like this one
    unseen: Floats = field(
        default_factory=lambda: np.zeros(1)
    )  # of a power-law tail, with its sign
    untried: Floats = field(default_factory=lambda: np.zeros(1))  # of cases that had no chance
    covariance: Callable[[Ints, Ints], Floats] | None = None  # of two arrays of groups

    @property
    def span(self) -> float:
        return 1.0 if self.is_binary else (self.most - self.least) or abs(self.most) or 1.0

    def paired_n(self, a: Ints, b: Ints) -> Floats:
        """The rows of an even split that would compare two groups as precisely."""
        return np.asarray(4 / (1 / self.effective_n[a] + 1 / self.effective_n[b]))

    def slope(self, side: int) -> Floats:
        """How fast a mean's variance grows as the mean moves up (1) or down (−1)."""
        own = side * self.skewness
        own = own if self.is_binary else np.maximum(own, with_hidden(own))
        slope = np.maximum(own * self.error, side * self.peers / self.effective_n)
        is_stuck = self.is_binary & (self.mean == (side > 0))
        unknown = np.where(is_stuck, 0, self.span / self.effective_n)
        return np.where(self.error > 0, slope, np.maximum(slope, unknown))

    def limits(self, tail: float = LEVEL / 2) -> tuple[Floats, Floats]:
        """Each limit is passed with a chance of about `tail`."""
        if self.is_binary:
            low, high = self._exact(tail)
            return (low - self.untried).clip(0), (high + self.untried).clip(max=1)
        low, high = (self.mean + side * self._reach(side, tail) for side in (-1, 1))
        return np.maximum(low, 0) if self.least == 0 else low, high

    def _reach(self, side: int, tail: float) -> Floats:
        n = np.maximum(self.effective_n, FEWEST_SAMPLES)
        z, t = -special.ndtri(tail), -special.stdtrit(n - 1, tail)
        # Student's, widened towards the long tail by twice Cornish and Fisher's term: a sample
        # that missed the tail also understates its skewness.
        width, extra = t * (1 + SMALL_SAMPLE_WIDENING / np.sqrt(n)), (2 * z**2 + 1) / 3
        own = self.error * (width + extra * (side * self.skewness).clip(0))
        # The score interval, were this group as skewed as its peers.
        half = z**2 * np.maximum(side * self.peers, 0) / n / 2
        reach = np.maximum(own, half + np.hypot(half, z * self.error))
        # Where no spread has shown yet, this share of values may still lie anywhere in the range.
        anywhere = -np.expm1(np.log(tail) / self.effective_n) * self.span
        more = (side * self.unseen).clip(0) + self.untried
        return np.asarray(np.where(self.error == 0, anywhere, reach) + more)

    def _exact(self, tail: float) -> tuple[Floats, Floats]:
        """Clopper and Pearson's, at the sample size that gives the same variance."""
        rate, spread = self.mean.clip(0, 1), self.error > 0
        matched = rate * (1 - rate) / np.where(spread, self.error, 1) ** 2 + 1
        n = np.where(spread, np.minimum(matched, self.effective_n), self.effective_n)
        hits, misses = rate * n, (1 - rate) * n
        low = special.betaincinv(hits.clip(TINY), misses + 1, tail)
        high = special.betaincinv(hits + 1, misses.clip(TINY), 1 - tail)
        return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)


def with_hidden(skewness: Floats) -> Floats:
    """A sample understates its mean's skewness: by half, where a few values make all of it."""
    return np.asarray(skewness * (1 + skewness**2))


def standard_error(squares: Floats, total_weight: Floats, effective_n: Floats) -> Floats:
    """From Σw²·(x − mean)². With equal weights it is s/√n."""
    correction = effective_n / np.maximum(effective_n - 1, LEAST_DF)
    return np.sqrt(np.maximum(squares, 0) * correction) / total_weight


def weighted_mean(
    values: Floats, weights: Floats, least: float = 0.0, more: float = 0.0
) -> Estimate:
    """Values of weight 0 only show the range that values can take.

    The mean's variance is taken to be at `least` so much, and then `more` is added.
    """
    shares = weights / weights.sum()
    mean, n = np.array([shares @ values]), np.array([1 / (shares @ shares)])
    pulls = shares * (values - mean) * bool(np.ptp(values[shares > 0]))
    squares = np.array([pulls @ pulls])
    skewness = ((pulls / (np.sqrt(squares) or 1)) ** 3).sum(keepdims=True)
    is_binary = bool(((values == 0) | (values == 1)).all())
    error = np.sqrt(np.maximum(standard_error(squares, np.ones(1), n) ** 2, least) + more)
    lowest, highest = float(values.min()), float(values.max())
    low, high = Means(mean, error, skewness, n, lowest, highest, is_binary).limits()
    return Estimate(float(mean[0]), float(low[0]), float(high[0]))
