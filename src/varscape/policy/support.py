"""Whether a log has seen states like these: the distance to its nearest landmark."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.policy.encoding import Encoding

MOST_ROWS, MOST_VALUES = 100_000, 4_000_000  # these bound its time and memory
FEWEST_UNITS, STRETCHES = 10, 50  # with fewer episodes, stretches of the log stand in for them
LANDMARKS, TRIALS, HELD_EVERY = 1_024, 10_000, 4
LEAST_ROWS, ROWS_A_LANDMARK = 3, 20
RARE_SHARE = 0.05  # of the rows; if fewer have a state that never repeats, states are discrete
MOST_DISTINCT_STATES = 8_192  # a log with no more than these keeps them all
SUPPORTED_SHARE = 0.95
MOST_WHITENED = 256
LEAST_VARIANCE = 0.01
SAME = 0.02  # nearer than this is rounding error


class Support(NamedTuple):
    """Distances are Mahalanobis's, so a break in the columns' correlation counts."""

    centre: Floats
    whitening: Floats  # a matrix, or for wide states one factor
    landmarks: Floats  # columns of −2·x, over a last row of ‖x‖²
    threshold: Floats

    @classmethod
    def of_log(cls, data: Dataset, encoding: Encoding, rng: Generator) -> tuple["Support", Floats]:
        rows = rng.permutation(len(data))[: min(MOST_ROWS, MOST_VALUES // encoding.n_inputs)]
        has_units = data.n_units >= FEWEST_UNITS
        units = data.unit_numbers[rows] if has_units else rows * STRETCHES // len(data)
        return cls.of(encoding.states(data.observations[rows]), units)

    @classmethod
    def of(cls, states: Floats, units: Ints) -> tuple["Support", Floats]:
        """From states in random order. Also returns the distances that set the threshold.

        Those are of units that had no part in the landmarks.
        """
        centre, whitening = states.mean(axis=0), np.ones((), np.float32)
        if states.shape[1] <= MOST_WHITENED:
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states.T, ddof=0)))
            whitening = (axes / np.maximum(variances, LEAST_VARIANCE) ** 0.5).astype(np.float32)
        blank = cls(centre, whitening, np.zeros(()), np.zeros(()))
        _, firsts, which = np.unique(units, return_index=True, return_inverse=True)
        is_held = (np.argsort(np.argsort(firsts)) % HELD_EVERY == HELD_EVERY - 1)[which]
        support = blank._around(states[~is_held])
        distances = in_chunks(
            support.distance, (states[is_held] if is_held.any() else states)[:TRIALS]
        )
        least = SAME * states.shape[1] ** 0.25
        threshold = max(float(np.quantile(distances, SUPPORTED_SHARE)), least)
        if threshold == least:  # states repeat, so the held-out ones may add theirs
            support = blank._around(states)
        return support._replace(threshold=np.array(threshold)), distances

    def novelty(self, distances: Floats) -> Floats:
        """From 0 within the support, to 1 far beyond it."""
        return np.asarray(-np.expm1(-(np.maximum(distances / self.threshold - 1, 0) ** 2) / 2))

    def _around(self, states: Floats) -> "Support":
        """Each landmark is the mean of several rows, so that none of the log's rows is kept."""
        _, firsts, groups, counts = np.unique(states, True, True, True, axis=0)
        is_discrete = len(firsts) <= MOST_DISTINCT_STATES and (
            counts == 1
        ).sum() < RARE_SHARE * len(states)
        if not is_discrete:
            seeds = self._at(
                states[np.sort(firsts)[: min(LANDMARKS, len(states) // (2 * LEAST_ROWS) + 1)]]
            )
            groups = in_chunks(
                lambda rows: seeds._nearest(rows)[1], states[: ROWS_A_LANDMARK * LANDMARKS]
            )
        counts, sums = np.bincount(groups), np.zeros((groups.max() + 1, states.shape[1]))
        np.add.at(sums, groups, states[: len(groups)])
        is_kept = counts >= min(2 if is_discrete else LEAST_ROWS, int(counts.max()))
        return self._at((sums[is_kept] / counts[is_kept, None]).astype(np.float32))

    def _at(self, states: Floats) -> "Support":
        points = np.dot(states - self.centre, self.whitening)
        return self._replace(landmarks=np.vstack([-2 * points.T, (points**2).sum(axis=1)]))

    def _nearest(self, states: Floats) -> tuple[Floats, Ints]:
        points = np.ones((len(states), states.shape[1] + 1), np.float32)
        points[:, :-1] = np.dot(states - self.centre, self.whitening)
        return points[:, :-1], (points @ self.landmarks).argmin(axis=1)

    def distance(self, states: Floats) -> Floats:
        points, nearest = self._nearest(states)
        gaps = points + self.landmarks.take(nearest, 1)[:-1].T / 2
        return np.asarray(np.sqrt(np.vecdot(gaps, gaps)))
