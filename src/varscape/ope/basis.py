"""Features of a log's states, in which a policy's values are taken to be linear."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.data.outliers import REACH
from varscape.policy.encoding import Encoding

type Matrix = Floats | sparse.csr_array

MOST_CELLS, ROWS_A_CELL = 2_048, 5  # states that repeat so well each get a value of their own
MOST_FEATURES, FEWEST_FEATURES, ROWS_A_FEATURE = 360, 24, 40
MOST_INPUTS, MOST_KNOTS = 64, 16
SAMPLED_ROWS = 5_000
LEAST_VARIANCE = 1e-4  # of a direction, over the mean; those with less are rounding or outliers


class Basis(NamedTuple):
    """Each is rows × features. `smooth` features are uncorrelated, and the first is constant.

    The others run from the finest to the coarsest.
    """

    here: Matrix
    following: Matrix  # 0 where the episode has ended
    smooth: Floats
    cells: Ints | None  # each row's state, where states repeat

    @classmethod
    def of_features(cls, data: Dataset, encoding: Encoding, rng: Generator) -> "Basis":
        most = int(np.clip(len(data) // ROWS_A_FEATURE, FEWEST_FEATURES, MOST_FEATURES))
        features = _Smooth.of(data, encoding, most, rng)
        here, following = (features(x) for x in (data.observations, data.next_observations))
        following[data.terminated] = 0
        # The starts have a level of their own, so that no misfit elsewhere sets their value.
        here, following = np.c_[here, data.first], np.c_[following, np.zeros(len(data), bool)]
        return cls(here, following, here[:, :-1], None)

    @classmethod
    def of_cells(cls, data: Dataset, encoding: Encoding, rng: Generator) -> "Basis | None":
        count, goes_on = len(data), ~data.terminated
        rows = encoding.rows(np.concatenate([data.observations, data.next_observations[goes_on]]))
        distinct, cells = _distinct(rows)
        if distinct > min(MOST_CELLS, count / ROWS_A_CELL):
            return None
        smooth = _Smooth.of(data, encoding, min(distinct // 4, MOST_INPUTS), rng)
        own, later = (
            sparse.csr_array((np.ones(len(at)), (at, which)), (count, distinct))
            for at, which in [
                (np.arange(count), cells[:count]),
                (np.flatnonzero(goes_on), cells[count:]),
            ]
        )
        return cls(own, later, smooth(data.observations), cells[:count])

    @property
    def constant(self) -> Floats:
        """The weights that give every state the value 1."""
        size = self.here.shape[1]
        return np.eye(1, size)[0] if self.cells is None else np.ones(size)


def products(left: Matrix, weights: Floats, right: Matrix) -> Floats:
    """leftᵀ·diag(weights)·right."""
    if isinstance(left, sparse.csr_array):
        return np.asarray((left.T @ (sparse.diags_array(weights) @ right)).toarray())
    total = np.zeros((left.shape[1], right.shape[1]))
    used = np.flatnonzero(weights)
    for rows in np.array_split(used, len(used) // 2_048 + 1):  # few enough to add up in float32
        total += (left[rows] * weights[rows, None].astype(np.float32)).T @ right[rows]
    return total


def times(matrix: Matrix, vector: Floats) -> Floats:
    return np.asarray(matrix @ vector.astype(matrix.dtype), float)


def _distinct(rows: Floats) -> tuple[int, Ints]:
    whole = np.ascontiguousarray(np.column_stack([rows + 0, np.zeros(len(rows), rows.dtype)]))
    keys, cells = np.unique(whole.view(f"V{whole[0].nbytes}").ravel(), return_inverse=True)
    return len(keys), cells


class _Smooth(NamedTuple):
    """The inputs, and hinges along single inputs and along mixtures of a few, or of all."""

    encoding: Encoding
    directions: Floats
    knots: Floats
    centre: Floats
    whitening: Floats

    @classmethod
    def of(cls, data: Dataset, encoding: Encoding, most: int, rng: Generator) -> "_Smooth":
        seen = data.observations[rng.permutation(len(data))[:SAMPLED_ROWS]]
        states = encoding.states(seen).clip(-REACH, REACH)
        width = states.shape[1]
        plain = np.eye(width)
        if width > MOST_INPUTS:
            plain = np.linalg.svd(states - states.mean(axis=0), False)[2][:MOST_INPUTS].T
        spare = max(most - plain.shape[1], 0)
        along = np.tile(plain, min(spare // 2 // plain.shape[1], MOST_KNOTS))
        mixed = rng.normal(size=(width, spare - along.shape[1]))
        sizes = rng.choice([2, 3, width], mixed.shape[1])
        mixed *= rng.random(mixed.shape).argsort(axis=0) < sizes
        directions = np.hstack([plain, along, mixed]).astype(np.float32)
        ordered = np.sort(states @ directions, axis=0)
        # They are closer at the ends, since another policy may spend its time there.
        shares = 0.02 + 0.96 * (np.arange(directions.shape[1]) // plain.shape[1] * 0.618 % 1)
        shares[-mixed.shape[1] or len(shares) :] = rng.uniform(0.02, 0.98, mixed.shape[1])
        shares = np.sin(np.pi / 2 * shares) ** 2
        knots = ordered[(shares * len(seen)).astype(int), np.arange(len(shares))]
        knots[: plain.shape[1]] = -np.inf
        raw = np.maximum(states @ directions, knots).astype(float)
        centre, scale = raw.mean(axis=0), raw.std(axis=0) + 1e-6
        standard = (raw - centre) / scale
        variances, axes = np.linalg.eigh(standard.T @ standard / len(raw))
        kept = variances > LEAST_VARIANCE
        whitening = axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]
        return cls(
            encoding, directions, knots, *(x.astype(np.float32) for x in (centre, whitening))
        )

    def __call__(self, observations: Floats) -> Floats:
        def of(rows: Floats) -> Floats:
            states = self.encoding.states(rows).clip(-REACH, REACH)
            raw = np.maximum(states @ self.directions, self.knots) - self.centre
            return np.hstack([np.ones((len(rows), 1), np.float32), raw @ self.whitening])

        return in_chunks(of, observations, width=self.encoding.n_inputs)
