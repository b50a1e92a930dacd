"""Outcomes that wait to be learned, in the order of their choices.

Where some rewards are known sooner than others, as defaults before repayments, the early ones are
no fair sample. They then wait for those of earlier choices, as long as those have been taking.
"""

import math
from bisect import bisect_right
from collections import deque

import numpy as np

from varscape.bandits.history import WINDOW
from varscape.bandits.store import Store, Stored
from varscape.core.groups import centred_by

REMEMBERED, CHECKED_EVERY = 5_000, 50  # outcomes
CLEAR_ERRORS, LEAST_CORRELATION = 5.0, 0.1  # of rewards with delays
AWAITED_SHARE = 0.99


class Arrivals:
    """A delay is the number of later choices that an outcome has been overtaken by."""

    def __init__(self, store: Store) -> None:
        self._store, self.read, self._unchecked = store, 0, 0
        self._waiting: list[Stored] = []
        self._recent: deque[tuple[int, int, float]] = deque(maxlen=REMEMBERED)
        self._newest = self._settled = 0  # choices: the last with an outcome, and the last due
        self._patience = 0

    @property
    def due(self) -> int:
        """How many may be learned now."""
        return bisect_right(self._waiting, self._settled, key=lambda x: x.choice)

    def fetch(self, through: int) -> bool:
        """Up to that outcome. True if those taken so far were no fair sample, and come again."""
        if through <= self.read:
            return False
        found = self._store.outcomes(max(self.read, through - WINDOW), through)
        was_fair, self.read = not self._patience, through
        self._note(found)
        if is_anew := was_fair and self._patience > 0:
            self._waiting, self._settled = [], 0
            found = self._store.outcomes(through - WINDOW, through)
        self._waiting = sorted(self._waiting + found)
        self._settled = max(self._settled, self._newest - self._patience)
        if self._patience:
            self._settled = self._store.answered_through(self._settled)
        del self._waiting[: max(self.due - WINDOW, 0)]  # they would be forgotten at once
        return is_anew

    def take(self, most: int) -> list[Stored]:
        count = min(self.due, most)
        found, self._waiting = self._waiting[:count], self._waiting[count:]
        return found

    def _note(self, found: list[Stored]) -> None:
        for outcome in found:
            self._newest = max(self._newest, outcome.choice)
            self._recent.append((self._newest - outcome.choice, outcome.action, outcome.reward))
            self._unchecked += self._newest > outcome.choice
        if self._unchecked < max(CHECKED_EVERY, len(self._recent) // 10):
            return
        self._unchecked, (delays, actions, rewards) = 0, np.array(self._recent).T
        late, paid = (centred_by(actions.astype(int), x) for x in (delays, rewards))
        least = max(
            CLEAR_ERRORS * math.hypot(*late * paid),
            LEAST_CORRELATION * math.hypot(*late) * math.hypot(*paid),
        )
        if self._patience or abs(late @ paid) > least:
            self._patience = int(np.quantile(delays, AWAITED_SHARE)) + 1
