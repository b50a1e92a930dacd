"""Estimates with 95% intervals. One seed is one sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `stats` and `optimize`, half a second, only when they are used
from scipy import special

from varscape.analysis.estimate import LEVEL, Estimate
from varscape.core.arrays import Floats

RESAMPLES = 2_000  # which leaves 50 beyond each end of an interval
RESAMPLED_AT_ONCE = 1_000_000  # values, to bound the memory
HUGE_T = 1e4  # the numerator's noise is then negligible, and the noncentral t distribution slow


def bootstrap_rng() -> np.random.Generator:
    """The same stream every time, so that the same runs always get the same interval."""
    return np.random.default_rng(0)


@dataclass(frozen=True)
class Difference:
    """A mean or a difference of means, with Student's or Welch's standard error."""

    value: float
    error: float
    df: float  # degrees of freedom

    @property
    def estimate(self) -> Estimate:
        half = float(special.stdtrit(self.df, 1 - LEVEL / 2)) * self.error
        return Estimate(self.value, self.value - half, self.value + half)

    def p_above(self, threshold: float) -> float:
        """The one-sided p-value for exceeding `threshold`."""
        if self.error == 0:
            return 0.5 if self.value == threshold else float(self.value < threshold)
        return float(special.stdtr(self.df, (threshold - self.value) / self.error))

    def p_below(self, threshold: float) -> float:
        return Difference(-self.value, self.error, self.df).p_above(-threshold)

    @property
    def p_value(self) -> float:
        return 2 * min(self.p_above(0), self.p_below(0))


def spread(values: Floats) -> float:
    """The sample standard deviation, which for equal values is exactly 0."""
    return float((values - values[0]).std(ddof=1))


def one_mean(values: Floats) -> Difference:
    error = spread(values) / len(values) ** 0.5
    return Difference(float(values.mean() if error else values[0]), error, len(values) - 1)


def mean_interval(values: Floats) -> Estimate:
    return one_mean(values).estimate if len(values) > 1 else Estimate(float(values[0]))


def half_width(std: Floats, n: int) -> Floats:
    """Half of Student's interval around a mean curve."""
    return std * (float(special.stdtrit(n - 1, 1 - LEVEL / 2)) / n**0.5 if n > 1 else 0.0)


def welch(a: Floats, b: Floats) -> Difference:
    first, second = one_mean(a), one_mean(b)
    error = math.hypot(first.error, second.error)
    if error == 0:
        return Difference(float(a[0] - b[0]), 0.0, first.df + second.df)
    df = 1 / sum((side.error / error) ** 4 / side.df for side in (first, second))
    return Difference(first.value - second.value, error, df)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """p-values corrected for the size of their family (Holm 1979). None is a test not run."""
    tested = np.array([p for p in p_values if p is not None], float)
    scaled = np.sort(tested) * np.arange(len(tested), 0, -1)
    corrected = iter(np.maximum.accumulate(scaled).clip(max=1)[tested.argsort().argsort()].tolist())
    return [None if p is None else next(corrected) for p in p_values]


def cohens_d(a: Floats, b: Floats) -> Estimate | None:
    """On the pooled deviation, with the interval that inverts the noncentral t distribution."""
    df = len(a) + len(b) - 2
    pooled = math.sqrt(sum((len(x) - 1) * spread(x) ** 2 for x in (a, b)) / df)
    if pooled == 0:
        return None
    d, scale = float(a.mean() - b.mean()) / pooled, math.sqrt(1 / len(a) + 1 / len(b))
    t = abs(d) / scale
    if t > HUGE_T:
        ends = abs(d) * np.sqrt(scipy.stats.chi2.ppf([LEVEL / 2, 1 - LEVEL / 2], df) / df)
    else:
        ends = scale * np.array([_noncentrality(t, df, p) for p in (1 - LEVEL / 2, LEVEL / 2)])
    return Estimate(d, *sorted(float(end) for end in ends * (1 if d >= 0 else -1)))


def _noncentrality(t: float, df: int, chance: float) -> float:
    def excess(centre: float) -> float:
        below = float(special.nctdtr(df, centre, t))
        return (float(centre < t) if math.isnan(below) else below) - chance  # NaN in far tails

    return float(scipy.optimize.brentq(excess, -5, 3 * t + 5))  # wide enough for either limit


def interquartile_mean(values: Floats) -> Estimate:
    return _bootstrap(lambda x, axis: scipy.stats.trim_mean(x, 0.25, axis=axis), values)


def probability_of_improvement(a: Floats, b: Floats) -> Estimate:
    """The chance that a run of `a` scores above a run of `b`. A tie counts half."""

    def share(x: Floats, y: Floats, axis: int) -> Floats:
        ranks = scipy.stats.rankdata(np.concatenate([x, y], axis=axis), axis=axis)[..., : len(a)]
        return np.asarray((ranks.mean(axis=axis) - (len(a) + 1) / 2) / len(b))

    return _bootstrap(share, a, b)


def _bootstrap(statistic: Callable[..., Floats], *samples: Floats) -> Estimate:
    """A percentile interval. The samples are sorted, so that their order does not matter."""
    value = float(statistic(*samples, axis=-1))
    if min(map(len, samples)) < 2:
        return Estimate(value)
    with np.errstate(over="ignore"):
        result = scipy.stats.bootstrap(
            [np.sort(sample) for sample in samples],
            statistic,
            n_resamples=RESAMPLES,
            batch=max(1, RESAMPLED_AT_ONCE // sum(map(len, samples))),
            method="percentile",
            rng=bootstrap_rng(),
        )
    return Estimate(value, *map(float, result.confidence_interval))
