"""Empirical Bayes over many cells: each one's mean and noise, given all the others.

A cell's mean is drawn from N(centre, spread²), and its σ from a ladder of scales. The centre, the
spread and the rungs' weights are fitted across cells. A mean's posterior is then a mixture of
normals, one for each rung.
"""

import math
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Array, Floats
from varscape.core.jit import jitable, subroutine
from varscape.estimators import cells
from varscape.estimators.cells import Cell

LADDER = 1.9 ** np.arange(-8.0, 4.0)  # times the overall standard deviation
LOG_LADDER, RUNGS = np.log(LADDER), len(LADDER)
RUNG_SAMPLES = 4  # a rung counts as this many samples beside a cell's own, which fills the gaps
IMAGINED_CELLS = 10  # spread over all rungs, so that no scale is ever ruled out
OUTLIER, OUTLIER_SHARE = 4.0, 0.4  # past two spreads, a cell widens its own prior: heavy tails
INFLATION, FEW_CELLS = 1.6, 40  # a spread fitted to few cells is too small more often than not
MOST_DOUBT = 20  # samples
TRUST = 0.75  # in the spread of a few samples, which Gaussian noise alone would give 1
CHANCE, MEAN, VARIANCE, NOISE = range(4)
BELIEF = np.dtype([*cells.MOMENTS.descr, ("estimate", "f8"), ("noise", "f8"), ("ignorance", "f8")])
_PRIOR = (
    "centre",
    "spread2",
    "scale",
    "pooled",
    "typical",
    "noisy_share",
    "fourth",
    "judged",
    "low",
    "high",
)


class Population(NamedTuple):
    prior: Array  # one record
    weights: Floats
    recorders: Floats
    posterior: Floats  # of the last cell assessed: CHANCE, MEAN, VARIANCE and NOISE by rung
    one_noise: bool  # gives every cell the pooled noise


def create_population(one_noise: bool) -> Population:
    prior = np.zeros(1, [(name, "f8") for name in _PRIOR])
    prior["low"], prior["high"] = np.inf, -np.inf
    weights = np.full(RUNGS, 1 / RUNGS)
    return Population(prior, weights, np.zeros(RUNGS), np.zeros((4, RUNGS)), one_noise)


@jitable
def observe(population: Population, cell: Cell, x: float) -> bool:
    """Returns whether `x` is so far beyond the range seen that the fit is out of date."""
    prior = population.prior[0]
    if cell["n"] >= 10 and cell["m2"] > 0:
        prior["fourth"] += min(((x - cell["mean"]) ** 2 / cells.live_variance(cell)) ** 2, 2_000)
        prior["judged"] += 1
    cells.observe(cell, x)
    reach = prior["high"] - prior["low"]
    prior["low"], prior["high"] = min(prior["low"], x), max(prior["high"], x)
    return bool(prior["high"] - prior["low"] > 2 * reach)


@subroutine
def assess(population: Population, cell: Cell) -> None:
    """Fills `population.posterior`, and the cell's estimate, noise and ignorance."""
    prior, post, n, m2 = population.prior[0], population.posterior, cell["n"], cell["m2"]
    offset, reach2 = cell["mean"] - prior["centre"], (prior["high"] - prior["low"]) ** 2
    if not (prior["spread2"] > 0 and reach2 > 0):
        post[CHANCE], post[MEAN], post[VARIANCE] = 1 / RUNGS, cell["mean"], 0.0
        cell["estimate"], cell["noise"], cell["ignorance"] = cell["mean"], 0.0, 0.0
        return
    spread2 = prior["spread2"] + OUTLIER_SHARE * max(offset**2 - OUTLIER * prior["spread2"], 0.0)
    # Equal samples may mean that noise is rare, as clicks are, rather than small.
    rare = prior["pooled"] * reach2 / (reach2 + n * prior["pooled"]) if n > 1 else 0.0
    # With heavy tails, a few samples have usually missed the tail.
    doubt = min(max(prior["fourth"] / (prior["judged"] + 50) - 5, 0.0) / 2, MOST_DOUBT)
    missed, best = prior["typical"] * doubt / (doubt + n), -np.inf
    for j in range(RUNGS):
        rung = (prior["scale"] * LADDER[j]) ** 2
        fit, noise = -(n - 1) * rung / reach2, max(rung, rare)
        if m2 > 0:
            fit = -TRUST * ((n - 1) * LOG_LADDER[j] + m2 / (2 * rung))
            noise = (RUNG_SAMPLES * rung + m2) / (RUNG_SAMPLES + n - 1)
            noise = max(noise, missed)
        noise = (prior["pooled"] or prior["scale"] ** 2) if population.one_noise else noise
        precision = 1 / (spread2 + noise / n)
        post[CHANCE, j] = fit - offset**2 / 2 * precision
        post[MEAN, j] = prior["centre"] + offset * spread2 * precision
        post[VARIANCE, j], post[NOISE, j] = spread2 * noise / n * precision, noise
        best = max(best, post[CHANCE, j])
    mass = mean = 0.0
    for j in range(RUNGS):
        fit, post[CHANCE, j] = post[CHANCE, j] - best, 0.0
        if fit > -25:
            density = math.exp(fit) / math.sqrt(spread2 + post[NOISE, j] / n)
            post[CHANCE, j] = population.weights[j] * density
        mass, mean = mass + post[CHANCE, j], mean + post[CHANCE, j] * post[MEAN, j]
    mean, noise, ignorance = mean / mass, 0.0, 0.0
    for j in range(RUNGS):
        post[CHANCE, j] /= mass
        noise += post[CHANCE, j] * post[NOISE, j]
        ignorance += post[CHANCE, j] * (post[VARIANCE, j] + (post[MEAN, j] - mean) ** 2)
    cell["estimate"], cell["noise"], cell["ignorance"] = mean, noise, ignorance


@subroutine
def refit(population: Population, beliefs: Array, among: Array) -> None:
    """One step of expectation–maximisation over `beliefs[among]`."""
    count = _fit_means(population.prior[0], beliefs, among)
    if not count:
        return
    # Where repeated samples have always been equal, noise is unlikely anywhere.
    noisy = population.prior[0]["noisy_share"] ** 2
    population.recorders[:] = IMAGINED_CELLS * noisy / RUNGS
    population.recorders[0] += IMAGINED_CELLS * (1 - noisy)
    for i in among:
        if beliefs[i]["n"]:
            assess(population, beliefs[i])
            for j in range(RUNGS):
                population.recorders[j] += population.posterior[CHANCE, j]
    for j in range(RUNGS):
        population.weights[j] = population.recorders[j] / (count + IMAGINED_CELLS)


@jitable
def _fit_means(prior: Cell, beliefs: Array, among: Array) -> float:
    """Cells count by their precision. Returns how many have samples."""
    count = weight = centre = within = squares = samples = noisy = repeated = 0.0
    for i in among:
        cell = beliefs[i]
        if cell["n"]:
            count, weight = count + 1, weight + _precision(prior, cell)
            centre, within = (
                centre + _precision(prior, cell) * cell["mean"],
                within + cells.live_variance(cell),
            )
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
    spread2 = max(between - sampling / 2, between / 4, sampling / 4, 1e-6 * prior["scale"] ** 2)
    prior["spread2"] = spread2 * (INFLATION + FEW_CELLS / count**2)
    prior["typical"] = within / count
    prior["pooled"] = squares / max(samples, 1.0)
    prior["noisy_share"] = min((1 + 10 * noisy) / (1 + repeated), 1.0)
    return count


@jitable
def _precision(prior: Cell, cell: Cell) -> float:
    variance: float = prior["spread2"] + cell["noise"] / cell["n"]
    return 1 / variance if prior["spread2"] > 0 else 1.0


@subroutine
def worth_of_learning(
    posterior: Floats, mean: float, share: float, extra: float, odds: float
) -> float:
    """The b at which b = odds·E(error − b)⁺: the largest loss per try that learning repays.

    The error is `share` times the last assessed mean's, plus a normal one of variance `extra`.
    """
    worth = 0.0
    for _ in range(20):  # Newton's method, which rises to the root because the gain is convex
        gain = slope = 0.0
        for j in range(RUNGS):
            if posterior[CHANCE, j] * odds < 1e-4:
                continue
            std = math.sqrt(share**2 * posterior[VARIANCE, j] + extra)
            z = (worth - share * (posterior[MEAN, j] - mean)) / std if std else np.inf
            if z < 6:
                above, density = math.erfc(z / 2**0.5) / 2, math.exp(-z * z / 2) / math.tau**0.5
                gain += posterior[CHANCE, j] * std * (density - z * above)
                slope += posterior[CHANCE, j] * above
        change = (odds * gain - worth) / (1 + odds * slope)
        worth += change
        if change <= 0.02 * worth:
            break
    return worth
