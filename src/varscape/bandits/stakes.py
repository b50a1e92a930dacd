"""How much is at stake in a case, where one feature says so, as an order's amount or a plan does.

Rewards are then learned as shares of that, so that large cases do not drown the small ones. No
case's best action changes by it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from varscape.bandits.history import Outcomes
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import means_by
from varscape.rewards.proportion import LEAST_SIZE, LOW_SHARE

FEWEST_PAID, MOST_PAID, MOST_ENTRIES = 20, 4_000, 400_000  # the latest rewards that are not 0
LEAST_VARIANCE, LEAST_SHARE = 0.25, 0.3  # of the logarithms of their sizes, that it must explain
INCUMBENT = 2  # times as much counts for the feature in use, since a change costs the model
LEAST_POWER = 0.6  # of the stakes, that noise must follow; else large cases are merely higher
LIKE_STAKES = 0.2  # apart at the most, in logarithms
FARTHEST = 3  # times the largest number so far


class Stakes(NamedTuple):
    column: int
    logs: Callable[[Floats], Floats]  # from its cells

    def of(self, contexts: Floats) -> Floats:
        return np.exp(self.logs(contexts[:, self.column]))


def stakes_of(outcomes: Outcomes, is_label: Bools, earlier: Stakes | None) -> Stakes | None:
    rows = np.flatnonzero(outcomes.rewards)[-min(MOST_PAID, MOST_ENTRIES // (len(is_label) + 1)) :]
    if len(rows) < FEWEST_PAID or (sizes := np.log(abs(outcomes.rewards[rows]))).var() < 1e-9:
        return None
    contexts, sizes = outcomes.contexts[rows], sizes - sizes.mean()
    best, most = None, max(LEAST_VARIANCE, LEAST_SHARE * sizes.var())
    for stakes in _candidates(contexts, is_label, sizes):
        favour = INCUMBENT if earlier and earlier.column == stakes.column else 1
        merit = favour * np.log(stakes.of(contexts)).var()
        if (
            merit > most
            and favour * _power(outcomes.part(slice(rows[0], None)), stakes) > LEAST_POWER
        ):
            best, most = stakes, merit
    return best


def _power(outcomes: Outcomes, stakes: Stakes) -> float:
    """Of the stakes, that the gaps between like cases' rewards under one action follow."""
    order = np.lexsort([logs := np.log(stakes.of(outcomes.contexts)), outcomes.actions])
    gaps, logs = abs(np.diff(outcomes.rewards[order])), logs[order]
    is_told = (gaps > 0) & (np.diff(outcomes.actions[order]) == 0) & (np.diff(logs) < LIKE_STAKES)
    if not is_told.any():
        return 0.0
    logs = logs[1:][is_told] - logs[1:][is_told].mean()
    return float(logs @ np.log(gaps[is_told]) / (logs @ logs + 1e-9))


def _candidates(contexts: Floats, is_label: Bools, sizes: Floats) -> Iterator[Stakes]:
    for column, cells in enumerate(contexts.T[: len(is_label)]):
        if is_label[column]:
            yield Stakes(column, _by_label(cells, sizes))
        elif len(known := cells[~np.isnan(cells)]) and np.ptp(known):
            yield Stakes(column, _by_number(cells, known, sizes))


def _by_label(cells: Floats, sizes: Floats) -> Callable[[Floats], Floats]:
    """Each label's mean, shrunk as far as their spread is chance. A new label's is 0."""
    labels = _places(cells)
    counts, means = np.bincount(labels), means_by(labels, sizes)
    kinds = int(np.count_nonzero(counts))
    within = ((sizes - means[labels]) ** 2).sum() / max(len(sizes) - kinds, 1)
    between = max(sizes.var() - within, 0) * (kinds < len(sizes) / 2)
    logs = np.append(means * counts * between / (counts * between + within + 1e-9), 0)
    return lambda cells: logs[_places(cells).clip(max=len(logs) - 1)]


def _places(labels: Floats) -> Ints:
    """A missing label is 0."""
    return np.nan_to_num(labels + 1).astype(int)


def _by_number(cells: Floats, known: Floats, sizes: Floats) -> Callable[[Floats], Floats]:
    """A power of the number, up to the first."""
    low, mean = np.quantile(known, LOW_SHARE), float(known.mean())
    least, most = LEAST_SIZE * abs(mean - low) + 1e-300, FARTHEST * np.ptp(known)

    def logs(cells: Floats) -> Floats:
        return np.asarray(np.log((np.nan_to_num(cells, nan=mean) - low).clip(0, most) + least))

    centre = (own := logs(cells)).mean()
    power = np.clip((own - centre) @ sizes / (len(own) * own.var() + 1e-300), 0, 1)
    return lambda cells: power * (logs(cells) - centre)
