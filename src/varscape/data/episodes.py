"""One episode of experience, in the units of whatever made it."""

from typing import NamedTuple

from varscape.core.arrays import Array, Floats


class Episode(NamedTuple):
    """N actions and rewards, and N + 1 observations. If it is not terminated, it was cut short."""

    observations: Array
    actions: Array
    rewards: Floats
    terminated: bool

    def head(self, steps: int) -> "Episode":
        whole = steps >= len(self.rewards)
        parts = self.observations[: steps + 1], self.actions[:steps], self.rewards[:steps]
        return Episode(*parts, self.terminated and whole)
