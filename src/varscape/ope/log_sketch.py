"""A few hashes by which to recognise a log's rows, even once sorted, filtered or extended."""

from collections.abc import Iterator

import numpy as np

from varscape.core.arrays import Array
from varscape.core.source import digest
from varscape.data.dataset import Dataset
from varscape.policy.record import HashSample, Sketch

SKETCHED, FEWEST_SKETCHED = 256, 25  # fewer tell too little about chance
RUN_DOUBLINGS = 6  # where single rows repeat, runs of up to 64 tell logs apart
HARMLESS_OVERLAP = 0.05


def sketch_of(hashes: Array) -> Sketch:
    samples = list(map(_sample, _runs(hashes)))
    return {
        "sum": int(hashes.sum()),
        "samples": samples,
        "lowest": np.unique(hashes)[:SKETCHED].tolist(),
        "novelty": samples[0]["of"] / len(hashes),
    }


def recognises(sketch: Sketch, hashes: Array) -> bool:
    """Whether the rows are the same, a part of them, or share more than chance explains."""
    overlaps = map(_overlaps, sketch["samples"], _runs(hashes))
    return int(hashes.sum()) == sketch["sum"] or _adds_nothing(sketch, hashes) or any(overlaps)


def row_hashes(observations: Array, data: Dataset) -> Array:
    labels = data.action_space.labels
    hashes, columns = np.zeros(len(data), np.uint64), [*observations.T, data.rewards]
    if labels:
        names = [int(digest(str(label).encode())[:12], 16) for label in labels]
        hashes += np.array(names, np.uint64)[data.actions]
    with np.errstate(over="ignore"):
        for column in columns if labels else [*columns, *data.actions.T]:
            hashes = mixed(hashes + (column.astype(np.float32) + 0).view(np.uint32))  # −0 is 0
    return hashes


def mixed(x: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood 2014). Stored policies need it never to change."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(x ^ x >> np.uint64(31))


def _sample(hashes: Array) -> HashSample:
    """Some of the hashes that occur once, and how often another log would hit any of those."""
    values, counts = np.unique(hashes, return_counts=True)
    once = values[counts == 1]
    chance = 2 * int((counts == 2).sum()) / len(hashes)  # Good and Turing's estimate
    return {"hashes": once[:SKETCHED].tolist(), "of": len(once), "chance": chance}


def _overlaps(sample: HashSample, hashes: Array) -> bool:
    if sample["of"] < FEWEST_SKETCHED:
        return False
    hits = int(np.isin(hashes, np.array(sample["hashes"], np.uint64)).sum())
    trials = len(hashes) * len(sample["hashes"]) / sample["of"]
    by_chance = trials * sample["chance"]
    return bool(hits > 2 * by_chance + 3 * by_chance**0.5 + HARMLESS_OVERLAP * trials)


def _adds_nothing(sketch: Sketch, hashes: Array) -> bool:
    """Whether no new row shows among the lowest hashes, where another log would have many."""
    lowest = np.array(sketch["lowest"], np.uint64)
    expected = sketch["novelty"] * len(hashes) * int(lowest[-1]) / 2**64
    return bool(expected > FEWEST_SKETCHED and np.isin(hashes[hashes <= lowest[-1]], lowest).all())


def _runs(hashes: Array) -> Iterator[Array]:
    """Of every run of 1, 2, 4, ... rows."""
    yield hashes
    for doubling in range(RUN_DOUBLINGS):
        hashes = mixed(hashes[: -(2**doubling)]) + hashes[2**doubling :]
        yield hashes
