"""The outcomes that a contextual agent remembers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from varscape.core.arrays import Array, Floats, Ints

WINDOW = 40_000  # outcomes; so time and memory stay flat, and slow changes are followed
STALE_SHARE = 0.25  # of the outcomes since a change: the first, which are forgotten too
FEWEST_SORTED = 40
SORTED_SHARE = 0.2  # of the rises, or of the falls, that rewards in a random order would have


@dataclass(frozen=True)
class Outcomes:
    contexts: Floats
    actions: Ints
    rewards: Floats
    errors: Floats  # of the forecast that was made before each was known

    def __len__(self) -> int:
        return len(self.actions)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.contexts, self.actions, self.rewards, self.errors))

    def part(self, rows: slice) -> "Outcomes":
        return Outcomes(*(column[rows] for column in self))

    def over(self, units: Callable[[Floats], Floats]) -> "Outcomes":
        sizes = units(self.contexts)
        return replace(self, rewards=self.rewards / sizes, errors=self.errors / sizes)


class History:
    """Outcomes are numbered from the first ever. Those before `start` are forgotten."""

    def __init__(self, n_columns: int) -> None:
        self._kept = Outcomes(np.zeros((0, n_columns)), np.zeros(0, int), np.zeros(0), np.zeros(0))
        self._first = self.start = self.count = 0
        self._changed: int | None = None

    def add(self, new: Outcomes) -> None:
        if self.count + len(new) - self._first > len(self._kept):
            old = self.since(self.start)
            size = 2 * len(old) + len(new)
            # New arrays, so that a refit may go on reading the old ones.
            self._kept = Outcomes(*(np.resize(x, (size, *x.shape[1:])) for x in old))
            self._first = self.start
        at = self.count - self._first
        for column, values in zip(self._kept, new, strict=True):
            column[at : at + len(new)] = values
        self.count += len(new)
        self.start = max(self.start, self.count - WINDOW)
        if self._changed is not None:
            stale = int(STALE_SHARE * (self.count - self._changed))
            self.start = max(self.start, self._changed + stale)

    def restart(self, kept: int) -> None:
        """After a change. It may be undone unseen, so older outcomes go on being forgotten."""
        self._changed = self.start = max(self.count - kept, self.start)

    def clear(self) -> None:
        self._changed, self.start = None, self.count

    def since(self, number: int) -> Outcomes:
        return self._kept.part(
            slice(max(number, self.start) - self._first, self.count - self._first)
        )

    def recode(self, change: Callable[[Floats], Floats]) -> None:
        """Into a new array, since a refit may be reading the old one."""
        self._kept = replace(self._kept, contexts=change(self._kept.contexts))


def unsorted(rewards: Sequence[float]) -> Ints:
    """Their own order or, if they are sorted, which would pass for a change, a random one."""
    if len(values := np.array(rewards)) < FEWEST_SORTED:
        return np.arange(len(values))
    order = np.random.default_rng(0).permutation(len(values))

    def turns(column: Array) -> int:
        return int(min((column[1:] > column[:-1]).sum(), (column[1:] < column[:-1]).sum()))

    views = values, values > values.min()  # a table of purchases may follow one of the rest
    is_sorted = any(turns(x) < SORTED_SHARE * turns(x[order]) for x in views)
    return order if is_sorted else np.arange(len(values))
