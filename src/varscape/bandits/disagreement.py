"""How far the members of a reward model disagree, which shows what it may have missed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from varscape.core.arrays import Floats
from varscape.rewards.members import Member
from varscape.rewards.model import Means

LEAST_SAY = 0.05  # added to each member's weight, since the data may have left it none by chance


@dataclass(frozen=True)
class Disagreement:
    members: list[tuple[Member, float]]  # with their weights
    means: Means
    sample: Floats  # of the states that they learned from

    def __call__(self, states: Floats) -> Floats:
        """Rows × actions of variances. Members may agree by chance, so its usual size is added."""
        if not self.members:
            return np.zeros((len(states), 1))
        shifts, usual = self._usual
        return np.asarray(self._variances(self._gaps(states) - shifts) + usual)

    @cached_property
    def _usual(self) -> tuple[Floats, Floats]:
        shifts = (gaps := self._gaps(self.sample)).mean(axis=1, keepdims=True)
        return shifts, self._variances(gaps - shifts).mean(axis=0)

    def _gaps(self, states: Floats) -> Floats:
        means = self.means(states)
        return np.array([member(states) - means for member, _ in self.members])

    def _variances(self, gaps: Floats) -> Floats:
        says = [weight + LEAST_SAY for _, weight in self.members]
        return np.asarray(np.average(gaps**2, axis=0, weights=says))
