"""From a log's moments to its landscape: noise, ignorance, intervals, and the best actions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from varscape.analysis.estimate import LEVEL, TINY
from varscape.analysis.means import Means, standard_error
from varscape.core.arrays import Array, Bools, Floats, Ints

SETTLED = 0.1  # the relative standard error at which a variance counts as converged
GAUSSIAN_KURTOSIS = 3
FAR_FROM_SHIFT = 1e6  # mean² over variance, where a fourth moment has lost 12 of its 16 digits
ROUNDING = 1e-6  # of a sample, which must not be rounded up to a whole one


@dataclass(frozen=True)
class Contests:
    """For each state: its leading cell, the rival that is hardest to rule out, and the verdict."""

    leader: Array
    rival: Ints  # −1 where the state has one action
    is_best: Bools
    growth: Floats  # the factor on their rows that would settle a gap of the present size
    is_beaten: Bools  # for each cell


def describe(sums: pd.DataFrame, shift: float, is_weighted: bool) -> tuple[pd.DataFrame, Means]:
    """`sums` is as in `data.log_moments`."""
    s = {str(name): column.to_numpy(float, na_value=np.nan) for name, column in sums.items()}
    n, has_spread = s["n"], s["most"] > s["least"]
    with np.errstate(all="ignore"):
        m, effective_n = s["s11"] / s["s10"], s["s10"] ** 2 / s["s20"]
        m2 = s["s12"] / s["s10"] - m**2
        m4 = (s["s14"] - 4 * m * s["s13"] + 6 * m**2 * s["s12"]) / s["s10"] - 3 * m**4
        mean, variance = s["mean"], np.where(n > 1, s["variance"] * has_spread, np.nan)
        squares = np.nan_to_num(variance) * (n - 1)
        if is_weighted:
            mean = (m + shift).clip(s["least"], s["most"])
            variance = np.where(n > 1, m2.clip(0) * has_spread / (1 - 1 / effective_n), np.nan)
            squares = (s["s22"] - 2 * m * s["s21"] + m**2 * s["s20"]) * has_spread
        cubes = s["s33"] - 3 * m * s["s32"] + 3 * m**2 * s["s31"] - m**3 * s["s30"]
        # Far from the shift, higher moments are lost to rounding, and are taken as Gaussian.
        is_precise = has_spread & (m**2 < FAR_FROM_SHIFT * m2)
        skewness = np.where(is_precise, np.nan_to_num(cubes / squares**1.5), 0).clip(-1, 1)
        kurtosis = np.where(is_precise, np.nan_to_num(m4 / m2**2), GAUSSIAN_KURTOSIS)
        kurtosis = kurtosis.clip(GAUSSIAN_KURTOSIS, n + GAUSSIAN_KURTOSIS)
    error, is_binary = standard_error(squares, s["s10"], effective_n), not s["others"].any()
    means = Means(mean, error, skewness, effective_n, s["least"].min(), s["most"].max(), is_binary)
    if is_binary:  # with no click yet, the rate is at most about the log's, or 1/n
        overall = min(rate := n @ s["mean"] / n.sum(), 1 - rate)
        kurtosis = np.where(has_spread, kurtosis, np.maximum(n + 2, 1 / (overall or 1)))
    low, high = means.limits()
    lacking = (kurtosis - 1) / SETTLED**2 * n / effective_n - n
    needed = np.ceil(lacking.clip(0) - ROUNDING).astype(int)
    # With no spread yet, the interval is read as two standard errors on each side.
    ignorance = np.where(error > 0, error**2, ((high - low) / 4) ** 2)
    table = pd.DataFrame({"n": n.astype(int), "mean": mean})
    table["aleatoric_variance"], table["epistemic_variance"] = variance, ignorance
    table["ci_low"], table["ci_high"] = low, high
    table["converged"], table["samples_needed"] = needed == 0, needed
    if is_weighted:
        table["effective_n"], table["unweighted_mean"] = effective_n, s["mean"]
    return table, means


def contests(means: Means, state: Ints) -> Contests:
    """`state` numbers each cell's state, in order. The 5% is split among all contested cells."""
    starts = np.flatnonzero(np.diff(state, prepend=-1))
    sizes = np.diff(starts, append=len(state))
    low, high = means.limits(LEVEL / max(sizes[sizes > 1].sum(), 2))
    leader = np.lexsort((-means.effective_n, -means.mean, state))[starts]
    own = leader[state]
    gap = means.mean[own] - means.mean
    # The limits of a difference, from those of its sides (Zou and Donner 2008).
    clearance = gap / np.maximum(np.hypot(means.mean[own] - low[own], high - means.mean), TINY)
    clearance[leader] = np.inf
    rival = np.where(sizes > 1, np.lexsort((clearance, state))[starts], -1)
    with np.errstate(divide="ignore", over="ignore"):
        growth = clearance[rival] ** -2.0
    is_beaten = (clearance > 1) & (own != np.arange(len(state)))
    return Contests(leader, rival, (sizes > 1) & (clearance[rival] > 1), growth, is_beaten)
