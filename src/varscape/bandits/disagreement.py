"""How far the members of a reward model disagree, which shows what it may have missed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.rewards.members import Member
from varscape.rewards.model import Means

TRAILING_DOUBT = 2  # an action is seldom tried where it trails, so there members err alike
LEAST_SAY = 0.05  # added to each member's weight, since the data may have left it none by chance


@dataclass(frozen=True)
class Disagreement:
    members: list[tuple[Member, float]]  # with their weights
    means: Means
    sample: Floats  # of the states that they learned from
    actions: Ints  # that those got

    def __call__(self, states: Floats) -> Floats:
        """Rows × actions of variances. Members may agree by chance, so its usual size is added."""
        if not self.members:
            return np.zeros((len(states), 1))
        (shifts, where_tried, anywhere), means = self._usual, self.means(states)
        own = self._variances(self._gaps(states, means) - shifts)
        is_best = means == means.max(axis=1, keepdims=True)
        return np.where(is_best, own + where_tried, TRAILING_DOUBT * (own + anywhere))

    @cached_property
    def _usual(self) -> tuple[Floats, Floats, Floats]:
        gaps = self._gaps(self.sample, self.means(self.sample))
        # An action that the sample lacks is judged by all its rows.
        tries = (self.actions[:, None] == np.arange(gaps.shape[2])) + 1e-9
        shifts = np.average(gaps, 1, np.broadcast_to(tries, gaps.shape), keepdims=True)
        variances = self._variances(gaps - shifts)
        return shifts, np.average(variances, 0, tries), variances.mean(axis=0)

    def _gaps(self, states: Floats, means: Floats) -> Floats:
        return np.array([member(states) - means for member, _ in self.members])

    def _variances(self, gaps: Floats) -> Floats:
        says = [weight + LEAST_SAY for _, weight in self.members]
        return np.asarray(np.average(gaps**2, axis=0, weights=says))
