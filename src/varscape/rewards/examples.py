"""What the reward model learns from, and the scale on which its members learn."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.data.outliers import REACH
from varscape.deep.networks import expanded
from varscape.rewards.members import chances, within

USUAL_SHARE = 0.3  # of rewards at their least value, from which the others count as rare events
TAMED_SHARE = 0.005  # of the rewards are clipped at each end, for the members' sake alone
FAR = 3.0  # standard deviations; a case that is farther out may have a reward as much farther


class Examples(NamedTuple):
    """`rows` are standardised numbers and labels' positions, as `sizes` says."""

    rows: Floats
    sizes: tuple[int, ...]  # each column's number of labels, or 0 for a number
    actions: Ints
    rewards: Floats
    mix: Floats  # the actions' shares of the whole log
    traits: Floats | None = None  # actions × their own standardised features
    reach: Floats | float = REACH

    @classmethod
    def of(
        cls,
        rows: Floats,
        sizes: tuple[int, ...],
        actions: Ints,
        rewards: Floats,
        count: int,
        traits: Floats | None,
        reach: Floats | float = REACH,
    ) -> "Examples":
        mix = np.bincount(actions, minlength=count) / max(len(actions), 1)
        return cls(rows, sizes, actions, rewards, mix.astype(np.float32), traits, reach)

    @property
    def n_actions(self) -> int:
        return len(self.mix)

    @property
    def firsts(self) -> Ints:
        """Each column's first input."""
        return np.cumsum([0, *np.maximum(self.sizes, 1)])[:-1]

    @property
    def n_inputs(self) -> int:
        return sum(size or 1 for size in self.sizes) or 1

    @property
    def width(self) -> int:
        return max(self.n_inputs, self.n_actions)

    @property
    def varies(self) -> bool:
        return bool(self.rows.size and (self.rows != self.rows[0]).any())

    def states(self, rows: Floats) -> Floats:
        return np.asarray(expanded(rows, self.sizes))

    def target(self, power: float = 1.0) -> "Target":
        """The large rewards of a long-tailed input, such as past spending, are no outliers."""
        stretch = np.ones(len(self.rewards), np.float32)
        if isinstance(self.reach, np.ndarray):
            firsts = self.firsts
            for i in np.flatnonzero(self.reach[firsts] > REACH):
                far = abs(within(self.rows[:, i], self.reach[firsts[[i]]]))
                np.maximum(stretch, far / FAR, out=stretch)
        return Target.of(self.rewards, power, stretch)

    def subset(self, which: Ints | Bools | slice) -> "Examples":
        rows, actions, rewards = self.rows[which], self.actions[which], self.rewards[which]
        return self._replace(rows=rows, actions=actions, rewards=rewards)


class Target(NamedTuple):
    """Rare events are learned as chances, so that causes multiply. Others are standardised."""

    values: Floats
    is_chance: bool
    scale: float  # from its units back to the rewards'

    @classmethod
    def of(cls, rewards: Floats, power: float, stretch: Floats) -> "Target":
        """A `power` below 1 attends more to whether a rare reward came than to its size."""
        excess = rewards - rewards.min()
        paid = excess[excess > 0]
        if len(paid) and (len(paid) <= (1 - USUAL_SHARE) * len(rewards) or not np.ptp(paid)):
            return cls.of_sizes(excess, power)
        low, middle, high = np.quantile(rewards, [TAMED_SHARE, 0.5, 1 - TAMED_SHARE])
        tamed = (rewards - middle).clip((low - middle) * stretch, (high - middle) * stretch)
        scale = float(tamed.std()) or 1.0
        return cls(((tamed - tamed.mean()) / scale).astype(np.float32), False, scale)

    @classmethod
    def of_sizes(cls, sizes: Floats, power: float = 1.0) -> "Target":
        """As shares of nearly the largest, which is not 0."""
        values = np.minimum(sizes / np.quantile(sizes[sizes > 0], 1 - TAMED_SHARE), 1) ** power
        return cls(values.astype(np.float32), True, float(sizes.mean() / values.mean()))

    @property
    def start(self) -> float:
        """The output that knows nothing."""
        mean = float(self.values.mean().clip(1e-6, 1 - 1e-6))
        return float(np.log(mean / (1 - mean))) if self.is_chance else 0.0

    def deviance(self, outputs: Floats, values: Floats) -> float:
        if not self.is_chance:
            return self.squared_error(outputs, values)
        return float((np.logaddexp(0, outputs) - values * outputs).sum(dtype=float))

    def squared_error(self, outputs: Floats, values: Floats) -> float:
        means = chances(outputs) if self.is_chance else outputs
        return float(((means - values) ** 2).sum(dtype=float))


def has_two_values(rewards: Floats) -> bool:
    """Or fewer."""
    return bool(np.isin(rewards, (rewards.min(initial=np.inf), rewards.max(initial=-np.inf))).all())
