"""From a log's moments to its landscape: each cell's mean, noise and ignorance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varscape.analysis.estimate import TINY
from varscape.analysis.means import Means, standard_error, with_hidden
from varscape.analysis.regression import Fitted
from varscape.core.arrays import Bools, Floats, Ints

SETTLED = 0.1  # the relative standard error at which a variance counts as converged
GAUSSIAN_KURTOSIS = 3
FAR_FROM_SHIFT = 1e6  # mean² over variance, where a fourth moment has lost 12 of its 16 digits
ROUNDING = 1e-6  # of a sample or of the rewards' range; less is no real difference
FEW_WEIGHTS = 50  # with fewer effective rows, the heaviest ones hide their own noise


def means_of(
    sums: pd.DataFrame, shift: float, is_weighted: bool, state: Ints, fitted: Fitted | None
) -> Means:
    """`sums` is as in `data.log_moments`."""
    s = _columns(sums)
    n, has_spread = s["n"], s["most"] > s["least"]
    with np.errstate(all="ignore"):
        m, _, is_precise = _central(s)
        effective_n: Floats = s["s10"] ** 2 / s["s20"]
        mean, variance = s["mean"], _variance(s, False)
        squares: Floats = np.nan_to_num(variance) * (n - 1)
        least_error = np.zeros(len(n))
        if is_weighted:
            is_few = effective_n < FEW_WEIGHTS
            least_error = np.sqrt(np.nan_to_num(variance) / effective_n) * is_few
            mean = (m + shift).clip(s["least"], s["most"])
            squares = (s["s22"] - 2 * m * s["s21"] + m**2 * s["s20"]) * has_spread
        cubes: Floats = s["s33"] - 3 * m * s["s32"] + 3 * m**2 * s["s31"] - m**3 * s["s30"]
        error = standard_error(squares, s["s10"], effective_n)
        if fitted:
            squares, cubes, effective_n = fitted.squares, fitted.cubes, fitted.effective_n
            error = np.maximum(np.sqrt(squares), ROUNDING * (s["most"] - s["least"]))
            mean, error = fitted.mean + shift, error * (has_spread & (fitted.units > 1))
        skewness = np.where(is_precise, np.nan_to_num(cubes / squares**1.5), 0).clip(-1, 1)
    error, is_binary = np.maximum(error, least_error), not s["others"].any()
    least, most = float(s["least"].min()), float(s["most"].max())
    means = Means(mean, error, skewness, effective_n, least, most, is_binary)
    covariance = fitted.covariance if fitted else None
    return replace(means, peers=_typical_jump(means, state), covariance=covariance)


def described(sums: pd.DataFrame, is_weighted: bool, means: Means) -> pd.DataFrame:
    """Each cell's mean, noise and ignorance, and whether its noise is well known."""
    s, (low, high) = _columns(sums), means.limits()
    n, has_spread = s["n"], s["most"] > s["least"]
    with np.errstate(all="ignore"):
        (m, m2, is_precise), variance = _central(s), _variance(s, is_weighted)
        m4 = (s["s14"] - 4 * m * s["s13"] + 6 * m**2 * s["s12"]) / s["s10"] - 3 * m**4
        kurtosis = np.where(is_precise, np.nan_to_num(m4 / m2**2), GAUSSIAN_KURTOSIS)
    kurtosis = kurtosis.clip(GAUSSIAN_KURTOSIS, n + GAUSSIAN_KURTOSIS)
    if means.is_binary:  # with no click yet, the rate is at most about the log's, or 1/n
        overall = min(rate := n @ s["mean"] / n.sum(), 1 - rate)
        kurtosis = np.where(has_spread, kurtosis, np.maximum(n + 2, 1 / (overall or 1)))
    lacking = (kurtosis - 1) / SETTLED**2 * n / means.effective_n - n
    needed = np.ceil(lacking.clip(0, 2**62) - ROUNDING).astype(int)
    table = pd.DataFrame({"n": n.astype(int), "mean": means.mean, "aleatoric_variance": variance})
    # With no spread yet, the interval is read as two standard errors on each side.
    table["epistemic_variance"] = np.where(means.error > 0, means.error, (high - low) / 4) ** 2
    table = table.assign(ci_low=low, ci_high=high, converged=needed == 0, samples_needed=needed)
    if is_weighted:
        table["effective_n"], table["unweighted_mean"] = means.effective_n, s["mean"]
    return table


def _columns(sums: pd.DataFrame) -> dict[str, Floats]:
    return {str(name): column.to_numpy(float, na_value=np.nan) for name, column in sums.items()}


def _central(s: dict[str, Floats]) -> tuple[Floats, Floats, Bools]:
    """The mean less the shift, and the second central moment.

    Far from the shift, higher moments are lost to rounding, and are taken as Gaussian.
    """
    m = s["s11"] / s["s10"]
    m2 = s["s12"] / s["s10"] - m**2
    return m, m2, (s["most"] > s["least"]) & (m**2 < FAR_FROM_SHIFT * m2)


def _variance(s: dict[str, Floats], is_weighted: bool) -> Floats:
    weighted = _central(s)[1].clip(0) / (1 - s["s20"] / s["s10"] ** 2)
    variance = (weighted if is_weighted else s["variance"]) * (s["most"] > s["least"])
    return np.where(s["n"] > 1, variance, np.nan)


def _typical_jump(means: Means, state: Ints) -> Floats:
    """The third over the second moment of a state's rewards. For rare ones, it is their size."""
    n, unit = means.effective_n, (means.error * means.effective_n).max() or 1.0
    spread = means.error * n / unit
    third, second = np.bincount(state, means.skewness * spread**3), np.bincount(state, spread**2)
    skewness = third / (second**1.5 + TINY)
    return np.asarray(
        unit * np.sqrt(second) * (skewness if means.is_binary else with_hidden(skewness))
    )[state]
