"""What a sample of rewards with a power-law tail has probably not seen yet."""

import math

import numpy as np

from varscape.analysis.estimate import TINY
from varscape.core.arrays import Floats

KEPT = 1_000  # of the largest rewards, from which the tail is judged
FEWEST_EXTREMES, MOST_EXTREME_SHARE = 10, 0.1  # of the rewards that are not 0
NO_MEAN = 1.1  # a tail index so near 1 leaves the mean in too much doubt for any interval
UNSEEN_SPANS = 3  # times the expected unseen part, which a sample may miss by far


def tail_index(extremes: Floats, n_nonzero: int) -> tuple[float, float]:
    """Hill's estimate, and the size that one reward of the log is expected to pass, with its sign.

    Below an index of 2 there is no variance, and below 1 no mean.
    """
    count = int(min(2 * math.sqrt(n_nonzero), MOST_EXTREME_SHARE * n_nonzero, len(extremes) - 1))
    if count < FEWEST_EXTREMES:
        return math.inf, 0.0
    largest = extremes[np.argsort(-abs(extremes))[: count + 1]]
    logs = np.log(abs(largest[:-1] / largest[-1]))
    # A rare prize of one size is a gap, not a tail: in a tail, the upper parts spread as much.
    parts = (1, count), (2, count // 2), (5, max(count // 8, FEWEST_EXTREMES // 2))
    logs = np.append(logs, 0)
    spread = min(slack * float((logs[:top] - logs[top]).mean()) for slack, top in parts)
    return 1 / spread if spread else math.inf, float(largest[-1] * count**spread)


def unseen_part(index: float, size: float, n: Floats, mean: Floats) -> Floats:
    """How far the means of groups of `n` may fall short, beyond what their variance allows for."""
    if not NO_MEAN < index < 2:
        return np.zeros(len(n))
    scale = abs(mean) / (n @ abs(mean) / n.sum() + TINY)  # a group's tail grows with its mean
    passed = size * scale * (n / n.sum()) ** (1 / index)
    return np.asarray(UNSEEN_SPANS * (1 / (index - 1) - 1) * passed / n)
