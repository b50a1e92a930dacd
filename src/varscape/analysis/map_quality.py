"""How good an estimated variance map is. Leading axes of the estimate are kept."""

import numpy as np

from varscape.core.arrays import Floats

RANKED_DIGITS = 10  # of float64's 16; the rest may be rounding


def variance_error(estimate: Floats, truth: Floats) -> Floats:
    """The mean squared error of σ̂² against σ²."""
    with np.errstate(over="ignore"):
        error: Floats = ((estimate - truth) ** 2).mean(axis=-1)
    return error


def rank_correlation(estimate: Floats, truth: Floats) -> Floats:
    """Spearman's ρ, and 0 where either side is constant and so ranks nothing."""
    from scipy.stats import rankdata

    middle = (truth.shape[-1] + 1) / 2
    x, y = (rankdata(_without_rounding_noise(v), axis=-1) - middle for v in (estimate, truth))
    scale = np.sqrt((x * x).sum(axis=-1) * (y * y).sum(axis=-1))
    rho: Floats = (x * y).sum(axis=-1) / np.where(scale > 0, scale, 1)
    return rho


def _without_rounding_noise(values: Floats) -> Floats:
    """Equal counts must tie, though the order of their clicks changes the last bits."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(RANKED_DIGITS), exponent)
