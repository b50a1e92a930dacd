"""One more feature of a state: what the reward model makes of the return that the others miss.

Smooth features cannot hold every pair of labels. An action that good pairs favour would get their
credit (Hansen 2008).
"""

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.ope.basis import SAMPLED_ROWS, Basis
from varscape.policy.encoding import Encoding
from varscape.rewards.cross_fitting import CrossFit
from varscape.rewards.examples import Examples
from varscape.rewards.folds import out_of_fold

MOST_CODES = 100
FEWEST_LABELS, LEAST_SHARE = 10, 0.01  # in all; and of the variance, that it must explain


def has_many_labels(data: Dataset) -> bool:
    """Numbers with few values may be codes."""
    sample = data.observations[:: len(data) // SAMPLED_ROWS + 1]
    counts = [len(np.unique(column)) for column in sample.T]
    labels = [
        n for n, x in zip(counts, data.features, strict=True) if x.categories or n <= MOST_CODES
    ]
    return len(counts) > 1 and sum(labels) >= FEWEST_LABELS


def with_prognosis(
    basis: Basis, data: Dataset, errors: Floats, folds: Ints, rng: Generator
) -> Basis:
    """`errors` are of each row's return. A row's feature comes from the other folds."""
    encoding = Encoding.of(data, 0.0)
    rows, same = in_chunks(encoding.rows, data.observations), np.zeros(len(data), int)
    examples = Examples.of(rows, encoding.sizes, same, errors, 1, None)
    means = CrossFit.of(examples, folds, None, rng).fold_means

    def both(fold: int, at: Ints) -> Floats:
        sides = data.observations[at], data.next_observations[at]
        return np.hstack([means[fold](encoding.states(x)) for x in sides])

    here, there = out_of_fold(both, folds, examples.width).T
    if np.var(errors - here) > (1 - LEAST_SHARE) * errors.var():
        return basis
    here, there = ((x / here.std()).astype(np.float32) for x in (here, there * ~data.terminated))
    return basis._replace(here=np.c_[basis.here, here], following=np.c_[basis.following, there])
