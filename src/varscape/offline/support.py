"""Whether a log has seen states like these: the distance to its nearest landmark."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Array

LANDMARKS = 1_024
MOST_DISTINCT_STATES = 8_192  # a log with no more than these keeps them all
SUPPORTED_SHARE = 0.95
MOST_WHITENED = 256
LEAST_VARIANCE = 0.01
SAME = 0.02  # nearer than this is rounding error


class Support(NamedTuple):
    """Distances are Mahalanobis's, so a break in the columns' correlation counts."""

    centre: Array
    whitening: Array  # a matrix, or for wide states one factor
    landmarks: Array  # columns of −2·x, over a last row of ‖x‖²
    threshold: Array

    @classmethod
    def of(cls, states: Array, held_out: Array, rng: Generator) -> "Support":
        """The threshold takes in 95% of `held_out`, which gave no landmark."""
        centre, whitening = states.mean(axis=0), np.ones((), np.float32)
        if states.shape[1] <= MOST_WHITENED:
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states.T, ddof=0)))
            whitening = (axes / np.maximum(variances, LEAST_VARIANCE) ** 0.5).astype(np.float32)
        distinct = np.unique(states, axis=0)
        if len(distinct) > min(MOST_DISTINCT_STATES, max(LANDMARKS, len(states) / 2)):
            distinct = states[rng.permutation(len(states))[:LANDMARKS]]
        points = np.dot(distinct - centre, whitening)
        landmarks = np.vstack([-2 * points.T, (points**2).sum(axis=1)])
        support = cls(centre, whitening, landmarks, np.zeros(()))
        threshold = np.quantile(support.distance(held_out), SUPPORTED_SHARE)
        return support._replace(
            threshold=np.array(max(float(threshold), SAME * states.shape[1] ** 0.25))
        )

    def distance(self, states: Array) -> Array:
        points = np.ones((len(states), states.shape[1] + 1), np.float32)
        points[:, :-1] = np.dot(states - self.centre, self.whitening)
        nearest = self.landmarks[:-1, (points @ self.landmarks).argmin(axis=1)].T / -2
        distances: Array = np.sqrt(((points[:, :-1] - nearest) ** 2).sum(axis=1))
        return distances
