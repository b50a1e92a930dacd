"""Telling a wild cell, such as 999999 for "unknown", from a long tail."""

import numpy as np

from varscape.core.arrays import Array

GAP = 10  # times as far from the median as any value before it
MOST_WILD_VALUES = 0.01  # distinct ones, as a share of the rows
# In standard deviations: where all inputs end, and where those without a long tail do for networks.
FARTHEST, REACH = 50.0, 4.0


def tame(column: Array) -> Array:
    """The numbers that are neither missing nor cut off from all the rest by a wide gap."""
    values = column[~np.isnan(column)] if np.isnan(column).any() else column
    if not len(values):
        return values
    distances = abs(values - float(np.median(values)))
    steps, counts = np.unique(distances[distances > 0], return_counts=True)
    inside = counts.cumsum()[:-1]
    is_gap = (steps[1:] / GAP > steps[:-1]) & (inside > counts.sum() / 2)
    is_gap[: -int(1 + MOST_WILD_VALUES * len(values))] = False
    return values[distances <= steps[is_gap.argmax()]] if is_gap.any() else values
