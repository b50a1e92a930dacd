"""A fitted member of the reward model: networks or trees, as plain arrays."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import compiled
from varscape.data.outliers import FARTHEST, REACH
from varscape.deep.networks import Net

MOST_LOGIT = 30.0
BLOCK, CACHED_ROWS = 128, 1_024  # rows that go through each tree, and through all networks


class Size(NamedTuple):
    """An input to which rewards are in proportion."""

    input: int
    least: float
    zero: float
    level: float = 0.0  # the rate at which a member's output is 0

    def of(self, states: Floats) -> Floats:
        return np.asarray(np.maximum(states[:, self.input], self.least) - self.zero)


class Member(NamedTuple):
    """`arrays` are trees, or networks with a leading axis of copies whose outputs are averaged."""

    arrays: Net
    is_chance: bool
    scale: float
    reach: Floats | float = REACH  # of each input; trees need no limit
    size: Size | None = None  # if it has learned rates

    @property
    def has_trees(self) -> bool:
        return "leaves" in self.arrays

    def __call__(self, states: Floats) -> Floats:
        """Rows × actions, or rows × 1 if it tells no actions apart. In rewards, up to a shift."""
        outputs = self.outputs(states)
        found = (chances(outputs) if self.is_chance else outputs) * np.float32(self.scale)
        if not self.size:
            return found
        return (found + self.size.level) * self.size.of(within(states, self.reach))[:, None]

    def outputs(self, states: Floats) -> Floats:
        net = self.arrays
        if self.has_trees:
            trees = map(np.asarray, (net["columns"], net["thresholds"], net["leaves"]))
            return _through_trees(states, *trees)
        last, count = len(net) // 2 - 1, len(net["w0"])
        weights, biases = np.asarray(net[f"w{last}"]), np.asarray(net[f"b{last}"])
        states, step = within(states, self.reach), max(CACHED_ROWS // count, 1)
        total = np.empty((len(states), weights.shape[2]), np.float32)
        for start in range(0, len(states), step):
            last_units = _layers(net, slice(None), states[start : start + step])
            np.add.reduce(last_units @ weights + biases, out=total[start : start + step])
        return np.asarray(total / np.float32(count))

    def copy(self, number: int) -> "Member":
        return self._replace(arrays={k: x[number : number + 1] for k, x in self.arrays.items()})


def within(states: Floats, reach: Floats | float = REACH) -> Floats:
    found = np.asarray(np.minimum(np.maximum(states, -reach), reach))
    if isinstance(reach, np.ndarray) and abs(states).max(initial=0) >= FARTHEST:
        found *= abs(states) < wild_from(reach)
    return found


def wild_from(reach: Floats) -> Floats:
    """Far past a long tail, a cell such as 999999 means "unknown", and not "the largest"."""
    return np.where((reach > REACH) & (reach < FARTHEST), FARTHEST, np.inf).astype(np.float32)


def hidden(net: Net, copy: int, states: Floats, reach: Floats | float = REACH) -> Floats:
    """What one network's last layer sees."""
    return np.asarray(_layers(net, slice(copy, copy + 1), within(states, reach))[0])


def _layers(net: Net, copies: slice, x: Floats) -> Floats:
    for i in range(len(net) // 2 - 1):
        x = rectified(x @ np.asarray(net[f"w{i}"][copies]), np.asarray(net[f"b{i}"][copies]))
    return x


@compiled
def rectified(x: Floats, layer: Floats) -> Floats:
    """In place, for copies × rows × units. The last row of a copy's `layer` is its bias."""
    for copy in range(len(x)):
        bias = layer[copy, -1]
        for row in x[copy]:
            for j in range(len(row)):
                row[j] = max(row[j] + bias[j], np.float32(0))
    return x


def chances(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -MOST_LOGIT))))


@compiled
def _through_trees(states: Floats, columns: Ints, thresholds: Floats, leaves: Floats) -> Floats:
    """Each tree asks the same question all along a level, so a row's answers number its leaf."""
    count, values = len(columns), leaves.reshape(-1, leaves.shape[2])
    total = np.zeros((len(states), leaves.shape[2]), np.float32)
    places, used = np.empty((4, BLOCK), np.uint32), np.empty(4, np.float32)
    for start in range(0, len(states), BLOCK):
        block, sums = states[start : start + BLOCK].T.copy(), total[start : start + BLOCK]
        for first in range(0, count, 4):  # four trees share each pass over the sums
            for k in range(4):
                tree, leaf, used[k] = min(first + k, count - 1), places[k], first + k < count
                leaf[: len(sums)] = tree * leaves.shape[1]
                for level in range(columns.shape[1]):
                    column, threshold = block[columns[tree, level]], thresholds[tree, level]
                    for i in range(len(sums)):
                        leaf[i] += np.uint32(column[i] > threshold) << np.uint32(level)
            u, v, w = used[1], used[2], used[3]
            for i in range(len(sums)):
                a, b, c, d = places[0, i], places[1, i], places[2, i], places[3, i]
                for j in range(values.shape[1]):
                    sums[i, j] += (values[a, j] + u * values[b, j]) + (
                        v * values[c, j] + w * values[d, j]
                    )
    return total
