"""Whether a log shares rows with the one that a policy learned from, judged by counts alone.

Rows are hashed into buckets, as they are, coarsely, and without their rewards, so that rounding or
another reward hides none. Two logs that share rows have counts that are more alike than two
samples' could be.
"""

import numpy as np
from scipy import special

from varscape.core.arrays import Array, Floats, Ints
from varscape.core.chances import mixed
from varscape.core.errors import InputError
from varscape.core.source import digest
from varscape.data.dataset import Dataset
from varscape.policy.encoding import Encoding
from varscape.policy.observations import translated
from varscape.policy.protocol import Policy
from varscape.policy.record import FitRecord

BUCKETS, ROWS_AT_ONCE = 4_096, 200_000
COARSE_COLUMNS, COARSE_STEP, COARSE_SHIFT = 6, 0.7, 0.37  # in standard deviations, off round values
SURE, UNSURE = 1e-5, 1e-3  # the chances of so close a match between separate logs
FEWEST_SKETCHED, HARMLESS_OVERLAP = 25, 0.05


def counts_of(data: Dataset, encoding: Encoding, reward_std: float) -> list[list[int]]:
    parts = (data.subset(slice(x, x + ROWS_AT_ONCE)) for x in range(0, len(data), ROWS_AT_ONCE))
    return list(np.sum([_counts(part, encoding, reward_std) for part in parts], axis=0).tolist())


def _counts(data: Dataset, encoding: Encoding, reward_std: float) -> list[Ints]:
    observations = translated(data.observations, data, encoding)
    numbers = [i for i, feature in enumerate(encoding.features) if not feature.categories]
    kept = [*numbers, *encoding.positions][:COARSE_COLUMNS]
    centre, scale = np.array([encoding.centre, encoding.scale]).reshape(2, -1)[:, kept]
    steps = np.where(np.isin(kept, numbers), COARSE_STEP, 1) * scale
    coarse = np.floor((observations[:, kept] - centre) / steps + COARSE_SHIFT)
    rewards = np.floor(data.gross_rewards / (reward_std or 1) / COARSE_STEP + COARSE_SHIFT)
    versions = [(observations, data.gross_rewards), (coarse, rewards), (observations, 0 * rewards)]
    hashes = (row_hashes(*version, data) for version in versions)
    return [np.bincount((x % BUCKETS).astype(int), minlength=BUCKETS) for x in hashes]


def overlaps(policy: Policy, data: Dataset, stated: bool | None) -> bool:
    record = policy.record
    if stated is not None or data.fingerprint == record.log:
        return data.fingerprint == record.log or bool(stated)
    if not record.counts:
        return _hits_sketch(record, data, policy.encoding)
    pairs = zip(record.counts, counts_of(data, policy.encoding, record.reward_std), strict=True)
    *whole, blind = (_chances_of_match(np.array(a, float), np.array(b, float)) for a, b in pairs)
    chance = min(*map(min, whole), blind[1])  # a design may fix the counts of cases and actions
    if SURE < chance < UNSURE:
        raise InputError(
            f"{data.title} may share rows with the log that the policy learned from, and those "
            "would flatter it. Say which it is with --overlap or --no-overlap."
        )
    return chance <= SURE


def _chances_of_match(one: Floats, other: Floats) -> tuple[float, float]:
    """By Pearson's statistic being too small, and by a small log hitting a large one's buckets."""
    large, small = sorted((one, other), key=lambda counts: -counts.sum())
    n, m, both = large.sum(), small.sum(), large + small
    if (freedom := np.count_nonzero(both) - 1) < 1 or n < 3:
        return 1.0, 1.0
    pearson = n * m * ((large / n - small / m)[both > 0] ** 2 / both[both > 0]).sum()
    pairs = large @ (large - 1) / (n * (n - 1))
    triples = (large * (large - 1)) @ (large - 2) / (n * (n - 1) * (n - 2))
    variance = max(pairs, 1 / BUCKETS) * (1 / (n * m) + 2 / n**2) + max(triples - pairs**2, 0) * (
        1 / n + 1 / m
    )
    excess = (large @ small / (n * m) - pairs) / variance**0.5
    # Where rows repeat by chance, a log of other cases may hit the full buckets more often too.
    is_spread = pairs * BUCKETS < 1.5
    return special.chdtr(freedom, pearson + 1e-9), special.ndtr(-excess) if is_spread else 1.0


def _hits_sketch(record: FitRecord, data: Dataset, encoding: Encoding) -> bool:
    """Format 2 kept some hashes of a one-step log's rows, in place of counts."""
    if not record.sketch:
        return False
    hashes = row_hashes(translated(data.observations, data, encoding), data.rewards, data)
    sample = record.sketch["samples"][0]
    if int(hashes.sum()) == record.sketch["sum"] or sample["of"] < FEWEST_SKETCHED:
        return int(hashes.sum()) == record.sketch["sum"]
    hits = np.isin(hashes, np.array(sample["hashes"], np.uint64)).sum()
    trials = len(hashes) * len(sample["hashes"]) / sample["of"]
    by_chance = trials * sample["chance"]
    return bool(hits > 2 * by_chance + 3 * by_chance**0.5 + HARMLESS_OVERLAP * trials)


def row_hashes(observations: Array, rewards: Floats, data: Dataset) -> Ints:
    """Stored policies need them never to change."""
    labels = data.action_space.labels
    hashes, columns = np.zeros(len(data), np.uint64), [*observations.T, rewards]
    if labels:
        names = [int(digest(str(label).encode())[:12], 16) for label in labels]
        hashes += np.array(names, np.uint64)[data.actions]
    with np.errstate(over="ignore"):
        for column in columns if labels else [*columns, *data.actions.T]:
            hashes = mixed(hashes + (column.astype(np.float32) + 0).view(np.uint32))  # −0 is 0
    return hashes
