"""Each cell's mean with its cluster-robust error, within periods and adjusted for covariates.

It is weighted least squares on actions, periods and covariates. Each estimate is a sum of the
units' own parts, so its variance and skewness are the sums of those parts' squares and cubes.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varscape.analysis.assignment import linked
from varscape.analysis.estimate import TINY
from varscape.core.arrays import Bools, Floats, Ints

if TYPE_CHECKING:  # it loads slowly, and a plain log needs none of this
    from scipy import sparse

CLUSTERS_A_PERIOD = 20  # short periods leave little drift, and cost a twentieth of the rows
MOST_PERIODS, MOST_ENTRIES = 2_000, 20_000_000  # the latter bounds periods × actions²
STAGES, MOST_EVENING = 10, 4  # more weight than that would cost more precision than it mends
LEAST_FREEDOM = 0.01  # of a cluster that is all of its cell


class Clusters(NamedTuple):
    """Sums over one unit's rows in one cell: of weights, and of weighted rewards and covariates."""

    unit: Ints
    cell: Ints
    weight: Floats
    reward: Floats
    covariates: Floats  # clusters × terms
    time: Floats | None  # None where there are no periods
    stratum: Ints  # no period spans two


class Fitted(NamedTuple):
    """For each cell. `covariance` takes two arrays of cells, in the same states."""

    mean: Floats
    squares: Floats
    cubes: Floats
    effective_n: Floats
    units: Ints
    covariance: Callable[[Ints, Ints], Floats]
    is_isolated: Bools  # it shares no period with its state's other actions
    imbalance: float  # the most standard errors by which a covariate's mean differs in a cell


def fit(clusters: Clusters, state: Ints) -> Fitted:
    """`state` numbers each cell's state, in order."""
    from scipy import sparse

    if clusters.time is not None:
        keys = state[clusters.cell] * (clusters.stratum.max() + 1) + clusters.stratum
        block = np.unique(keys, return_inverse=True)[1]
        period = _periods(clusters.time, block, state)
        clusters = _evened(clusters, period, block, state)
    unit, cell, weight = clusters.unit, clusters.cell, clusters.weight
    totals = np.bincount(cell, weight, len(state)).astype(float)
    reward, imbalance = _adjusted(clusters, state, totals)
    group, leverage, is_isolated = cell, weight / totals[cell], np.zeros(len(state), bool)
    shares = sparse.diags_array(1 / totals, format="csr")  # groups × cells
    if clusters.time is not None:
        keys, group = np.unique(period * len(state) + cell, return_inverse=True)
        weights = np.bincount(group, weight).astype(float)
        shares, is_isolated = _within_periods(keys // len(state), keys % len(state), weights, state)
    mean = shares.T @ np.bincount(group, reward, shares.shape[0])
    residual = reward - weight * mean[cell]
    if clusters.time is not None:
        in_period = np.bincount(period, weight)[period]
        residual -= weight * np.bincount(period, residual)[period] / in_period
        leverage = leverage + weight / in_period
    leverage = leverage + clusters.covariates.shape[1] / len(unit)
    residual /= np.sqrt(np.maximum(1 - leverage, LEAST_FREEDOM))  # Bell and McCaffrey's correction

    def by_group(values: Floats) -> "sparse.csr_array":
        return sparse.csr_array((values, (unit, group)), (unit.max() + 1, shares.shape[0]))

    # Units × cells would be dense with periods, so the units are summed out first.
    pulls, loads = by_group(residual), by_group(weight)
    products = (shares.T @ (pulls.T @ pulls) @ shares).tocsr()
    spread = (shares.T @ (loads.T @ loads) @ shares).diagonal()
    common = _common_variance(clusters.reward - reward, unit, state[cell], totals, state)
    is_first = sparse.csr_array((np.ones(len(unit)), (unit, cell)), (unit.max() + 1, len(state)))
    return Fitted(
        mean,
        products.diagonal().clip(0) + common,
        shares.power(3).T @ pulls.power(3).sum(axis=0),
        1 / np.maximum(spread, TINY),
        np.bincount(is_first.indices, minlength=len(state)),
        lambda a, b: np.asarray(products[a, b]).ravel() + common[a],
        is_isolated,
        imbalance,
    )


def _adjusted(clusters: Clusters, state: Ints, totals: Floats) -> tuple[Floats, float]:
    """Rewards less what the covariates explain, as in CUPED (Deng and others 2013)."""
    cell, weight = clusters.cell, clusters.weight
    if not clusters.covariates.size:
        return clusters.reward, 0.0

    def centred(sums: Floats, group: Ints) -> Floats:
        return sums - weight * (np.bincount(group, sums) / np.bincount(group, weight))[group]

    within, overall = (
        np.column_stack([centred(column, group) for column in clusters.covariates.T])
        for group in (cell, state[cell])
    )
    sizes = np.maximum(np.linalg.norm(overall, axis=0), TINY)
    within, overall = within / sizes, overall / sizes
    slopes = np.linalg.lstsq(within.T @ within, within.T @ centred(clusters.reward, cell))[0]
    gaps = (np.bincount(cell, x) / np.sqrt(np.bincount(cell, x**2) + TINY) for x in overall.T)
    # Against the covariate's spread in the whole log too, since a small cell may show none.
    spread = np.sqrt(np.bincount(cell, weight**2) / (weight @ weight))
    whole = (np.bincount(cell, x) / spread for x in overall.T)
    imbalance = max(
        float(np.minimum(abs(a), abs(b)).max()) for a, b in zip(gaps, whole, strict=True)
    )
    return clusters.reward - overall @ slopes, imbalance


def _common_variance(
    explained: Floats, unit: Ints, states: Ints, totals: Floats, state: Ints
) -> Floats:
    """The covariates' own average is a sample's too. That moves all of a state's means alike."""
    from scipy import sparse

    if not explained.any():
        return np.zeros(len(state))
    squares = sparse.csr_array((explained, (unit, states))).power(2).sum(axis=0)
    return np.asarray(squares / np.bincount(state, totals) ** 2)[state]


def _periods(times: Floats, block: Ints, state: Ints) -> Ints:
    """Quantiles of each block's times, numbered through the blocks. Equal times stay together."""
    order = np.lexsort((times, block))
    sizes, actions = np.bincount(block), np.bincount(state)
    most = (
        min(MOST_PERIODS, MOST_ENTRIES // int(actions @ actions)) * len(actions) // len(sizes) + 1
    )
    lengths = np.maximum(CLUSTERS_A_PERIOD, sizes // most)[block[order]]
    is_new = (np.diff(times[order], prepend=np.nan) != 0) | (np.diff(block[order], prepend=-1) > 0)
    first = np.maximum.accumulate(np.arange(len(order)) * is_new)
    place = (first - (sizes.cumsum() - sizes)[block[order]]) // lengths
    period = np.empty(len(order), int)
    period[order] = (np.diff(place + block[order] * len(order), prepend=-1) != 0).cumsum() - 1
    return period


def _evened(clusters: Clusters, period: Ints, block: Ints, state: Ints) -> Clusters:
    """Weighted as if each action had kept its share, since an effect may differ between periods."""
    cell, weight, states = clusters.cell, clusters.weight, state[clusters.cell]
    ends = np.zeros(block.max() + 2, int)
    np.maximum.at(ends, block + 1, period + 1)
    stage = block * STAGES + (period - ends[block]) * STAGES // np.diff(ends)[block]
    own_stage = np.unique(stage * len(state) + cell, return_inverse=True)[1]

    def total(group: Ints) -> Floats:
        return np.asarray(np.bincount(group, weight)[group])

    share = total(own_stage) / total(stage)
    factor = np.minimum(total(cell) / total(states) / share, MOST_EVENING)
    reward, covariates = clusters.reward * factor, clusters.covariates * factor[:, None]
    return clusters._replace(weight=weight * factor, reward=reward, covariates=covariates)


def _within_periods(
    period: Ints, cell: Ints, weight: Floats, state: Ints
) -> tuple["sparse.csr_array", Bools]:
    """How each group of one period and cell counts in each cell's mean at the average period."""
    from scipy import sparse

    blocks, isolated = [], []
    for groups in np.split(np.arange(len(cell)), np.flatnonzero(np.diff(state[cell])) + 1):
        row, column = period[groups] - period[groups].min(), cell[groups] - cell[groups].min()
        table = np.zeros((row.max() + 1, column.max() + 1))
        table[row, column] = weight[groups]
        mix, totals = table / table.sum(axis=1, keepdims=True), table.sum(axis=0)
        overlap, identity = table.T @ mix, np.eye(len(totals))
        inverse = np.linalg.pinv(np.diag(totals) - overlap, 1e-10, hermitian=True)
        part = linked(table)
        is_apart = part != part[totals.argmax()]
        centred = inverse @ (identity - totals[:, None] / totals.sum())
        block = 1 / totals.sum() + (identity[column] - mix[row]) @ centred
        blocks.append(sparse.coo_array(identity[column] / totals if is_apart.any() else block))
        isolated.append(np.full(len(totals), is_apart.any()))
    return sparse.block_diag(blocks, format="csr"), np.concatenate(isolated)
