"""A sequential log's observations, made into states on which what comes next can depend alone."""

from dataclasses import replace

import numpy as np
from scipy import special

from varscape.core.arrays import Bools, Floats
from varscape.core.jit import compiled
from varscape.data.dataset import Dataset, Feature
from varscape.ope.basis import Basis, products, times
from varscape.rewards.linear import by_action

MOST_LABELS, LABEL_PRIOR = 32, 2  # a column with more is described by its labels' averages
FOLLOWED_ACTIONS = 3  # the most frequent ones
RATES = 1.0, 0.4, 0.12  # at which running averages forget
HORIZON_SHARE = 0.1  # of the episodes, that end at the very last step
SURE_SHARE = 0.15  # of a change's variance, at the most, is left unexplained
LEVEL, LEAST_SHARE = 1e-4, 0.002  # a test's, and the share of variance, from which the past counts


def with_few_labels(data: Dataset) -> Dataset:
    """Smooth features have no room for each of many labels."""
    large = [i for i, x in enumerate(data.features) if len(x.categories) > MOST_LABELS]
    if not large:
        return data
    facts = np.column_stack([data.rewards, data.terminated, _taken(data)])
    facts, sides = facts - facts.mean(axis=0), (data.observations, data.next_observations)
    added: tuple[list[Floats], list[Floats]] = [], []
    for i in large:
        labels, size = data.observations[:, i].astype(int), len(data.features[i].categories)
        sums = np.column_stack([np.bincount(labels, fact, size) for fact in facts.T])
        means = sums / (np.bincount(labels, minlength=size) + LABEL_PRIOR)[:, None]
        for own, side in zip(added, sides, strict=True):
            own.append(means[side[:, i].astype(int)])
    here, there = (np.delete(side, large, axis=1) for side in sides)
    features = tuple(x for i, x in enumerate(data.features) if i not in large)
    rest = replace(data, features=features, observations=here, next_observations=there)
    return _widened(rest, np.hstack(added[0]), np.hstack(added[1]))


def without_lone_endings(data: Dataset) -> Dataset:
    """The last row that was watched has an outcome only if it is terminal.

    Endings would then seem likelier than they are, so as large a share of them is left out.
    """
    if data.censored is None:
        return data
    endings = np.flatnonzero(data.terminated)
    endings = endings[np.argsort(data.censored[endings], kind="stable")]
    due = np.floor(data.censored[endings].cumsum(dtype=float) + 0.5)
    is_kept = np.ones(len(data), bool)
    is_kept[endings[np.diff(due, prepend=0) > 0]] = False
    return data.excerpt(is_kept)


def with_step(data: Dataset) -> Dataset:
    """Where episodes end at a fixed step, what is left to earn depends on it."""
    steps = data.steps
    is_final = steps == steps.max()
    ended = np.count_nonzero(data.terminated & is_final)
    if ended < max(HORIZON_SHARE * data.n_episodes, 0.9 * is_final.sum(), 3):
        return data
    return _widened(data, steps[:, None] + 0.0, steps[:, None] + 1.0)


def with_past(data: Dataset, basis: Basis) -> Dataset:
    """With running averages of the episode so far, if they foretell what the state does not."""
    size = data.rewards.std() or 1
    rewards = ((data.rewards - data.rewards.mean()) / size).clip(-4, 4)
    facts = np.column_stack([np.ones(len(data)), rewards, _taken(data)])
    before, after = np.concatenate([_running(facts, data.last, rate) for rate in RATES], axis=2)
    return _widened(data, before, after) if _foretells(before, data, basis) else data


def moves_surely(data: Dataset, basis: Basis) -> bool:
    """Whether the state and the action all but settle how the observations change."""
    changes = np.nan_to_num(data.next_observations - data.observations)[:, :MOST_LABELS]
    changes = changes * ~data.terminated[:, None]
    varies = changes.var(axis=0) > 0
    shares = _unexplained(changes, data, basis).var(axis=0)[varies] / changes.var(axis=0)[varies]
    return bool(varies.any() and np.median(shares) < SURE_SHARE)


def _unexplained(table: Floats, data: Dataset, basis: Basis) -> Floats:
    """What is left of each column, given the state and the action."""
    table, here = table.astype(float), basis.here
    for action, rows in enumerate(by_action(data.actions, len(data.action_space.labels))):
        is_own = (data.actions == action).astype(float)
        sums = np.column_stack([times(here.T, is_own * column) for column in table.T])
        if basis.cells is None:
            gram = products(here, is_own, here) + 1e-3 * np.eye(here.shape[1])
            table[rows] -= here[rows] @ np.linalg.solve(gram, sums)
        else:
            table[rows] -= (sums / times(here.T, is_own).clip(1)[:, None])[basis.cells[rows]]
    return table


def _foretells(past: Floats, data: Dataset, basis: Basis) -> bool:
    table = np.column_stack([data.rewards, data.terminated, past])
    spreads, table = table.var(axis=0), _unexplained(table, data, basis)
    axes, sizes, _ = np.linalg.svd(table[:, 2:], full_matrices=False)
    axes = axes[:, sizes > 1e-2 * len(data) ** 0.5]
    for left, spread in zip(table.T[:2], spreads, strict=False):
        pulls = axes * left[:, None]
        explained, statistic = pulls.sum(axis=0) ** 2, (pulls**2).sum(axis=0) + 1e-300
        is_clear = special.chdtrc(max(len(explained), 1), (explained / statistic).sum()) < LEVEL
        if is_clear and explained.sum() > LEAST_SHARE * spread * len(data) > 0:
            return True
    return False


def _taken(data: Dataset) -> Floats:
    order = np.argsort(-np.bincount(data.actions), kind="stable")
    return np.asarray(
        data.actions[:, None] == order[: min(FOLLOWED_ACTIONS, len(order) - 1)], float
    )


def _widened(data: Dataset, here: Floats, there: Floats) -> Dataset:
    return replace(
        data,
        features=data.features + (Feature(""),) * here.shape[1],
        observations=np.hstack([data.observations, here]),
        next_observations=np.hstack([data.next_observations, there]),
    )


@compiled
def _running(facts: Floats, last: Bools, rate: float) -> Floats:
    """2 × rows × facts: their averages before each row, and after it."""
    found = np.zeros((2, len(facts), facts.shape[1]))
    for row in range(len(facts)):
        for j in range(facts.shape[1]):
            if row and not last[row - 1]:
                found[0, row, j] = found[1, row - 1, j]
            found[1, row, j] = (1 - rate) * found[0, row, j] + rate * facts[row, j]
    return found
