"""A linear member: slopes that all actions share, plus each action's own, by empirical Bayes."""

import numpy as np

from varscape.core.arrays import Floats
from varscape.core.groups import rows_by
from varscape.deep.networks import Net
from varscape.rewards.examples import Examples, Target
from varscape.rewards.members import Member, chances, within

MOST_WORK = 50_000_000  # actions × inputs³; beyond it, the networks stand in
PRIORS = np.logspace(-7, 4, 23)  # a slope's variance, over the noise's
LEVEL_PRECISION = 4.0  # of an action's logit, about all actions'; it keeps each one finite
ROWS_AT_ONCE = 50_000
NEWTON_STEPS, MOST_LOGIT, LEAST_WEIGHT = 4, 10, 1e-3


def fit(examples: Examples, target: Target, earlier: Member | None = None) -> Member:
    """Chances take a few steps of Newton's method, or only one from an `earlier` member."""
    member = earlier if earlier and earlier.is_chance and target.is_chance else None
    for _ in range(NEWTON_STEPS if target.is_chance and not member else 1):
        products, counts = _products(examples, target, member)
        member = Member(_solved(products, counts), target.is_chance, target.scale, examples.reach)
    assert member
    return member


def _products(examples: Examples, target: Target, member: Member | None) -> tuple[Floats, Floats]:
    """For each action, the weighted products of the columns 1, the inputs and the response."""
    products = np.zeros((examples.n_actions, *[examples.n_inputs + 2] * 2))
    for action, own in enumerate(rows_by(examples.actions, examples.n_actions)):
        for rows in np.array_split(own, len(own) // ROWS_AT_ONCE + 1):
            table = np.ones((len(rows), examples.n_inputs + 2))
            table[:, 1:-1] = within(examples.states(examples.rows[rows]), examples.reach)
            table[:, -1] = target.values[rows]
            if target.is_chance:
                logits = np.full(len(rows), target.start)
                if member:
                    slopes, level = (
                        np.asarray(member.arrays[x])[0, :, action] for x in ("w0", "b0")
                    )
                    logits = _sound(table[:, 1:-1] @ slopes + level, table[:, -1])
                weights = np.maximum((means := chances(logits)) * (1 - means), LEAST_WEIGHT)
                table[:, -1] = logits + (table[:, -1] - means) / weights
                table *= np.sqrt(weights)[:, None]
            products[action] += table.T @ table
    if target.is_chance:
        usual = np.r_[1, np.zeros(examples.n_inputs), target.start]
        products += LEVEL_PRECISION * np.outer(usual, usual)
    return products, np.bincount(examples.actions, minlength=examples.n_actions).astype(float)


def _sound(logits: Floats, values: Floats) -> Floats:
    """Or the values' own rate, if that fits better: Newton's method diverges from far off."""
    rate = (values.sum() + 0.5) / (len(values) + 1)
    starts = logits.clip(-MOST_LOGIT, MOST_LOGIT), np.full(len(values), np.log(rate / (1 - rate)))
    return min(starts, key=lambda x: float(np.logaddexp(0, x).sum() - values @ x))


def _solved(products: Floats, counts: Floats) -> Net:
    totals, sums, freedom = products[:, 0, 0], products[:, 0, 1:], (counts - 1).clip(0)
    means = sums / np.maximum(totals, 1e-12)[:, None]
    centred = products[:, 1:, 1:] - sums[:, :, None] * means[:, None]
    inputs, cross, squares = centred[:, :-1, :-1], centred[:, :-1, -1], centred[:, -1, -1]
    (shared,) = _ridge(*(x.sum(axis=0, keepdims=True) for x in (inputs, cross, squares, freedom)))
    left = squares - 2 * cross @ shared + inputs @ shared @ shared
    slopes = shared + _ridge(inputs, cross - inputs @ shared, left, freedom)
    levels = means[:, -1] - np.vecdot(slopes, means[:, :-1])
    levels = np.where(counts > 0, levels, counts @ levels / counts.sum())
    arrays = {"w0": slopes.T[None], "b0": levels[None, None]}
    return {name: np.array(x, np.float32, order="C") for name, x in arrays.items()}


def is_affordable(examples: Examples) -> bool:
    return examples.n_actions * examples.n_inputs**3 <= MOST_WORK


def _ridge(inputs: Floats, cross: Floats, squares: Floats, n: Floats) -> Floats:
    """Each group has its own noise. The prior that they share has the best marginal likelihood."""
    sizes, axes = np.linalg.eigh(inputs)
    sizes, along = sizes.clip(0)[None], np.vecmat(cross, axes)[None]
    shrunk = along / (sizes + 1 / PRIORS[:, None, None])
    left = (squares - np.vecdot(shrunk, along)).clip(0) + 1e-9 * abs(squares).sum() + 1e-30
    misfit = n * np.log(left) + np.log1p(sizes * PRIORS[:, None, None]).sum(axis=2)
    return np.asarray(np.matvec(axes, shrunk[misfit.sum(axis=1).argmin()]))
