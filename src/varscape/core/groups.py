"""Rows in groups that are numbered from 0, such as those of each action."""

import numpy as np

from varscape.core.arrays import Array, Floats, Ints


def rows_by(groups: Ints, count: int) -> list[Ints]:
    sizes = np.bincount(groups, minlength=count)
    return np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1])


def means_by(groups: Ints, values: Array, count: int = 0) -> Floats:
    """An empty group's is 0."""
    return np.asarray(np.bincount(groups, values, count) / np.bincount(groups, None, count).clip(1))


def centred_by(groups: Ints, values: Floats) -> Floats:
    return np.asarray(values - means_by(groups, values)[groups])
