"""Independent random streams from one seed, so that drawing from one never shifts another."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Of neural runs. Stored runs and policies depend on these numbers."""

    WEIGHTS = 0
    AGENT = 1  # exploration, batches, and the noise in losses
    ENVIRONMENT = 2
    EVALUATION = 3
    CHECKPOINT_CHOICE = 4
    COLLECTION = 5
    DIAGNOSTICS = 6
    DENSITY_PROBES = 7
    CRITICS_HALVES = 8
    FOLDS = 9
    SUPPORT = 10
    REWARD_MODEL = 11
    ALONE = 0  # for work that needs no other stream


class TabularStream(IntEnum):
    AGENT = 0
    ENVIRONMENT = 1
    TARGET_PROBES = 2


def generator(seed: int, stream: Stream | TabularStream, *block: int) -> np.random.Generator:
    """With a `block`, any part of a run can be drawn without those before it."""
    if isinstance(stream, TabularStream):
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream.value,)))
    return np.random.default_rng([seed, stream.value, *block])
