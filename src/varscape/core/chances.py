"""Drawing from rows of probabilities, and random numbers that need no generator."""

import numpy as np

from varscape.core.arrays import Array, Floats, Ints


def drawn(chances: Floats, uniforms: Floats) -> Ints:
    """A column for each row. One whose chance is 0 is never drawn."""
    totals = chances.cumsum(axis=1, dtype=float)
    return np.asarray((totals <= uniforms[:, None] * totals[:, -1:]).sum(axis=1))


def mixed(x: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood 2014). Stored policies need it never to change."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(x ^ x >> np.uint64(31))


def uniforms_of(seed: int, first: int, count: int) -> Floats:
    """One for each whole number from `first` on, whichever process asks for it."""
    hashes = mixed(
        mixed(np.array([seed], np.uint64)) + np.arange(first, first + count, dtype=np.uint64)
    )
    return np.asarray((hashes >> np.uint64(11)) / 2**53)
