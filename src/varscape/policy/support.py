"""Whether a log has seen states like these: the distance to its nearest landmark."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chunks import in_chunks

LANDMARKS, TRIALS = 1_024, 10_000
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
    def of(cls, states: Floats, episodes: Ints) -> tuple["Support", Floats]:
        """From states in random order. Also returns the distances that set the threshold.

        Each is measured to other episodes' landmarks alone, as if its own had been held out.
        """
        centre, whitening = states.mean(axis=0), np.ones((), np.float32)
        if states.shape[1] <= MOST_WHITENED:
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(states.T, ddof=0)))
            whitening = (axes / np.maximum(variances, LEAST_VARIANCE) ** 0.5).astype(np.float32)
        _, chosen, which = np.unique(states, axis=0, return_index=True, return_inverse=True)
        is_shared = np.bincount(which, episodes != episodes[chosen][which])[which] > 0
        if len(chosen) > min(MOST_DISTINCT_STATES, max(LANDMARKS, len(states) / 2)):
            chosen = np.arange(LANDMARKS)
        points = np.dot(states[chosen] - centre, whitening)
        distance_terms = np.vstack([-2 * points.T, (points**2).sum(axis=1)])
        support = cls(centre, whitening, distance_terms, np.zeros(()))
        owners = np.where(is_shared, -1, episodes)[chosen]
        distances = in_chunks(
            lambda rows, own: support.distance(rows, own[:, None] == owners),
            states[-TRIALS:],
            episodes[-TRIALS:],
        )
        least = SAME * states.shape[1] ** 0.25
        threshold = max(float(np.quantile(distances, SUPPORTED_SHARE)), least)
        return support._replace(threshold=np.array(threshold)), distances

    def distance(self, states: Floats, barred: Bools | None = None) -> Floats:
        points = np.ones((len(states), states.shape[1] + 1), np.float32)
        points[:, :-1] = np.dot(states - self.centre, self.whitening)
        farness = points @ self.landmarks
        if barred is not None:
            farness[barred] = np.inf
        nearest = self.landmarks[:-1, farness.argmin(axis=1)].T / -2
        distances: Floats = np.sqrt(((points[:, :-1] - nearest) ** 2).sum(axis=1))
        return distances
