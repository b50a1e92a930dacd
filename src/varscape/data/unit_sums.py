"""Running sums for millions of units, in a hash table, which beats regrouping the batches."""

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import compiled

FIRST_SLOTS, MOST_LOAD = 2**12, 0.6
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
UNIT, CELL, TIME, WEIGHT = range(4)  # a row's first columns. Those from WEIGHT on are summed


class UnitSums:
    """One row for each unit and cell, with its first time; or, `by_time`, for each time too.

    UNIT and CELL hold the bits of hashes. A slot is free while its weight is 0.
    """

    def __init__(self, width: int, by_time: bool) -> None:
        self._slots, self._filled, self._by_time = np.zeros((FIRST_SLOTS, width)), 0, by_time

    def add(self, rows: Floats) -> None:
        while len(rows):
            room = int(MOST_LOAD * len(self._slots)) - self._filled
            bits = self._slots.view(np.uint64), rows.view(np.uint64)
            done, new = _add(self._slots, rows, *bits, room, self._by_time)
            rows, self._filled = rows[done:], self._filled + new
            if len(rows):
                old, shape = self.rows(), (2 * len(self._slots), rows.shape[1])
                self._slots, self._filled = np.zeros(shape), 0
                self.add(old)

    def rows(self) -> Floats:
        return np.compress(self._slots[:, WEIGHT] > 0, self._slots, axis=0)


@compiled
def _add(
    slots: Floats, rows: Floats, slot_bits: Ints, bits: Ints, room: int, by_time: bool
) -> tuple[int, int]:
    """The rows that were added, and the slots that they newly took."""
    last, new = len(slots) - 1, 0
    for i in range(len(rows)):
        key = (bits[i, UNIT] ^ bits[i, CELL]) * SCATTER
        if by_time:
            key = (key ^ bits[i, TIME] ^ (bits[i, TIME] >> np.uint64(32))) * SCATTER
        at = np.int64(key >> np.uint64(32)) & last
        while slots[at, WEIGHT] > 0 and not (
            slot_bits[at, UNIT] == bits[i, UNIT]
            and slot_bits[at, CELL] == bits[i, CELL]
            and (not by_time or slots[at, TIME] == rows[i, TIME])
        ):
            at = (at + 1) & last
        if slots[at, WEIGHT] == 0:
            if new == room:
                return i, new
            new += 1
            for j in range(WEIGHT):
                slot_bits[at, j] = bits[i, j]
        slots[at, TIME] = min(slots[at, TIME], rows[i, TIME])
        for j in range(WEIGHT, rows.shape[1]):
            slots[at, j] += rows[i, j]
    return len(rows), new
