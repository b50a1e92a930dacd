"""A linear member: slopes that all actions share, plus each action's own, by empirical Bayes."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.rewards.examples import Examples
from varscape.rewards.members import REACH, Member

MOST_WORK = 50_000_000  # actions × inputs³; beyond it, the networks stand in
PRIORS = np.logspace(-7, 4, 23)  # a slope's variance, over the noise's
ROWS_AT_ONCE = 50_000


class Moments(NamedTuple):
    """For each action, the products of the columns 1, the inputs and the reward."""

    products: Floats

    @classmethod
    def of(cls, examples: Examples, scale: float) -> "Moments":
        products = np.zeros((examples.n_actions, *[examples.n_inputs + 2] * 2))
        for action, rows in enumerate(by_action(examples.actions, examples.n_actions)):
            for part in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
                states = examples.states(examples.rows[part]).clip(-REACH, REACH)
                table = np.column_stack(
                    [np.ones(len(part)), states, examples.rewards[part] / scale]
                )
                products[action] += table.T @ table
        return cls(products)

    def member(self, scale: float) -> Member:
        n, sums = self.products[:, 0, 0], self.products[:, 0, 1:]
        means = sums / np.maximum(n, 1)[:, None]
        centred = self.products[:, 1:, 1:] - sums[:, :, None] * means[:, None]
        inputs, cross, squares = centred[:, :-1, :-1], centred[:, :-1, -1], centred[:, -1, -1]
        pooled = (x.sum(axis=0, keepdims=True) for x in (inputs, cross, squares, (n - 1).clip(0)))
        (shared,) = _ridge(*pooled)
        left = squares - 2 * cross @ shared + inputs @ shared @ shared
        slopes = shared + _ridge(inputs, cross - inputs @ shared, left, (n - 1).clip(0))
        levels = means[:, -1] - np.vecdot(slopes, means[:, :-1])
        levels = np.where(n > 0, levels, n @ levels / n.sum())
        arrays = {"w0": slopes.T[None], "b0": levels[None, None]}
        return Member(
            {k: np.array(x, np.float32, order="C") for k, x in arrays.items()}, False, scale
        )


def is_affordable(examples: Examples) -> bool:
    return examples.n_actions * examples.n_inputs**3 <= MOST_WORK


def by_action(actions: Ints, n_actions: int) -> list[Ints]:
    counts = np.bincount(actions, minlength=n_actions)
    return np.split(np.argsort(actions, kind="stable"), counts.cumsum()[:-1])


def _ridge(inputs: Floats, cross: Floats, squares: Floats, n: Floats) -> Floats:
    """Each group has its own noise. The prior that they share has the best marginal likelihood."""
    sizes, axes = np.linalg.eigh(inputs)
    sizes, along = sizes.clip(0)[None], np.vecmat(cross, axes)[None]
    shrunk = along / (sizes + 1 / PRIORS[:, None, None])
    left = (squares - np.vecdot(shrunk, along)).clip(0) + 1e-9 * squares.sum() + 1e-30
    misfit = n * np.log(left) + np.log1p(sizes * PRIORS[:, None, None]).sum(axis=2)
    return np.asarray(np.matvec(axes, shrunk[misfit.sum(axis=1).argmin()]))
