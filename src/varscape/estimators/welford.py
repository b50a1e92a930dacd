"""Mean and variance in one pass (Welford 1962), and their merge (Chan, Golub and LeVeque 1979)."""

from collections.abc import Iterable
from dataclasses import dataclass

from varscape.core.checks import checked_number
from varscape.core.jit import jitable


@jitable
def welford_step(n: float, mean: float, m2: float, x: float) -> tuple[float, float, float]:
    """δ = x − mean;  mean += δ/n;  M₂ += δ·(x − mean)."""
    delta = x - mean
    n += 1
    mean += delta / n
    return n, mean, m2 + delta * (x - mean)


@jitable
def sample_variance(n: float, m2: float) -> float:
    """M₂/(n − 1), and 0 before the second sample."""
    return m2 / (n - 1) if n > 1 else 0.0


@dataclass
class WelfordAccumulator:
    """A running mean and variance, in constant time and memory per sample.

    Args:
        n: The number of samples so far.
        mean: The mean of the samples.
        m2: The sum of the samples' squared deviations from their mean.
    """

    n: int = 0
    mean: float = 0.0
    m2: float = 0.0

    def update(self, x: float) -> None:
        """Adds one sample."""
        x = checked_number(x, "sample")
        n, self.mean, self.m2 = welford_step(self.n, self.mean, self.m2, x)
        self.n = int(n)

    def update_many(self, samples: Iterable[float]) -> None:
        """Adds each of the samples."""
        for x in samples:
            self.update(x)

    def merge(self, other: "WelfordAccumulator") -> "WelfordAccumulator":
        """Returns a new accumulator that has seen the samples of both. Neither changes."""
        n = self.n + other.n
        share = other.n / n if n else 0.0
        delta = other.mean - self.mean
        m2 = self.m2 + other.m2 + delta**2 * self.n * share
        return WelfordAccumulator(n, self.mean + delta * share, m2)

    @property
    def count(self) -> int:
        return self.n

    @property
    def variance(self) -> float:
        return sample_variance(self.n, self.m2)

    @property
    def std(self) -> float:
        return float(self.variance**0.5)
