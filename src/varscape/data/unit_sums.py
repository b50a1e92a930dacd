"""Running sums for millions of units, in a hash table, which beats regrouping the batches."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import compiled

FIRST_SLOTS, MOST_LOAD = 2**12, 0.6
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
UNIT, CELL, TIME, WEIGHT = range(4)  # a slot's first columns. It is free while its weight is 0


class Sums(NamedTuple):
    unit: Ints  # hashes
    cell: Ints  # hashes
    time: Floats
    amounts: Floats  # terms × rows; the first is the weight


class UnitSums:
    """One row for each unit and cell, with its first time; or, `by_time`, for each time too."""

    def __init__(self, terms: int, by_time: bool) -> None:
        self._slots = np.zeros((FIRST_SLOTS, WEIGHT + terms))
        self._filled, self._by_time = 0, by_time

    def add(self, rows: Sums) -> None:
        done, rows = 0, Sums._make(np.require(column, requirements=("C", "W")) for column in rows)
        while True:
            room = int(MOST_LOAD * len(self._slots)) - self._filled
            bits = self._slots.view(np.uint64), rows.time.view(np.uint64)
            done, new = _add(self._slots, bits, rows, done, room, self._by_time)
            self._filled += new
            if done == len(rows.unit):
                return
            old, (slots, width) = self.rows(), self._slots.shape
            self._slots, self._filled = np.zeros((2 * slots, width)), 0
            self.add(old)

    def rows(self) -> Sums:
        columns = np.compress(self._slots[:, WEIGHT] > 0, self._slots, axis=0).T
        unit, cell = (columns[i].copy().view(np.uint64) for i in (UNIT, CELL))
        return Sums(unit, cell, columns[TIME].copy(), columns[WEIGHT:].copy())


@compiled
def _add(
    slots: Floats, as_bits: tuple[Ints, Ints], rows: Sums, start: int, room: int, by_time: bool
) -> tuple[int, int]:
    """The row that it got to, and the slots that it newly took."""
    (bits, time_bits), (unit, cell, time, amounts) = as_bits, rows
    last, new = len(slots) - 1, 0
    for i in range(start, len(unit)):
        key = (unit[i] ^ cell[i]) * SCATTER
        if by_time:
            key = (key ^ time_bits[i] ^ (time_bits[i] >> np.uint64(32))) * SCATTER
        at = np.int64(key >> np.uint64(32)) & last
        while slots[at, WEIGHT] > 0 and not (
            bits[at, UNIT] == unit[i]
            and bits[at, CELL] == cell[i]
            and (not by_time or slots[at, TIME] == time[i])
        ):
            at = (at + 1) & last
        if slots[at, WEIGHT] == 0:
            if new == room:
                return i, new
            new += 1
            bits[at, UNIT], bits[at, CELL], slots[at, TIME] = unit[i], cell[i], time[i]
        slots[at, TIME] = min(slots[at, TIME], time[i])
        for j in range(len(amounts)):
            slots[at, WEIGHT + j] += amounts[j, i]
    return len(unit), new
