"""A live bandit's own log, in which the actions were tried at different times."""

import numpy as np
from scipy import special

from varscape.core.arrays import Bools, Floats
from varscape.core.groups import centred_by, means_by
from varscape.data.dataset import Dataset

STRETCHES, DRIFT_LEVEL = (4, 16, 64), 0.01
KNOTS = 16
FEWEST_LATEST, DRIFT_ERRORS = 10, 4.0


def drifts(data: Dataset, errors: Floats, chances: Floats) -> bool:
    """Whether the model's errors move with the rows' order, over long stretches or short."""
    order = np.argsort(data.source_rows)
    errors, actions = errors[order], data.actions[order]
    # A bandit learns whom each action suits, which the model's errors follow without any drift.
    fit = centred_by(actions, chances[order])
    slopes = means_by(actions, fit * errors) / (means_by(actions, fit**2) + 1e-9)
    errors = errors - slopes[actions] * fit
    for count in STRETCHES:
        parts = np.array_split(errors - errors.mean(), min(count, len(errors)))
        sums = np.array([part.sum() for part in parts])
        scores = sums**2 / (errors.var() * len(errors) / len(parts) + 1e-300)
        if special.chdtrc(max(len(parts) - 1, 1), scores.sum()) < DRIFT_LEVEL:
            return True
    # A bandit leaves an action that has dropped, so only its last few tries show that.
    return any(_has_moved(errors[actions == x]) for x in np.unique(actions))


def has_moved_on(data: Dataset) -> bool:
    """Whether a live bandit's propensities are too small to weigh its rows by.

    Unless rewards drift, each action's chance over the whole run serves as well.
    """
    if not data.about.get("is_live") or data.propensities is None:
        return False
    weights, allowed = 1 / data.propensities, data.allowed
    expected = (
        allowed.sets.sum(axis=1)[allowed.codes].sum() if allowed else len(data) * len(data.costs)
    )
    return bool(weights.sum() < 0.8 * expected or weights.max() > len(data) / 20)


def left_behind(data: Dataset) -> Bools:
    """The actions that its later half has too seldom to show whether their rewards drift."""
    later = data.actions[np.argsort(data.source_rows)[len(data) // 2 :]]
    return np.bincount(later, minlength=len(data.costs)) < FEWEST_LATEST


def times(data: Dataset) -> Floats:
    """Rows × hat functions of their places in the log."""
    places = data.source_rows.argsort().argsort() * (KNOTS - 1) / len(data)
    return np.asarray((1 - abs(places[:, None] - np.arange(KNOTS))).clip(0), np.float32)


def _has_moved(errors: Floats) -> bool:
    """Whether the latest of them, however many, differ clearly from those before."""
    late = np.arange(FEWEST_LATEST, len(errors) - FEWEST_LATEST)
    centred = errors[::-1] - errors.mean()
    sums, squares = centred.cumsum()[late - 1], (centred**2).cumsum()[late - 1]
    variances = np.maximum(squares, late * errors.var()) * (1 - late / len(errors))
    return bool((sums**2 > DRIFT_ERRORS**2 * variances).any())
