"""A fitted member of the reward model: networks or trees, as plain arrays."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import compiled
from varscape.deep.networks import Net

REACH = 4.0  # standard deviations; networks see nothing as farther, and trees need no limit
MOST_LOGIT = 30.0
BLOCK = 128  # rows that go through each tree together


class Member(NamedTuple):
    """`arrays` are trees, or networks with a leading axis of copies whose outputs are averaged."""

    arrays: Net
    is_chance: bool
    scale: float

    @property
    def has_trees(self) -> bool:
        return "leaves" in self.arrays

    def __call__(self, states: Floats) -> Floats:
        """Rows × actions, or rows × 1 if it tells no actions apart. In rewards, up to a shift."""
        outputs = self.outputs(states)
        return (chances(outputs) if self.is_chance else outputs) * np.float32(self.scale)

    def outputs(self, states: Floats) -> Floats:
        net = self.arrays
        if self.has_trees:
            trees = (np.asarray(net[name]) for name in ("columns", "thresholds", "leaves"))
            return _through_trees(states, *trees)
        last, count = len(net) // 2 - 1, len(net["w0"])
        weights, biases = np.asarray(net[f"w{last}"]), np.asarray(net[f"b{last}"])
        # All copies at once make fewer calls, and one at a time fits the cache.
        step = count if len(states) <= BLOCK else 1
        total = biases.sum(axis=0)
        for copies in (slice(first, first + step) for first in range(0, count, step)):
            total = total + (hidden(net, copies, states) @ weights[copies]).sum(axis=0)
        return np.asarray(total / np.float32(count))

    def copy(self, number: int) -> "Member":
        return self._replace(arrays={k: x[number : number + 1] for k, x in self.arrays.items()})


def hidden(net: Net, copy: int | slice, states: Floats) -> Floats:
    """What a network's last layer sees. Several copies add a leading axis."""
    x = np.minimum(np.maximum(states, -REACH), REACH)
    for i in range(len(net) // 2 - 1):
        x = x @ np.asarray(net[f"w{i}"][copy])
        x += net[f"b{i}"][copy]
        np.maximum(x, 0, out=x)
    return x


def chances(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -MOST_LOGIT))))


@compiled
def _through_trees(states: Floats, columns: Ints, thresholds: Floats, leaves: Floats) -> Floats:
    """Each tree asks the same question all along a level, so a row's answers number its leaf."""
    total = np.zeros((len(states), leaves.shape[2]), np.float32)
    leaf = np.empty(BLOCK, np.uint32)
    for start in range(0, len(states), BLOCK):
        block, sums = states[start : start + BLOCK].T.copy(), total[start : start + BLOCK]
        for tree in range(len(columns)):
            leaf[: len(sums)] = 0
            for level in range(columns.shape[1]):
                column, threshold = block[columns[tree, level]], thresholds[tree, level]
                for i in range(len(sums)):
                    leaf[i] |= np.uint32(column[i] > threshold) << np.uint32(level)
            values = leaves[tree]
            for i in range(len(sums)):
                for action in range(values.shape[1]):
                    sums[i, action] += values[leaf[i], action]
    return total
