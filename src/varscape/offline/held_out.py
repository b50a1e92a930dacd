"""Which rows of a one-step log a policy never saw, even once the log is sorted, cut or extended."""

from typing import TYPE_CHECKING, Any

import numpy as np

from varscape.core.arrays import Array
from varscape.core.source import digest
from varscape.data.dataset import Dataset
from varscape.offline.observations import translated

if TYPE_CHECKING:
    from varscape.offline.policy import Policy

SHARE = 0.2
FEWEST_TO_SPLIT = 100
SKETCHED = 512
RUN_DOUBLINGS = 6  # runs of 64 rows tell logs apart where single rows repeat
HARMLESS_OVERLAP = 0.05


def split(data: Dataset, seed: int) -> tuple[Array, dict[str, Any]]:
    """The rows to hold out, and a sketch by which to recognise the log."""
    hashes = _row_hashes(data.observations, data)
    samples = [_sample(part) for part in (hashes, _runs(hashes))]
    return _held(hashes, seed), {"sum": int(hashes.sum()), "samples": samples}


def unseen_rows(policy: "Policy", data: Dataset) -> Array | None:
    """None if the policy held no rows out, or the log shares none with the one it was fitted on."""
    facts = policy.facts
    if not (facts["is_split"] and data.is_one_step):
        return None
    if not (sketch := facts["sketch"]):  # format 1 held rows out by their position
        places = np.random.default_rng([facts["seed"], 9]).permutation(len(data))
        return places < SHARE * len(data) if data.fingerprint == facts["log"] else None
    hashes = _row_hashes(translated(data.observations, data, policy.encoding), data)
    overlaps = map(_overlaps, sketch["samples"], (hashes, _runs(hashes)))
    is_own = int(hashes.sum()) == sketch["sum"] or any(overlaps)
    return _held(hashes, facts["seed"]) if is_own else None


def _held(hashes: Array, seed: int) -> Array:
    """By content, not position. Equal rows are numbered, so that they fall on both sides."""
    order = np.argsort(hashes, kind="stable")
    copy = np.empty(len(hashes), np.uint64)
    copy[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    held: Array = _mixed(_mixed(hashes + np.uint64(seed)) + copy) < SHARE * 2**64
    return held


def _sample(hashes: Array) -> dict[str, Any]:
    """Some of the hashes that occur once, and how often another log would hit any of those."""
    values, counts = np.unique(hashes, return_counts=True)
    once = values[counts == 1]
    chance = 2 * int((counts == 2).sum()) / len(hashes)  # Good and Turing's estimate
    return {"hashes": once[:SKETCHED].tolist(), "of": len(once), "chance": chance}


def _overlaps(sample: dict[str, Any], hashes: Array) -> bool:
    hits = int(np.isin(hashes, np.array(sample["hashes"], np.uint64)).sum())
    shared = hits and hits * sample["of"] / len(sample["hashes"]) / len(hashes)
    return bool(shared > 2 * sample["chance"] + HARMLESS_OVERLAP)


def _row_hashes(observations: Array, data: Dataset) -> Array:
    labels = data.action_space.labels
    hashes, columns = np.zeros(len(data), np.uint64), [*observations.T, data.rewards]
    if labels:
        names = [int(digest(str(label).encode())[:12], 16) for label in labels]
        hashes += np.array(names, np.uint64)[data.actions]
    with np.errstate(over="ignore"):
        for column in columns if labels else [*columns, *data.actions.T]:
            hashes = _mixed(hashes + (column.astype(np.float32) + 0).view(np.uint32))  # −0 is 0
    return hashes


def _runs(hashes: Array) -> Array:
    for doubling in range(RUN_DOUBLINGS):
        hashes = _mixed(hashes[: -(2**doubling)]) + hashes[2**doubling :]
    return hashes


def _mixed(x: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood 2014). Stored policies need it never to change."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    mixed: Array = x ^ x >> np.uint64(31)
    return mixed
