"""Multilayer perceptrons as plain dicts of arrays.

The functions take NumPy or JAX arrays, so a trained network acts without loading JAX.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints, Tensor, namespace

Net = dict[str, Tensor]
Nets = dict[str, Net]
NORM_FLOOR = 1e-5  # LayerNorm's usual ε


def create_net(rng: Generator, sizes: Sequence[int], copies: int = 0, norm: bool = False) -> Net:
    """With `copies`, an ensemble: each array, and the output, has a leading axis of members."""
    lead, net = (copies,) if copies else (), {}
    for i, (inputs, outputs) in enumerate(pairwise(sizes)):
        bound, row = inputs**-0.5, (*lead, 1, outputs)
        net[f"w{i}"] = rng.uniform(-bound, bound, (*lead, inputs, outputs))
        net[f"b{i}"] = rng.uniform(-bound, bound, row)
        if norm and i < len(sizes) - 2:
            net[f"gain{i}"] = np.ones(row)
    return {name: array.astype(np.float32) for name, array in net.items()}


def hidden_layers(net: Net) -> int:
    """Which is also the number of the last layer."""
    return sum(name[0] == "w" for name in net) - 1


def forward(net: Net, x: Tensor) -> Tensor:
    """Rows in, rows out. Hidden layers are linear, then LayerNorm if it has gains, then ReLU."""
    last = hidden_layers(net)
    for i in range(last):
        x = x @ net[f"w{i}"]
        x += net[f"b{i}"]  # in place on NumPy, where new arrays cost more than the arithmetic
        if f"gain{i}" in net:
            x -= _row_means(x, np.ones(x.shape[-1], np.float32))
            x *= 1 / namespace(x).sqrt(_row_means(x, x) + NORM_FLOOR)
            x *= net[f"gain{i}"]
        x *= x > 0
    return x @ net[f"w{last}"] + net[f"b{last}"]


def _row_means(x: Tensor, y: Tensor) -> Tensor:
    """Of x·y. NumPy is three times as fast with a dot product, and XLA with a fused mean."""
    if isinstance(x, np.ndarray):
        return np.asarray(np.vecdot(x, y)[..., None] / x.shape[-1])
    return (x * y).mean(-1, keepdims=True)


def joined(states: Tensor, actions: Tensor) -> Tensor:
    return namespace(actions).concatenate([states, actions], -1)


def one_hot(actions: Tensor, n_actions: int) -> Tensor:
    """From a column of action numbers."""
    return (actions == namespace(actions).arange(n_actions)).astype(np.float32)


def expanded(rows: Tensor, sizes: tuple[int, ...]) -> Tensor:
    """Each category column becomes one-hot. A label that was never seen is all zeros."""
    xp = namespace(rows)
    if not any(sizes):
        return rows if sizes else xp.zeros((len(rows), 1), np.float32)
    if isinstance(rows, np.ndarray):
        return _scattered(rows, sizes)
    columns = [rows[:, i : i + 1] for i in range(len(sizes))]
    parts = [one_hot(c, n) if n else c for c, n in zip(columns, sizes, strict=True)]
    return xp.concatenate(parts, 1)


def _scattered(rows: Floats, sizes: tuple[int, ...]) -> Floats:
    """NumPy takes far longer over a call for each column."""
    numbers, labels, counts, starts = _places(sizes)
    found = np.zeros((len(rows), starts[-1] + 1), np.float32)  # the last column takes new labels
    found[:, starts[numbers]] = rows.take(numbers, 1)
    codes = rows.take(labels, 1).astype(int)
    places = np.where((codes >= 0) & (codes < counts), starts[labels] + codes, starts[-1])
    found[np.arange(len(rows))[:, None], places] = 1
    return np.ascontiguousarray(found[:, :-1])


@lru_cache(maxsize=64)
def _places(sizes: tuple[int, ...]) -> tuple[Ints, Ints, Ints, Ints]:
    counts = np.array(sizes)
    labels, starts = np.flatnonzero(counts), np.cumsum([0, *np.maximum(counts, 1)])
    return np.flatnonzero(counts == 0), labels, counts[labels], starts


def mean_and_log_variance(
    net: Net, states: Tensor, actions: Tensor, min_std: float
) -> tuple[Tensor, Tensor]:
    """A reward network's two heads. Without the floor, rewards with no noise have no best fit."""
    heads = forward(net, joined(states, actions))
    xp = namespace(heads)
    return heads[..., 0], xp.logaddexp(heads[..., 1], 2 * xp.log(min_std))


def gaussian_nll(mean: Tensor, log_variance: Tensor, reward: Tensor) -> Tensor:
    """½·[log σ² + (r − μ)²/σ²], averaged."""
    precision = namespace(log_variance).exp(-log_variance)
    return ((log_variance + (reward - mean) ** 2 * precision) / 2).mean()
