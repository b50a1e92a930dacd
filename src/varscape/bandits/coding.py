"""The encoder of a contextual agent, from the contexts that it has met so far."""

import numpy as np

from varscape.core.arrays import Bools, Floats
from varscape.data.dataset import Actions, Feature
from varscape.policy.encoding import Encoding

SPARE_LABELS, MOST_LABELS = 2, 256  # inputs for labels yet to come; and later ones get none


def encoding_of(contexts: Floats, is_label: Bools) -> Encoding:
    counts = np.nan_to_num(contexts).max(axis=0, initial=0) + 1 + SPARE_LABELS
    sizes = np.where(is_label, counts.clip(max=MOST_LABELS), 0).astype(int)
    features = tuple(Feature(str(i), tuple(map(str, range(size)))) for i, size in enumerate(sizes))
    return Encoding.of_observations(features, Actions(()), contexts)


def is_outgrown(encoding: Encoding, contexts: Floats, is_label: Bools) -> bool:
    """Whether the contexts have labels or gaps that a new encoding would have inputs for."""
    sizes = np.array(encoding.sizes[: len(is_label)], int)
    largest = np.nan_to_num(contexts).max(axis=0, initial=0)
    gaps = np.flatnonzero(np.isnan(contexts).any(axis=0))
    return bool(
        (is_label & (largest >= sizes) & (sizes < MOST_LABELS)).any()
        or set(gaps) - set(encoding.gaps)
    )
