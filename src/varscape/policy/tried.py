"""Which actions a one-step log has tried in cases like these, and choosing among those."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.rewards.members import Member

ROUNDING = 1e-4  # by which an input may differ from its usual value


class Corners(NamedTuple):
    """Groups in which an action was never tried. The first three are groups × conditions."""

    inputs: Ints
    signs: Floats
    limits: Floats  # which each input, times its sign, is above
    actions: Floats  # groups × actions: 1 for that action

    def leave_open(self, states: Floats) -> Bools:
        is_inside = (states[:, self.inputs] * self.signs > self.limits).all(axis=2)
        return np.asarray(is_inside @ self.actions < 0.5)


class Tried(NamedTuple):
    """An action is untried below a floor of its log-odds, where it is barred, and in corners.

    An input bars it by leaving its `usual` value: a label is set, or a debt is not 0.
    """

    odds: Member | None
    floors: Floats
    barred: Floats | None  # inputs × actions
    usual: Floats
    corners: Corners | None = None

    def __call__(self, states: Floats) -> Bools | None:
        """Rows × actions, or None if all are tried everywhere."""
        masks = []
        if self.odds:  # every case got some action, so the one nearest its floor is tried
            margins = self.odds.outputs(states) - self.floors
            masks.append(margins >= margins.max(axis=1, keepdims=True).clip(max=0))
        if self.barred is not None:
            masks.append((abs(states - self.usual) > ROUNDING) @ self.barred < 0.5)
        if self.corners:
            masks.append(self.corners.leave_open(states))
        return reduce(np.logical_and, masks) if masks else None

    def stored(self) -> dict[str, object]:
        arrays = {"odds": self.odds.arrays if self.odds else {}, "floors": self.floors}
        arrays |= {"corners": self.corners._asdict() if self.corners else {}}
        return arrays | (
            {} if self.barred is None else {"barred": self.barred, "usual": self.usual}
        )

    @classmethod
    def restored(cls, arrays: dict[str, Any]) -> "Tried":
        odds = Member(arrays["odds"], True, 1.0) if "odds" in arrays else None
        barred = arrays.get("barred"), arrays.get("usual", np.zeros(1))
        corners = Corners(**arrays["corners"]) if "corners" in arrays else None
        return cls(odds, arrays["floors"], *barred, corners)


def best_of(scores: Floats, allowed: Bools | None, tried: Bools | None) -> Ints:
    """Among the allowed actions that were tried or, if none was, among all the allowed."""
    is_open = allowed
    if tried is not None:
        allowed = np.ones(tried.shape, bool) if allowed is None else allowed
        is_open = allowed & (tried | ~(allowed & tried).any(axis=1, keepdims=True))
    return np.asarray(
        (scores if is_open is None else np.where(is_open, scores, -np.inf)).argmax(axis=1)
    )
