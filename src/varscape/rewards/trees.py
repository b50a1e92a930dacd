"""Boosted oblivious trees, which all actions share. A leaf has a value for each action.

That value is the leaf's common one, plus the action's own, more strongly shrunk, departure.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.jit import compiled, jitable
from varscape.deep.networks import Net
from varscape.rewards.examples import Examples, Target
from varscape.rewards.members import Member, chances

MOST_ACTIONS = 32  # with more, a leaf has too few rows of each, and gives one value for all
DEPTH, LEAST_DEPTH, RATE = 6, 2, 0.2
BINS, SPLITS = 256, 32  # of a column; and those that one tree chooses among
SAMPLED_ROWS, MOST_COLUMNS = 8_192, 24  # on which each tree's questions are chosen
ROWS_FOR_BINS = 50_000
COMMON_PRIOR, OWN_PRIOR, LEAST_PRIOR = 8.0, 24.0, 0.01  # the first two are in typical rows
EVIDENCE = 1.5  # a further level must gain this many times what chance would


class Binned(NamedTuple):
    """Examples whose columns are ranks among at most `BINS` values."""

    bins: Ints  # columns × rows
    cuts: list[Floats]  # above which a number is in the next bin; or each bin's label
    is_label: Bools
    offsets: Ints  # of the columns, among the states
    actions: Ints
    n_actions: int

    @classmethod
    def of(cls, examples: Examples) -> "Binned":
        sizes, bins, cuts = np.array(examples.sizes), [], []
        for column, size in zip(examples.rows.T, sizes, strict=True):
            sample = column[:: len(column) // ROWS_FOR_BINS + 1]
            if size:
                counts = np.bincount(sample.astype(int), minlength=size)[:size]
                cuts.append(np.argsort(-counts, kind="stable")[: BINS - 1].astype(np.float32))
                places = np.full(size + 1, BINS - 1)  # the last is for labels with no input
                places[cuts[-1].astype(int)] = np.arange(len(cuts[-1]))
                bins.append(places[column.astype(int).clip(max=size)].astype(np.uint8))
            else:
                cuts.append(_cuts(sample))
                bins.append(cuts[-1].searchsorted(column).astype(np.uint8))
        count = examples.n_actions if examples.n_actions <= MOST_ACTIONS else 1
        actions = (examples.actions % count).astype(np.uint8)
        return cls(np.array(bins), cuts, sizes > 0, examples.firsts, actions, count)


class Trees:
    """They learn from the rows that are `seen`, which should be in random order."""

    def __init__(self, binned: Binned, target: Target, seen: Bools, rng: Generator) -> None:
        self._binned, self._target, self._rng = binned, target, rng
        self._seen = seen.astype(np.float32)
        self.outputs = np.full(len(seen), target.start, np.float32)  # for each row's own action
        self._counts = np.array([len(cuts) for cuts in binned.cuts])
        self._questions: list[Ints] = []
        self._leaves: list[Floats] = []

    def grow(self, count: int) -> None:
        data, target, rng = self._binned, self._target, self._rng
        columns, rows = data.bins.shape
        for _ in range(count):
            means = chances(self.outputs) if target.is_chance else self.outputs
            slopes = (target.values - means) * self._seen
            curves = means * (1 - means) * self._seen if target.is_chance else self._seen
            # Where rewards are nearly certain, a few rows are evidence enough.
            prior = max(float(slopes @ slopes) / rows, LEAST_PRIOR) if target.is_chance else 1.0
            tried = rng.permutation(columns)[: min(max(4, -(-columns // 2)), MOST_COLUMNS)]
            start = int(rng.integers(max(rows - SAMPLED_ROWS, 0) + 1))
            sample = data.bins, data.actions, slopes, curves, start, min(start + SAMPLED_ROWS, rows)
            splits = tried, self._counts, data.is_label, int(rng.integers(BINS))
            questions = _questions(sample, splits, data.n_actions, prior)
            learned = data.bins, data.actions, slopes, curves, self.outputs
            self._leaves.append(_leaves(learned, questions, data.is_label, data.n_actions, prior))
            self._questions.append(questions)

    def member(self, count: int | None = None) -> Member:
        """The first `count` trees, on states whose labels are one-hot."""
        data, leaves = self._binned, np.array(self._leaves[:count])
        columns = np.zeros((len(leaves), DEPTH), np.int64)
        thresholds = np.full((len(leaves), DEPTH), np.inf, np.float32)
        for tree, questions in enumerate(self._questions[:count]):
            for level, (column, at) in enumerate(questions.tolist()):
                cut, is_label = data.cuts[column][at], data.is_label[column]
                columns[tree, level] = data.offsets[column] + (int(cut) if is_label else 0)
                thresholds[tree, level] = 0.5 if is_label else cut
        leaves[0] += self._target.start
        arrays: Net = {"columns": columns, "thresholds": thresholds, "leaves": leaves}
        return Member(arrays, self._target.is_chance, self._target.scale)


def _cuts(values: Floats) -> Floats:
    """Halfway between values, at quantiles of the rows and of the distinct values."""
    distinct, counts = np.unique(values, return_counts=True)
    middles = (distinct[1:] + distinct[:-1]) / 2
    if len(middles) < BINS:
        return middles
    shares = np.arange(1, BINS // 2) / (BINS // 2)
    places = [
        counts.cumsum().searchsorted(shares * len(values)),
        (shares * len(middles)).astype(int),
    ]
    return np.asarray(middles[np.unique(np.minimum(places, len(middles) - 1))])


@jitable
def _gain(sums: Floats, prior: float) -> tuple[np.float32, np.float32]:
    """Of a leaf whose actions have these slopes and curvatures; and its degrees of freedom."""
    slope = curve = np.float32(0)
    for action in range(len(sums)):
        slope, curve = slope + sums[action, 0], curve + sums[action, 1]
    common = slope / (curve + np.float32(prior * COMMON_PRIOR))
    gain, freedom = slope * common, np.float32(0)
    for action in range(len(sums)):
        left, share = (
            sums[action, 0] - common * sums[action, 1],
            np.float32(1) / (sums[action, 1] + np.float32(prior * OWN_PRIOR)),
        )
        gain, freedom = gain + left * left * share, freedom + sums[action, 1] * share
    return gain, freedom


@compiled
def _questions(
    sample: tuple[Ints, Ints, Floats, Floats, int, int],
    splits: tuple[Ints, Ints, Bools, int],
    n_actions: int,
    prior: float,
) -> Ints:
    """Each level's column and bin. A column offers every so many of its cuts, from a random one."""
    (bins, actions, slopes, curves, start, stop), (tried, counts, is_label, shift) = sample, splits
    actions, slopes, curves = actions[start:stop], slopes[start:stop], curves[start:stop]
    chance = (slopes * slopes).sum() / (curves.sum() + 1e-9)
    leaf, found = np.zeros(len(slopes), np.uint32), np.zeros((DEPTH, 2), np.int64)
    places, sides = np.empty(BINS, np.uint32), np.empty((3, n_actions, 2), np.float32)
    before = freedom_before = 0.0
    for level in range(DEPTH):
        best, best_freedom = -1.0, 0.0
        for column in tried:
            stride = max(-(-counts[column] // (SPLITS - 1)), 1)
            first = shift % stride
            offered = (counts[column] - first + stride - 1) // stride
            for b in range(BINS):
                places[b] = min((b - first + stride - 1) // stride, offered)
                if is_label[column] and (b - first) % stride:
                    places[b] = offered
            sums, own = (
                np.zeros((1 << level, offered + 1, n_actions, 2), np.float32),
                bins[column, start:stop],
            )
            for i in range(len(slopes)):
                sums[leaf[i], places[own[i]], actions[i], 0] += slopes[i]
                sums[leaf[i], places[own[i]], actions[i], 1] += curves[i]
            gains = _gains(sums, sides, is_label[column], prior)
            for at in range(offered):
                if gains[at, 0] > best:
                    best, best_freedom = gains[at, 0], gains[at, 1]
                    found[level, 0], found[level, 1] = column, first + at * stride
        is_chance = best - before < EVIDENCE * chance * (best_freedom - freedom_before)
        if best < 0 or (level >= LEAST_DEPTH and is_chance):
            return found[:level]
        before, freedom_before = best, best_freedom
        _descend(
            leaf,
            bins[found[level, 0], start:stop],
            found[level, 1],
            is_label[found[level, 0]],
            level,
        )
    return found


@jitable
def _gains(sums: Floats, sides: Floats, is_label: bool, prior: float) -> Floats:
    """For each cut, over all leaves. `sums` is leaves × bins × actions × 2."""
    gains = np.zeros((sums.shape[1], 2))
    total, left, right = sides[0].ravel(), sides[1].ravel(), sides[2].ravel()
    for leaf in range(len(sums)):
        flat = sums[leaf].reshape(sums.shape[1], len(total))
        for j in range(len(total)):
            total[j] = left[j] = 0
        for at in range(len(flat)):
            for j in range(len(total)):
                total[j] += flat[at, j]
        for at in range(len(flat) - 1):
            for j in range(len(total)):
                left[j] = flat[at, j] + (np.float32(0) if is_label else left[j])
                right[j] = total[j] - left[j]
            for side in (1, 2):
                gain, freedom = _gain(sides[side], prior)
                gains[at, 0] += gain
                gains[at, 1] += freedom
    return gains


@jitable
def _descend(leaf: Ints, bins: Ints, at: int, is_label: bool, level: int) -> None:
    for i in range(len(leaf)):
        leaf[i] |= np.uint32(bins[i] == at if is_label else bins[i] > at) << np.uint32(level)


@compiled
def _leaves(
    learned: tuple[Ints, Ints, Floats, Floats, Floats],
    questions: Ints,
    is_label: Bools,
    n_actions: int,
    prior: float,
) -> Floats:
    """One Newton step from all the rows, which is also added to their outputs."""
    bins, actions, slopes, curves, outputs = learned
    leaf, sums = np.zeros(len(slopes), np.uint32), np.zeros((1 << DEPTH, n_actions, 2))
    for level in range(len(questions)):
        column = questions[level, 0]
        _descend(leaf, bins[column], questions[level, 1], is_label[column], level)
    for i in range(len(leaf)):
        sums[leaf[i], actions[i], 0] += slopes[i]
        sums[leaf[i], actions[i], 1] += curves[i]
    values = np.zeros((len(sums), n_actions), np.float32)
    for at in range(len(sums)):
        slope, curve = 0.0, prior * COMMON_PRIOR
        for action in range(n_actions):
            slope, curve = slope + sums[at, action, 0], curve + sums[at, action, 1]
        for action in range(n_actions):
            own = sums[at, action, 0] - slope / curve * sums[at, action, 1]
            values[at, action] = RATE * (
                slope / curve + own / (sums[at, action, 1] + prior * OWN_PRIOR)
            )
    for i in range(len(leaf)):
        outputs[i] += values[leaf[i], actions[i]]
    return values
