"""Whether a log's propensities can be right, and what they know about its rewards."""

import numpy as np
from numpy.random import Generator
from scipy import special

from varscape.analysis.assignment import check_direction, weight_gaps
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.core.groups import centred_by
from varscape.data.dataset import Dataset
from varscape.ope.behaviour import Behaviour

CONFOUNDED_LEVEL = 0.01
RAREST_SHARE = 0.01  # of the rows, whose weights are capped when the rows are thinned
CHECKED_ACTIONS = 10  # those with the most weight


def check(data: Dataset, chances: Floats, behaviour: Behaviour) -> None:
    """Right weights add up to at most the rows, for each action or any rule that picks one."""
    weights, sample = 1 / chances, behaviour.sample()
    check_direction(data.title, chances, data.actions, data.unit_numbers)
    suspects = np.argsort(-np.bincount(data.actions, weights))[:CHECKED_ACTIONS]
    for action in suspects:
        whose = f"Those of '{data.action_space.labels[action]}'"
        _check_total(data, slice(None), weights * (data.actions == action), whose)
    if behaviour.members:
        is_usual = behaviour.favourites(sample) == data.actions[sample]
        whose = "The actions depend on the observations, and those of the usual ones"
        _check_total(data, sample, weights[sample] * is_usual, whose)


def _check_total(data: Dataset, rows: Ints | slice, weights: Floats, whose: str) -> None:
    by_unit, total = np.bincount(data.unit_numbers[rows], weights), weights.sum(keepdims=True)
    count = np.array([float(len(weights))])
    if total[0] > count[0] and weight_gaps(total, count, total**2 / (by_unit @ by_unit))[0] > 0:
        raise InputError(
            f"{data.title}: the propensities cannot be right. {whose} stand for {total[0]:,.0f} "
            f"rows, where there are {len(weights):,}. Each must be the probability of the action "
            "in its own row. Mend them, or give --propensity '' to have them estimated. "
            "If whole groups of rows got one action, name their column with --unit."
        )


def check_exclusions(data: Dataset, choices: Ints, most: float) -> None:
    """A policy must be able to tell the cases that could get only one action."""
    if data.propensities is None:
        return
    if (count := ((data.propensities >= 1) & (choices != data.actions)).sum()) > most * len(data):
        raise InputError(
            f"{data.title}: {count:,} rows have the propensity 1, so no other action was tried "
            "there, but a policy cannot tell them from the rest. Give a column that marks them, in "
            "--obs or as --allowed. If they are like the rest, leave them out."
        )


def know_more(chances: Floats, actions: Ints, errors: Floats, noise: Floats) -> bool:
    """Whether the propensities know something about rewards that the observations do not."""
    rarity = centred_by(actions, weights := 1 / chances)
    pulls = np.bincount(actions, rarity * errors)
    variances = np.bincount(actions, rarity**2 * np.maximum(noise, errors**2))
    varies = variances > 1e-12 * np.bincount(actions, weights**2 * noise)
    if not varies.any():
        return False
    statistic = (pulls[varies] ** 2 / variances[varies]).sum()
    return bool(special.chdtrc(varies.sum(), statistic) < CONFOUNDED_LEVEL)


def thinned(chances: Floats, rng: Generator) -> Bools:
    """Rows that, by their propensities, look as if actions had been given at random."""
    return np.asarray(rng.random(len(chances)) * chances < np.quantile(chances, RAREST_SHARE))
