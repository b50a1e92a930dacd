"""Empirical Bayes over many cells: each one's mean and noise, given all the others.

A cell's mean is drawn from N(centre, spread²), and its σ from a grid of scales. The centre, the
spread and the scales' weights are fitted across cells. A mean's posterior is then a mixture of
normals, one for each scale. The constants are heuristics, and are not derived.
"""

import math
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints, Records
from varscape.core.jit import jitable, subroutine
from varscape.estimators import cells
from varscape.estimators.cells import Cell

SCALES = 1.9 ** np.arange(-8.0, 4.0)  # times the overall standard deviation
LOG_SCALES, N_SCALES = np.log(SCALES), len(SCALES)
SCALE_SAMPLES = 4  # a scale counts as this many samples beside a cell's own, which fills the gaps
PSEUDO_CELLS = 10  # spread over all scales, so that none is ever ruled out
OUTLIER, OUTLIER_SHARE = 4.0, 0.4  # past two spreads, a cell widens its own prior: heavy tails
INFLATION, FEW_CELLS = 1.6, 40  # a spread fitted to few cells is too small more often than not
SPREAD_FLOOR, SCALE_FLOOR = 0.25, 1e-6  # the least spread², as shares of the variances seen
NOISY_WEIGHT = 10  # a cell that has shown noise outweighs this many that have not
TEMPERING = 0.75  # of the likelihood of a few samples' spread, which for Gaussian noise would be 1
# A sample shows kurtosis once its cell has enough others, and one outlier shows only so much.
KURTOSIS_AFTER, MOST_FOURTH_POWER = 10, 2_000
KURTOSIS_PRIOR, HEAVY_KURTOSIS = 50, 5  # samples that shrink it; and where heavy tails begin
MOST_DOUBT = 20  # samples
LEAST_LOG_CHANCE, LEAST_WEIGHT, MOST_Z = -25, 1e-4, 6  # past these a term is not worth computing
NEWTON_STEPS, NEWTON_TOLERANCE = 20, 0.02
CHANCE, MEAN, VARIANCE, NOISE = range(4)
BELIEF = np.dtype([*cells.MOMENTS.descr, ("estimate", "f8"), ("noise", "f8"), ("ignorance", "f8")])
_FITTED = ("centre", "spread2", "scale", "pooled", "typical", "noisy_share")  # by `refit`
_OBSERVED = ("fourth", "judged", "low", "high")  # fourth powers' sum and count, and the range


class Population(NamedTuple):
    prior: Records  # one record
    weights: Floats  # of each scale
    tallies: Floats  # the expected number of cells at each scale
    posterior: Floats  # of the last cell updated: CHANCE, MEAN, VARIANCE and NOISE × scales
    one_noise: bool  # gives every cell the pooled noise


def create_population(one_noise: bool) -> Population:
    prior = np.zeros(1, [(name, "f8") for name in _FITTED + _OBSERVED])
    prior["low"], prior["high"] = np.inf, -np.inf
    weights, posterior = np.full(N_SCALES, 1 / N_SCALES), np.zeros((NOISE + 1, N_SCALES))
    return Population(prior, weights, np.zeros(N_SCALES), posterior, one_noise)


@jitable
def observe(population: Population, cell: Cell, x: float) -> bool:
    """Returns whether `x` is so far beyond the range seen that the fit is out of date."""
    prior = population.prior[0]
    if cell["n"] >= KURTOSIS_AFTER and cell["m2"] > 0:
        z2 = (x - cell["mean"]) ** 2 / cells.live_variance(cell)
        prior["fourth"] += min(z2**2, MOST_FOURTH_POWER)
        prior["judged"] += 1
    cells.observe(cell, x)
    reach = prior["high"] - prior["low"]
    prior["low"], prior["high"] = min(prior["low"], x), max(prior["high"], x)
    return bool(prior["high"] - prior["low"] > 2 * reach)


@subroutine
def update_posterior(population: Population, cell: Cell) -> None:
    """Fills `population.posterior`, and the cell's estimate, noise and ignorance."""
    prior, post, n, m2 = population.prior[0], population.posterior, cell["n"], cell["m2"]
    offset, reach2 = cell["mean"] - prior["centre"], (prior["high"] - prior["low"]) ** 2
    if not (prior["spread2"] > 0 and reach2 > 0):
        post[CHANCE], post[MEAN], post[VARIANCE] = 1 / N_SCALES, cell["mean"], 0.0
        cell["estimate"], cell["noise"], cell["ignorance"] = cell["mean"], 0.0, 0.0
        return
    # A cell that is far noisier than the others may be unlike them, even where its mean is not yet.
    unlike = offset**2 + max(cells.live_variance(cell) - OUTLIER * prior["typical"], 0.0) / n
    spread2 = prior["spread2"] + OUTLIER_SHARE * max(unlike - OUTLIER * prior["spread2"], 0.0)
    # Equal samples may mean that noise is rare, as clicks are, rather than small.
    rare = prior["pooled"] * reach2 / (reach2 + n * prior["pooled"]) if n > 1 else 0.0
    # With heavy tails, a few samples have usually missed the tail.
    kurtosis = prior["fourth"] / (prior["judged"] + KURTOSIS_PRIOR)
    doubt = min(max(kurtosis - HEAVY_KURTOSIS, 0.0) / 2, MOST_DOUBT)
    missed, best = prior["typical"] * doubt / (doubt + n), -np.inf
    for j in range(N_SCALES):
        variance = (prior["scale"] * SCALES[j]) ** 2
        fit, noise = -(n - 1) * variance / reach2, max(variance, rare)
        if m2 > 0:
            fit = -TEMPERING * ((n - 1) * LOG_SCALES[j] + m2 / (2 * variance))
            noise = max((SCALE_SAMPLES * variance + m2) / (SCALE_SAMPLES + n - 1), missed)
        noise = (prior["pooled"] or prior["scale"] ** 2) if population.one_noise else noise
        precision = 1 / (spread2 + noise / n)
        post[CHANCE, j] = fit - offset**2 / 2 * precision
        post[MEAN, j] = prior["centre"] + offset * spread2 * precision
        post[VARIANCE, j], post[NOISE, j] = spread2 * noise / n * precision, noise
        best = max(best, post[CHANCE, j])
    mass = mean = 0.0
    for j in range(N_SCALES):
        fit, post[CHANCE, j] = post[CHANCE, j] - best, 0.0
        if fit > LEAST_LOG_CHANCE:
            density = math.exp(fit) / math.sqrt(spread2 + post[NOISE, j] / n)
            post[CHANCE, j] = population.weights[j] * density
        mass, mean = mass + post[CHANCE, j], mean + post[CHANCE, j] * post[MEAN, j]
    mean, noise, ignorance = mean / mass, 0.0, 0.0
    for j in range(N_SCALES):
        post[CHANCE, j] /= mass
        noise += post[CHANCE, j] * post[NOISE, j]
        ignorance += post[CHANCE, j] * (post[VARIANCE, j] + (post[MEAN, j] - mean) ** 2)
    cell["estimate"], cell["noise"], cell["ignorance"] = mean, noise, ignorance


@subroutine
def refit(population: Population, beliefs: Records, among: Ints) -> None:
    """One step of expectation–maximisation over `beliefs[among]`."""
    count = _fit_means(population.prior[0], beliefs, among)
    if not count:
        return
    # Where repeated samples have always been equal, noise is unlikely anywhere.
    noisy = population.prior[0]["noisy_share"] ** 2
    population.tallies[:] = PSEUDO_CELLS * noisy / N_SCALES
    population.tallies[0] += PSEUDO_CELLS * (1 - noisy)
    for i in among:
        if beliefs[i]["n"]:
            update_posterior(population, beliefs[i])
            for j in range(N_SCALES):
                population.tallies[j] += population.posterior[CHANCE, j]
    for j in range(N_SCALES):
        population.weights[j] = population.tallies[j] / (count + PSEUDO_CELLS)


@jitable
def _fit_means(prior: Cell, beliefs: Records, among: Ints) -> float:
    """Cells count by their precision. Returns how many have samples."""
    count = weight = centre = within = squares = samples = noisy = repeated = 0.0
    for i in among:
        cell = beliefs[i]
        if cell["n"]:
            precision = _precision(prior, cell)
            weight, centre = weight + precision, centre + precision * cell["mean"]
            count, within = count + 1, within + cells.live_variance(cell)
            squares, samples = squares + cell["m2"], samples + cell["n"] - 1
            noisy, repeated = noisy + (cell["m2"] > 0), repeated + (cell["n"] > 1)
    if not count:
        return 0.0
    centre, between, sampling, plain = centre / weight, 0.0, 0.0, 0.0
    for i in among:
        cell = beliefs[i]
        if cell["n"]:
            share, square = _precision(prior, cell) / weight, (cell["mean"] - centre) ** 2
            between, plain = between + share * square, plain + square
            sampling += share * cell["noise"] / cell["n"]
    prior["centre"], prior["scale"] = centre, math.sqrt((plain + within) / count)
    least = max(SPREAD_FLOOR * max(between, sampling), SCALE_FLOOR * prior["scale"] ** 2)
    prior["spread2"] = max(between - sampling / 2, least) * (INFLATION + FEW_CELLS / count**2)
    prior["typical"] = within / count
    prior["pooled"] = squares / max(samples, 1.0)
    prior["noisy_share"] = min((1 + NOISY_WEIGHT * noisy) / (1 + repeated), 1.0)
    return count


@jitable
def _precision(prior: Cell, cell: Cell) -> float:
    return 1 / (prior["spread2"] + cell["noise"] / cell["n"]) if prior["spread2"] > 0 else 1.0


@jitable
def tries_to_match(cell: Cell) -> float:
    """New tries must match its own, and half of what its prior counts for."""
    counted = cell["noise"] / cell["ignorance"] if cell["ignorance"] else 0.0
    return float(max(cell["n"], (cell["n"] + counted) / 2))


@subroutine
def value_of_information(
    posterior: Floats, mean: float, share: float, extra: float, odds: float
) -> float:
    """The b at which b = odds·E(error − b)⁺: the largest loss per try that learning repays.

    The error is `share` times the last updated mean's, plus a normal one of variance `extra`.
    """
    value = 0.0
    for _ in range(NEWTON_STEPS):  # it rises to the root because the gain is convex
        gain = slope = 0.0
        for j in range(N_SCALES):
            if posterior[CHANCE, j] * odds < LEAST_WEIGHT:
                continue
            std = math.sqrt(share**2 * posterior[VARIANCE, j] + extra)
            z = (value - share * (posterior[MEAN, j] - mean)) / std if std else np.inf
            if z < MOST_Z:
                above, density = math.erfc(z / 2**0.5) / 2, math.exp(-z * z / 2) / math.tau**0.5
                gain += posterior[CHANCE, j] * std * (density - z * above)
                slope += posterior[CHANCE, j] * above
        change = (odds * gain - value) / (1 + odds * slope)
        value += change
        if change <= NEWTON_TOLERANCE * value:
            break
    return value
