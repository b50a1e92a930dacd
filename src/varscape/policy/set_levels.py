"""What a case's set of allowed actions says about its reward, beyond its observations."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from varscape.data.terms import Allowed

MOST_SETS = 32  # the commonest; the others share one level
LEVEL = 1e-3  # of the test that sets matter


class SetLevels(NamedTuple):
    """Else an action that only good cases may get would take the credit for them."""

    sets: Bools
    levels: Floats  # of each set, and last of any other

    @classmethod
    def of(cls, allowed: "Allowed", actions: Ints, errors: Floats) -> "SetLevels | None":
        """By least squares within each action, if the model's `errors` clearly differ by set."""
        from scipy import special

        distinct, which = np.unique(allowed.sets, axis=0, return_inverse=True)
        sets = distinct[np.argsort(-np.bincount(which[allowed.codes]))[:MOST_SETS]]
        codes, width = _places(sets, allowed.sets)[allowed.codes], sets.shape[1]
        flat = np.bincount(codes * width + actions, minlength=(len(sets) + 1) * width)
        counts = flat.reshape(-1, width)
        tries, sizes = counts.sum(axis=0).clip(1), counts.sum(axis=1)
        errors = errors - (np.bincount(actions, errors, width) / tries)[actions]
        pulls = np.bincount(codes, errors, len(counts))
        levels, _, rank, _ = np.linalg.lstsq(
            np.diag(sizes) - counts / tries @ counts.T, pulls, 1e-9
        )
        if not rank or special.chdtrc(rank, pulls @ levels / (errors.var() + 1e-300)) > LEVEL:
            return None
        return cls(sets, (levels - sizes @ levels / len(codes)) * (sizes > 0))

    def at(self, allowed: Bools) -> Floats:
        return np.asarray(self.levels[_places(self.sets, allowed)])


def _places(sets: Bools, allowed: Bools) -> Ints:
    is_same = (allowed[:, None] == sets).all(axis=2)
    return np.where(is_same.any(axis=1), is_same.argmax(axis=1), len(sets))
