"""Which actions a case was barred from, as features: whatever decides that may sway rewards too.

A context's last column holds them as the bits of one number.
"""

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints

BITS = 52  # which a float holds exactly; later actions share them
FEWEST_TRIES = 5  # of an action, with another barred and with it allowed


def packed(barred: Bools) -> Floats:
    """From rows × actions."""
    bits = barred.astype(np.int64) << np.arange(barred.shape[1]) % BITS
    return np.asarray(np.bitwise_or.reduce(bits, axis=1), float)


def unpacked(contexts: Floats, bits: Ints) -> Floats:
    """With a column for each of these bits, in place of the last."""
    return np.hstack([contexts[:, :-1], _flags(contexts, bits)])


def _flags(contexts: Floats, bits: Ints) -> Ints:
    return np.asarray(contexts[:, -1:].astype(np.int64) >> bits & 1)


def before_adding(contexts: Floats, actions: range) -> Floats:
    """Earlier cases could not get these, and may have been in better or worse times."""
    added = packed(np.arange(actions.stop)[None] >= actions.start).astype(np.int64)
    return np.column_stack([contexts[:, :-1], contexts[:, -1].astype(np.int64) | added])


class SetTries:
    """Only tries on both sides of a bar can tell an action's worth from that of its cases."""

    def __init__(self) -> None:
        self._tries = np.zeros((0, BITS, 2), int)  # by action, and whether each bit is set
        self.bits = np.zeros(0, int)  # that have ever been set

    def add(self, contexts: Floats, actions: Ints) -> None:
        self._widen(int(actions.max(initial=0)) + 1)
        flags = _flags(contexts, np.arange(BITS))
        np.add.at(self._tries, (actions[:, None], np.arange(BITS), flags), 1)
        if flags.any():
            self.bits = np.union1d(self.bits, np.flatnonzero(flags.any(axis=0)))

    def due(self, contexts: Floats, n_actions: int) -> Bools:
        """Rows × actions."""
        self._widen(n_actions)
        tries = self._tries[:n_actions, self.bits, _flags(contexts, self.bits)]
        return np.asarray((tries < FEWEST_TRIES).any(axis=2).T)

    def _widen(self, n_actions: int) -> None:
        if (new := n_actions - len(self._tries)) > 0:
            self._tries = np.pad(self._tries, ((0, new), (0, 0), (0, 0)))
