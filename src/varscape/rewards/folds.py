"""Fitting members on all folds but one, each for as long as the held-out rows improve."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.blas import one_blas_thread
from varscape.core.chunks import in_chunks
from varscape.rewards import linear
from varscape.rewards.examples import Examples, Target
from varscape.rewards.members import Member, hidden
from varscape.rewards.networks import Networks
from varscape.rewards.trees import Binned, Trees

FOLDS = 5
WIDTH, FEW_ROWS = 128, 5_000  # with fewer rows, half as many units do as well
FIRST_STEPS, MOST_STEPS, ROWS_A_FURTHER_STEP = 25, 2_400, 200
TREES_AT_ONCE, MOST_TREES, TREES_PATIENCE = 10, 300, 3
MOST_ROWS, MOST_JUDGED_ROWS = 200_000, 20_000
LEAST_GAIN = 1e-3  # of what has been gained so far, or is left; less is not worth the time
SQUARE_ROOT = 0.5


class Folded(NamedTuple):
    """A member to use on new cases, and one for each fold that never saw it."""

    whole: Member
    folds: list[Member]


Learner = Callable[[Examples, Ints, Generator], Folded]


def folds_of(units: Ints, rng: Generator) -> Ints:
    """Each row's fold. `units` are numbered from 0, and each stays whole."""
    return rng.permutation(int(units.max()) + 1)[units] % FOLDS


def side_by_side(
    learners: Sequence[Learner], examples: Examples, folds: Ints, rng: Generator
) -> list[Folded]:
    """On two threads, which gains more than letting BLAS share such small products."""
    with one_blas_thread(), ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(x, examples, folds, own)
            for x, own in zip(learners, rng.spawn(len(learners)), strict=True)
        ]
        return [job.result() for job in jobs]


def networks(examples: Examples, folds: Ints, rng: Generator, repeats: int = 1) -> Folded:
    """Each case comes in so many `repeats`."""
    width = WIDTH // (1 + (len(folds) < repeats * FEW_ROWS))
    target, count = examples.target(SQUARE_ROOT), int(folds.max()) + 1
    learner = Networks(examples, target.start, count, width, rng)
    seen = [np.flatnonzero(folds != fold) for fold in range(count)]
    judged = [np.flatnonzero(folds == fold)[: MOST_JUDGED_ROWS // count] for fold in range(count)]

    def loss(member: Member) -> float:
        total = 0.0
        for fold, rows in enumerate(judged):
            for part in np.array_split(rows, len(rows) * examples.n_inputs // 2**22 + 1):
                states = examples.states(examples.rows[part])
                features = hidden(member.arrays, fold, states, member.reach)
                last = (
                    np.asarray(member.arrays[x][fold]).T[examples.actions[part]]
                    for x in ("w2", "b2")
                )
                outputs = np.vecdot(features, next(last)) + next(last)[:, 0]
                # Not the deviance, which rises long before the networks' average stops improving.
                total += target.squared_error(outputs, target.values[part])
        return total / sum(map(len, judged))

    # Wide inputs make each step dearer, so they get fewer.
    most = (
        (MOST_STEPS + len(folds) // ROWS_A_FURTHER_STEP)
        * 4
        * WIDTH
        // max(examples.n_inputs, 4 * WIDTH)
    )
    best = learner.member(examples, target)
    least, best_at = loss(best), 0
    while learner.steps < min(max(most, 200), 2 * best_at + 100, 3 * MOST_STEPS):
        learner.train(examples, target, seen, max(FIRST_STEPS, learner.steps // 4))
        learner.narrow()
        if (found := loss(member := learner.member(examples, target))) < least:
            best, least, best_at = member, found, learner.steps
    return Folded(best, [best.copy(fold) for fold in range(count)])


def trees(examples: Examples, folds: Ints, rng: Generator, sizes: bool = False) -> Folded:
    """If the rewards are `sizes`, such as squared errors, one fold says when to stop."""
    rows = rng.permutation(len(folds))[:MOST_ROWS]
    examples, folds = examples.subset(rows), folds[rows]
    binned = Binned.of(examples)
    target = Target.of_sizes(examples.rewards) if sizes else examples.target()
    held = [folds == fold for fold in range(1 if sizes else int(folds.max()) + 1)]
    learners, best = boosted(binned, target, held, MOST_TREES, rng)
    members = [learner.member(best) for learner in learners]
    if sizes:
        return Folded(members[0], members)
    final = Trees(binned, target, np.ones(len(folds), bool), rng)
    final.grow(best)
    return Folded(final.member(), members)


def boosted(
    binned: Binned, target: Target, held: list[Bools], most: int, rng: Generator
) -> tuple[list[Trees], int]:
    """Trees that each leave out some rows, and the number of them that suits those best."""
    learners = [Trees(binned, target, ~own, rng) for own in held]

    def loss() -> float:
        pairs = zip(learners, held, strict=True)
        return sum(target.deviance(x.outputs[own], target.values[own]) for x, own in pairs)

    first = least = loss()
    best = 1
    for count in range(TREES_AT_ONCE, most + 1, TREES_AT_ONCE):
        for learner in learners:
            learner.grow(TREES_AT_ONCE)
        if (found := loss()) < least - LEAST_GAIN * min(first - least, least):
            best, least = count, found
        if count - best >= (TREES_PATIENCE * TREES_AT_ONCE if best > 1 else 1):
            break
    return learners, best


def lines(examples: Examples, folds: Ints, rng: Generator) -> Folded:
    rows = rng.permutation(len(folds))[:MOST_ROWS]
    examples, folds = examples.subset(rows), folds[rows]
    target = examples.target(SQUARE_ROOT)
    seen = [folds != fold for fold in range(int(folds.max()) + 1)]
    members = [
        linear.fit(examples.subset(x), target._replace(values=target.values[x])) for x in seen
    ]
    return Folded(linear.fit(examples, target, members[0]), members)


def out_of_fold(function: Callable[[int, Ints], Floats], folds: Ints, width: int) -> Floats:
    """Joins `function(fold, rows)` over all rows, in their own order."""
    found = None
    for fold in np.flatnonzero(np.bincount(folds)).tolist():
        rows = np.flatnonzero(folds == fold)
        part = in_chunks(partial(function, fold), rows, width=width)
        found = np.empty((len(folds), *part.shape[1:]), part.dtype) if found is None else found
        found[rows] = part
    return np.asarray(found)
