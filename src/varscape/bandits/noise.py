"""How noisy `vlm_context` takes rewards to be, from the errors of its later forecasts.

A reward's variance is its action's times its case's. Errors are in units of the rewards' spread.
"""

from collections.abc import Callable

import numpy as np

from varscape.bandits.history import Outcomes
from varscape.bandits.running_model import Base
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import means_by, rows_by
from varscape.rewards.examples import has_two_values
from varscape.rewards.stacking import are_flat

EARLY_SHARE = 3  # one in so many forecasts, the first, are mostly ignorance
LEAST_NOISE = 0.05  # of the variance that is at stake
FEWEST_TRIES = 2  # at which an action's own noise counts half, if it is above the pooled
PATIENCE = 2  # the same if it is below, times the errors' kurtosis
FEWEST_ERRORS, MOST_ERRORS = 60, 4_000  # from which the cases' noise is measured
CLEAR_RATIO, QUIET_SHARE = 10, 0.2  # so many cases must be so much quieter, for that to count
PLAIN_KURTOSIS = 3
RIDGE, LEAST_VARIANCE, BANDS = 0.5, 1e-8, 6

type ByCase = Callable[[Floats, Floats], Floats]  # means and features to a factor of the noise


def of_actions(errors: Floats, rewards: Floats, actions: Ints, count: int, pools: bool) -> Floats:
    """Heavy tails make it slow to count, but too little would close an action for good."""
    groups = rows_by(actions, count)
    recent = np.concatenate([rows[len(rows) // EARLY_SHARE :] for rows in groups])
    owners, squares = actions[recent], errors[recent] ** 2
    if len(squares) < count or not squares.any():
        return np.ones(count)
    pooled = min(squares.mean(), 1.0)
    if pools:
        return np.full(count, max(pooled, LEAST_NOISE))
    tries = np.bincount(owners, minlength=count)
    measured = means_by(owners, squares, count)
    relative = squares / (measured[owners] + 1e-9 * pooled)
    slowness = PATIENCE * np.mean(relative**2) / relative.mean() ** 2
    shares = tries / (tries + np.where(measured > pooled, FEWEST_TRIES, slowness))
    noise = np.maximum(shares * measured + (1 - shares) * pooled, LEAST_NOISE)
    return np.asarray(np.maximum(noise, [_early_jackpots(rewards[rows]) for rows in groups]))


def _early_jackpots(rewards: Floats) -> float:
    """The variance of the early rewards that are beyond all the later ones."""
    early, later = np.split(rewards, [len(rewards) // EARLY_SHARE])
    beyond = (early - later.max(initial=-np.inf)).clip(0)
    return float(beyond @ beyond / max(len(rewards), 1))


def by_case(outcomes: Outcomes, base: Base, scale: float) -> ByCase | None:
    count = base.means.shape[1]
    rows = _telling_rows(outcomes.rewards, outcomes.actions, count)
    if not rows.any():
        return None
    if has_two_values(rewards := outcomes.rewards[rows]):
        mix = np.bincount(outcomes.actions[rows], minlength=count) / len(rewards)
        by_means = _of_chances(rewards, mix, base.means[rows])
        return lambda means, features: by_means(means)
    errors, at_stake = outcomes.errors[rows] / scale, base.departures / scale**2
    by_features = _of_cases(errors, base.features[rows], at_stake)
    return (lambda means, features: by_features(features)) if by_features else None


def _telling_rows(rewards: Floats, actions: Ints, count: int) -> Bools:
    """Without the actions that are quiet in any case, such as declining a loan."""
    varies = np.array([len(x) and np.ptp(rewards[x]) for x in rows_by(actions, count)]) > 0
    return np.asarray((varies & ~are_flat(actions, rewards, count))[actions])


def _of_chances(rewards: Floats, mix: Floats, means: Floats) -> Callable[[Floats], Floats]:
    """A factor for each row of means, where `rewards` take two values and so follow their mean."""
    is_high, scores = rewards > rewards.min(), means @ mix
    centre = scores.mean()
    # The model's means are shrunk, so the chances are measured afresh along them.
    slope = max(float((scores - centre) @ is_high / (len(scores) * scores.var() + 1e-300)), 0)

    def variances(means: Floats) -> Floats:
        chances = (is_high.mean() + slope * (means @ mix - centre)).clip(0, 1)
        return np.asarray(chances * (1 - chances))

    usual = variances(means).mean() + 1e-300
    return lambda means: (variances(means) / usual).clip(1 / CLEAR_RATIO, CLEAR_RATIO)


def _of_cases(
    errors: Floats, features: Floats, at_stake: float
) -> Callable[[Floats], Floats] | None:
    """A factor for each row of features, if many cases are far quieter than one noise would say.

    Large customers would otherwise drown the small ones. `at_stake` is the variance of what
    choosing changes.
    """
    rows = slice(max(len(errors) // EARLY_SHARE, len(errors) - MOST_ERRORS), None)
    squares, seen = errors[rows] ** 2 + LEAST_VARIANCE, features[rows].astype(float)
    if len(squares) < FEWEST_ERRORS:
        return None
    logs = np.log(squares) - np.log(squares).mean()
    slopes = np.linalg.solve(seen.T @ seen + RIDGE * np.eye(len(seen.T)), seen.T @ logs)
    # Logarithms order the cases, but overlook rare large errors. So each band is measured.
    scores = seen @ slopes
    bands = np.digitize(scores, np.linspace(scores.min(), scores.max(), BANDS + 1)[1:-1])
    is_full = (counts := np.bincount(bands)) >= FEWEST_ERRORS / BANDS
    centres, levels = (means_by(bands, x)[is_full] for x in (scores, squares))
    # Where one band has rare large errors, another may not have met its own yet.
    excess = max((means_by(bands, squares**2)[is_full] / levels**2).max() - PLAIN_KURTOSIS, 0)
    levels = np.maximum(levels, squares.mean() * excess / (excess + counts[is_full]))
    pooled = np.clip(squares.mean(), LEAST_NOISE, 1)
    levels = np.log((np.maximum.accumulate(levels) + LEAST_NOISE * at_stake) / pooled)

    def factors(features: Floats) -> Floats:
        return np.asarray(np.exp(np.interp(features @ slopes, centres, levels)))

    return factors if np.quantile(factors(seen), QUIET_SHARE) * CLEAR_RATIO < 1 else None
