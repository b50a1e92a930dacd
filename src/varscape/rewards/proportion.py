"""Rewards in proportion to an observation, such as a loan's amount.

They are learned as rates, so that a few large cases do not drown what the many small ones teach.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.groups import centred_by
from varscape.rewards.examples import Examples
from varscape.rewards.folds import Folded, Learner
from varscape.rewards.members import Member, Size, within

SAMPLED_ROWS, MOST_ENTRIES = 10_000, 2**22
LOW_SHARE, LEAST_SIZE = 0.01, 0.1  # so many cases have the least size, which is so much of the mean
LEAST_GAIN = 1.5  # by which rates must vary less than rewards, unless typical ones follow the size
LEAST_CORRELATION, FEWEST_PAID = 0.5, 100
GENTLER_POWERS, CLEAR_ERRORS = (0.5, 0), 3  # of the size, which the noise may follow instead


def rate_learners(learner: Learner, examples: Examples) -> list[Learner]:
    """The same learner of rates, if some input's size accounts for the rewards' spread."""
    sample = _sample(examples)
    states = within(sample.states(sample.rows), sample.reach)
    best, least = None, float(centred_by(sample.actions, sample.rewards).var())
    for i in sample.firsts[np.equal(sample.sizes, 0)].tolist():
        low, mean = float(np.quantile(states[:, i], LOW_SHARE)), float(states[:, i].mean())
        if mean > low:
            sizes = (size := Size(i, low, low - LEAST_SIZE * (mean - low))).of(states)
            rates = centred_by(sample.actions, sample.rewards / sizes)
            spread = _spread(rates, sizes) * (1 if _follow(sample.rewards, sizes) else LEAST_GAIN)
            if spread < least:
                best, least = size, spread
    return [partial(_of_rates, learner, best)] if best else []


def says_of(members: list[Folded], examples: Examples, rows: Ints, parts: Floats) -> Floats:
    """Each row's say in the members' weights: less for a large case, if its noise is large too."""
    if not (size := next(filter(None, (x.whole.size for x in members)), None)):
        return np.broadcast_to(1.0, len(rows))
    examples, parts = examples.subset(rows), parts[rows].astype(float)
    sizes = _sizes(size, examples).astype(float)
    table = np.column_stack([centred_by(examples.actions, x) for x in (examples.rewards, *parts.T)])
    errors = table[:, 0] - table[:, 1:] @ np.linalg.lstsq(table[:, 1:], table[:, 0])[0]
    scales = sizes
    for gentler in (sizes**x for x in GENTLER_POWERS):
        # Rare losses may have spared the large cases by luck, so it takes clear evidence.
        ours, theirs = (errors / x for x in (scales, gentler))
        doubt = np.std(ours**2 / (ours.var() + 1e-300) - theirs**2 / (theirs.var() + 1e-300))
        margin = np.exp(CLEAR_ERRORS * doubt / len(rows) ** 0.5)
        scales = gentler if _spread(theirs, gentler) * margin < _spread(ours, scales) else scales
    return np.asarray(1 / scales / np.sqrt(np.mean(scales**-2)))


def _follow(rewards: Floats, sizes: Floats) -> bool:
    """In logarithms, which a few large rewards cannot sway."""
    if np.count_nonzero(paid := rewards != 0) < FEWEST_PAID:
        return False
    ours, theirs = (x - x.mean() for x in np.log([abs(rewards[paid]), sizes[paid]]))
    return bool(ours @ theirs > LEAST_CORRELATION * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _spread(rates: Floats, sizes: Floats) -> float:
    """In a typical case. The sizes with the least have the best normal likelihood."""
    return float(rates.var() * np.exp(2 * np.log(sizes).mean()))


def _sizes(size: Size, examples: Examples) -> Floats:
    def of(rows: Floats) -> Floats:
        return size.of(within(examples.states(rows), examples.reach))

    return in_chunks(of, examples.rows, width=examples.n_inputs)


def _of_rates(
    learner: Learner, size: Size, examples: Examples, folds: Ints, rng: Generator
) -> Folded:
    rates = examples._replace(rewards=examples.rewards / _sizes(size, examples))
    sample, found = _sample(rates), learner(rates, folds, rng)
    states, own = sample.states(sample.rows), (np.arange(len(sample.actions)), sample.actions)

    def sized(member: Member) -> Member:
        level = rates.rewards.mean() - member(states)[own].mean()
        return member._replace(size=size._replace(level=float(level)))

    return Folded(sized(found.whole), list(map(sized, found.folds)))


def _sample(examples: Examples) -> Examples:
    count = min(SAMPLED_ROWS, MOST_ENTRIES // examples.width + 1)
    return examples.subset(slice(None, None, len(examples.rewards) // count + 1))
