"""Which rows of a one-step log a policy never saw."""

import numpy as np

from varscape.core.arrays import Array, Bools
from varscape.data.dataset import Dataset
from varscape.ope.log_sketch import mixed, recognises, row_hashes, sketch_of
from varscape.policy.observations import translated
from varscape.policy.protocol import Policy
from varscape.policy.record import Sketch
from varscape.runs.streams import Stream, generator

SHARE = 0.2
FEWEST_TO_SPLIT = 100
DISTINCT_SHARE = 0.99


def split(data: Dataset, seed: int) -> tuple[Bools, Sketch]:
    """The rows to hold out, and a sketch by which to recognise the log."""
    hashes = row_hashes(data.observations, data)
    copies = _copy_numbers(hashes)
    sketch = sketch_of(hashes)
    sketch["is_distinct"] = bool((copies == 0).mean() >= DISTINCT_SHARE)
    return _held(hashes, copies, seed), sketch


def unseen_rows(policy: Policy, data: Dataset) -> Bools | None:
    """None if the policy held no rows out, or the log shares none with the one it was fitted on."""
    record = policy.record
    if not (record.is_split and data.is_one_step):
        return None
    if not (sketch := record.sketch):  # format 1 held rows out by their position
        places = generator(record.seed, Stream.HELD_OUT).permutation(len(data))
        return places < SHARE * len(data) if data.fingerprint == record.log else None
    hashes = row_hashes(translated(data.observations, data, policy.encoding), data)
    if not recognises(sketch, hashes):
        return None
    copies = _copy_numbers(hashes)
    held = _held(hashes, copies, record.seed)
    # Where rows do not repeat by chance, a repeat is the same case, exported twice.
    return held & (copies == 0) if sketch["is_distinct"] else held


def _held(hashes: Array, copies: Array, seed: int) -> Bools:
    """By content, not position. Equal rows differ by their number, so they fall on both sides."""
    return np.asarray(mixed(mixed(hashes + np.uint64(seed)) + copies) < SHARE * 2**64)


def _copy_numbers(hashes: Array) -> Array:
    order, copies = np.argsort(hashes, kind="stable"), np.empty_like(hashes)
    copies[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return copies
