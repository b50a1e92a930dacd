"""Which actions a one-step log has tried in cases like these, and choosing among those."""

from typing import Any, NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.rewards.members import Member

ROUNDING = 1e-4  # by which an input may differ from its usual value


class Tried(NamedTuple):
    """An action is untried where its log-odds are below its floor, or where it is barred.

    An input bars it by leaving its `usual` value: a label is set, or a debt is not 0.
    """

    odds: Member | None
    floors: Floats
    barred: Floats | None  # inputs × actions
    usual: Floats

    def __call__(self, states: Floats) -> Bools | None:
        """Rows × actions, or None if all are tried everywhere."""
        found = self.odds.outputs(states) >= self.floors if self.odds else None
        if self.barred is None:
            return found
        is_free = (abs(states - self.usual) > ROUNDING) @ self.barred < 0.5
        return is_free if found is None else found & is_free

    def stored(self) -> dict[str, object]:
        arrays = {"odds": self.odds.arrays if self.odds else {}, "floors": self.floors}
        return arrays | (
            {} if self.barred is None else {"barred": self.barred, "usual": self.usual}
        )

    @classmethod
    def restored(cls, arrays: dict[str, Any]) -> "Tried":
        odds = Member(arrays["odds"], True, 1.0) if "odds" in arrays else None
        return cls(odds, arrays["floors"], arrays.get("barred"), arrays.get("usual", np.zeros(1)))


def best_of(scores: Floats, allowed: Bools | None, tried: Bools | None) -> Ints:
    """Among the allowed actions that were tried or, if none was, among all the allowed."""
    is_open = allowed
    if tried is not None:
        allowed = np.ones(tried.shape, bool) if allowed is None else allowed
        is_open = allowed & (tried | ~(allowed & tried).any(axis=1, keepdims=True))
    return np.asarray(
        (scores if is_open is None else np.where(is_open, scores, -np.inf)).argmax(axis=1)
    )
