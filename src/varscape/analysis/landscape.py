"""From a log's moments to its landscape: each cell's mean, noise and ignorance."""

from dataclasses import replace

import numpy as np
import pandas as pd

from varscape.analysis.estimate import TINY
from varscape.analysis.means import Means, standard_error, with_hidden
from varscape.analysis.regression import Fitted
from varscape.core.arrays import Floats, Ints

SETTLED = 0.1  # the relative standard error at which a variance counts as converged
GAUSSIAN_KURTOSIS = 3
FAR_FROM_SHIFT = 1e6  # mean² over variance, where a fourth moment has lost 12 of its 16 digits
ROUNDING = 1e-6  # of a sample, which must not be rounded up to a whole one
FEW_WEIGHTS = 50  # with fewer effective rows, the heaviest ones hide their own noise


def describe(
    sums: pd.DataFrame, shift: float, is_weighted: bool, state: Ints, fitted: Fitted | None
) -> tuple[pd.DataFrame, Means]:
    """The columns that need no interval. `sums` is as in `data.log_moments`."""
    s = {str(name): column.to_numpy(float, na_value=np.nan) for name, column in sums.items()}
    n, has_spread = s["n"], s["most"] > s["least"]
    with np.errstate(all="ignore"):
        m, effective_n = s["s11"] / s["s10"], s["s10"] ** 2 / s["s20"]
        m2 = s["s12"] / s["s10"] - m**2
        m4 = (s["s14"] - 4 * m * s["s13"] + 6 * m**2 * s["s12"]) / s["s10"] - 3 * m**4
        mean, variance = s["mean"], np.where(n > 1, s["variance"] * has_spread, np.nan)
        squares, least_error = np.nan_to_num(variance) * (n - 1), np.zeros(len(n))
        if is_weighted:
            least_error = np.sqrt(np.nan_to_num(variance) / effective_n) * (
                effective_n < FEW_WEIGHTS
            )
            mean = (m + shift).clip(s["least"], s["most"])
            variance = np.where(n > 1, m2.clip(0) * has_spread / (1 - 1 / effective_n), np.nan)
            squares = (s["s22"] - 2 * m * s["s21"] + m**2 * s["s20"]) * has_spread
        cubes = s["s33"] - 3 * m * s["s32"] + 3 * m**2 * s["s31"] - m**3 * s["s30"]
        error = standard_error(squares, s["s10"], effective_n)
        if fitted:
            squares, cubes, effective_n = fitted.squares, fitted.cubes, fitted.effective_n
            mean, error = fitted.mean + shift, np.sqrt(squares) * (has_spread & (fitted.units > 1))
        # Far from the shift, higher moments are lost to rounding, and are taken as Gaussian.
        is_precise = has_spread & (m**2 < FAR_FROM_SHIFT * m2)
        skewness = np.where(is_precise, np.nan_to_num(cubes / squares**1.5), 0).clip(-1, 1)
        kurtosis = np.where(is_precise, np.nan_to_num(m4 / m2**2), GAUSSIAN_KURTOSIS)
        kurtosis = kurtosis.clip(GAUSSIAN_KURTOSIS, n + GAUSSIAN_KURTOSIS)
    error, is_binary = np.maximum(error, least_error), not s["others"].any()
    means = Means(mean, error, skewness, effective_n, s["least"].min(), s["most"].max(), is_binary)
    means = replace(
        means, peers=_typical_jump(means, state), covariance=fitted and fitted.covariance
    )
    if is_binary:  # with no click yet, the rate is at most about the log's, or 1/n
        overall = min(rate := n @ s["mean"] / n.sum(), 1 - rate)
        kurtosis = np.where(has_spread, kurtosis, np.maximum(n + 2, 1 / (overall or 1)))
    lacking = (kurtosis - 1) / SETTLED**2 * n / effective_n - n
    needed = np.ceil(lacking.clip(0, 2**62) - ROUNDING).astype(int)
    table = pd.DataFrame({"n": n.astype(int), "mean": mean, "aleatoric_variance": variance})
    table["converged"], table["samples_needed"] = needed == 0, needed
    if is_weighted:
        table["effective_n"], table["unweighted_mean"] = effective_n, s["mean"]
    return table, means


def with_intervals(table: pd.DataFrame, means: Means) -> pd.DataFrame:
    low, high = means.limits()
    # With no spread yet, the interval is read as two standard errors on each side.
    ignorance = np.where(means.error > 0, means.error**2, ((high - low) / 4) ** 2)
    columns = pd.DataFrame({"epistemic_variance": ignorance, "ci_low": low, "ci_high": high})
    at = list(table).index("converged")
    return pd.concat([table.iloc[:, :at], columns, table.iloc[:, at:]], axis=1)


def _typical_jump(means: Means, state: Ints) -> Floats:
    """The third over the second moment of a state's rewards. For rare ones, it is their size."""
    n, unit = means.effective_n, (means.error * means.effective_n).max() or 1.0
    spread = means.error * n / unit
    third, second = np.bincount(state, means.skewness * spread**3), np.bincount(state, spread**2)
    skewness = third / (second**1.5 + TINY)
    return np.asarray(
        unit * np.sqrt(second) * (skewness if means.is_binary else with_hidden(skewness))
    )[state]
