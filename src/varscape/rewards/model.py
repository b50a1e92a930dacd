"""A fitted reward model. It holds sums and weights, and none of the log's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.data.outliers import REACH
from varscape.deep.networks import Net
from varscape.rewards.ignorance import Features, variances
from varscape.rewards.members import Member, Size
from varscape.rewards.stacking import Stack


@dataclass(frozen=True)
class Means:
    members: list[Member]
    stack: Stack

    @classmethod
    def pruned(cls, members: list[Member], stack: Stack) -> "Means":
        """Without the members that have no weight."""
        used = np.flatnonzero(stack.common + stack.own)
        lighter = stack._replace(common=stack.common[used], own=stack.own[used])
        return cls([members[i] for i in used], lighter)

    def __call__(self, states: Floats) -> Floats:
        """Rows × actions."""
        found = self.stack.means([member(states) for member in self.members])
        return found if self.members else np.tile(found, (len(states), 1))


@dataclass(frozen=True)
class Noise:
    """The variance of a reward: each action's own, times how the case scales it.

    Where rewards take only two values, it follows from the mean instead.
    """

    variances: Floats
    scaling: Member | None
    two_values: tuple[float, float] | None

    def __call__(self, states: Floats, actions: Ints, means: Floats) -> Floats:
        if self.two_values:
            low, high = self.two_values
            return np.asarray(np.maximum((means - low) * (high - means), 1e-4 * (high - low) ** 2))
        if not self.scaling:
            return np.asarray(self.variances[actions])
        factors = self.scaling(states)
        own = factors[np.arange(len(actions)), actions % factors.shape[1]]
        return np.asarray(self.variances[actions] * own)


@dataclass(frozen=True)
class RewardModel:
    means: Means
    noise: Noise
    features: Features
    covariances: Floats  # actions × features × features, in units of `scale`
    scale: float

    def ignorance(self, states: Floats, actions: Ints) -> Floats:
        """The variance of each mean."""
        found = variances(self.features(states), self.covariances, actions)
        return np.asarray(abs(found).astype(float) * self.scale**2)

    def stored(self) -> tuple[dict[str, object], dict[str, object]]:
        """Its numbers for JSON, and its tree of arrays."""
        named = {str(i): member for i, member in enumerate(self.means.members)}
        named |= {"noise": self.noise.scaling} if self.noise.scaling else {}
        links = {
            k: (x.is_chance, x.scale, np.asarray(x.reach).tolist(), x.size and list(x.size))
            for k, x in named.items()
        }
        arrays: dict[str, object] = {"members": {name: x.arrays for name, x in named.items()}}
        arrays |= {"stack": self.means.stack._asdict(), "features": self.features._asdict()}
        arrays |= {"variances": self.noise.variances, "covariances": self.covariances}
        return {"links": links, "two_values": self.noise.two_values, "scale": self.scale}, arrays

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "RewardModel":
        named = {k: _member(arrays["members"][k], *link) for k, link in about["links"].items()}
        noise = Noise(arrays["variances"], named.pop("noise", None), about["two_values"])
        means = Means(list(named.values()), Stack(**arrays["stack"]))
        features = Features(**{"net": {}} | arrays["features"])
        return cls(means, noise, features, arrays["covariances"], about["scale"])


def _member(
    arrays: Net,
    is_chance: bool,
    scale: float,
    reach: list[float] | float = REACH,
    size: tuple[int, float, float, float] | None = None,
) -> Member:
    limits = np.array(reach, np.float32) if isinstance(reach, list) else reach
    return Member(arrays, is_chance, scale, limits, size and Size(*size))
