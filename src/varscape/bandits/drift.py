"""A level that all actions' rewards share and that wanders, as with a season or a trend.

reward = the action's mean + level(t) + noise, where the level is a random walk (Muth 1960).
"""

from typing import NamedTuple

import numpy as np

from varscape.bandits.layer import Layer, Sight
from varscape.core.arrays import Floats, Ints
from varscape.core.groups import centred_by, means_by

FEWEST_ROWS, MOST_STRETCHES = 10, 80  # the level is constant over a stretch of outcomes
LEAST_EVIDENCE = 7.0  # the logarithm of a likelihood ratio, against a level that stays
STEPS = 10 ** np.linspace(-3.5, 2.5, 19)  # variances, over that of a stretch's mean
FARTHEST = 4.0  # standard deviations, at which a reward is clipped
LEAST_SWING = 0.04  # of the rewards' spread; a model that is still learning leaves as much
CLEAR_SWING = 3.0  # times the variance of the levels' errors
OWN_DRIFT = 0.3  # the variance of how far each action follows the level, about 1
APART, APART_ERRORS = 0.5, 2.0  # a gap between how far two actions follow the level
SHARE_ERRORS = 3.0  # by which the usual action's share must have fallen
PRIOR_ROWS = 20  # each action's noise is shrunk towards all actions', as if by so many


class Drift(NamedTuple):
    levels: Floats  # at each outcome, about 0
    error: float  # their variance
    gain: float  # the share of an error by which the level follows it
    doubts: Floats  # for each action: the variance of its gap to the leader that the levels leave


def layer_for(sight: Sight, actions: Ints, rewards: Floats, priors: Floats, noise: Floats) -> Layer:
    """With a level, if the rewards drift in a way that no feature explains."""
    layer = Layer.of(sight, actions, rewards, priors, noise, widens=True)
    means = sight.means[np.arange(len(actions)), actions]
    residuals = rewards - means - np.vecdot(sight.features, layer.weights[actions])
    drift = drift_of(residuals, actions, len(noise))
    if not drift or drift.levels.std() < LEAST_SWING:
        return layer
    priors = np.pad(priors, ((0, 0), (0, 1)), constant_values=OWN_DRIFT)
    layer = Layer.of(
        with_level(sight, _clear_levels(drift, actions)),
        actions,
        rewards - drift.levels,
        priors,
        noise,
        widens=True,
    )
    layer.drift[:] = drift.levels[-1], drift.gain
    layer.covariances[:, 0, 0] += drift.doubts
    return layer


def _clear_levels(drift: Drift, actions: Ints) -> Floats:
    """Less the wiggles that are an action's own noise, which it would seem to follow exactly."""
    swings = centred_by(actions, drift.levels)
    variances = means_by(actions, swings**2)
    noise_shares = (CLEAR_SWING * drift.error / (variances + 1e-300)).clip(max=1)
    return np.asarray(drift.levels - swings * noise_shares[actions])


def with_level(sight: Sight, levels: Floats | float) -> Sight:
    features = np.pad(sight.features, ((0, 0), (0, 1)))
    features[:, -1] = levels
    return sight._replace(features=features)


def drift_of(residuals: Floats, actions: Ints, n_actions: int) -> Drift | None:
    """Only how each action's own rewards move counts, since the actions come at different times."""
    count = min(len(actions) // FEWEST_ROWS, MOST_STRETCHES)
    if count < 4:
        return None
    stretches, tries = np.arange(len(actions)) * count // len(actions), np.bincount(actions)
    errors = centred_by(actions, residuals)
    pooled = errors.var() + 1e-300
    noise = (np.bincount(actions, errors**2) + PRIOR_ROWS * pooled) / (tries + PRIOR_ROWS)
    weights, reach = pooled / noise[actions], FARTHEST * noise[actions] ** 0.5
    errors = centred_by(actions, errors.clip(-reach, reach))
    if not errors.any():
        return None
    table = np.bincount(actions * count + stretches, weights, n_actions * count).reshape(-1, count)
    times = table / table.sum(axis=1, keepdims=True).clip(1e-300)  # when each action was tried
    walk = np.tri(count)[:, 1:]  # from steps to levels
    sizes, axes = np.linalg.eigh(walk.T @ (np.diag(table.sum(axis=0)) - table.T @ times) @ walk)
    walk, steps = walk @ axes, STEPS * count / len(actions)
    pulls = np.bincount(stretches, weights * errors) @ walk
    variances = 1 / (1 / steps[:, None] + sizes.clip(0))
    left = 1 - variances @ pulls**2 / (weights @ errors**2)
    evidence = (np.log(variances / steps[:, None]).sum(axis=1) - len(actions) * np.log(left)) / 2
    if evidence[best := evidence.argmax()] < LEAST_EVIDENCE:
        return None
    levels = (walk @ (variances[best] * pulls))[stretches]
    gaps = (times - times[np.bincount(actions[stretches == count - 1]).argmax()]) @ walk
    doubts = times.any(axis=1) * (gaps**2 @ variances[best]) * pooled * left[best]
    gain = min((steps[best] * count / len(actions)) ** 0.5, 0.5)
    error = ((walk - walk.mean(axis=0)) ** 2 @ variances[best]).mean() * pooled * left[best]
    return Drift(levels - levels.mean(), float(error), gain, doubts)


def was_its_own(layer: Layer, actions: Ints, late: int) -> bool:
    """Whether the usual action has moved without the one that leads in the `late` outcomes."""
    if not layer.drift[1]:
        return False
    both = [np.bincount(x).argmax() for x in (actions, actions[-late:])]
    is_usual = actions == both[0]
    if is_usual.mean() - is_usual[-late:].mean() < SHARE_ERRORS * is_usual.std() / late**0.5:
        return False  # where each suits its own cases, either may lead by chance
    doubt = layer.covariances[both, -1, -1].sum() ** 0.5
    return bool(np.ptp(layer.weights[both, -1]) > APART + APART_ERRORS * doubt)
