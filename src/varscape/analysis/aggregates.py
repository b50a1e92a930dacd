"""Scores over many tasks, with stratified bootstrap intervals (Agarwal and others 2021)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from varscape.analysis.comparison import Scores
from varscape.analysis.estimate import LEVEL, Estimate
from varscape.analysis.intervals import RESAMPLES, bootstrap_rng
from varscape.core.arrays import Floats

THRESHOLDS, MOST_PAIRED = 41, 12  # points of a profile; and the best agents, of which all pairs
MOST_ENTRIES = 4_000_000  # resamples × runs; with more runs, fewer resamples are as sure


@dataclass(frozen=True)
class Aggregate:
    agent: str
    iqm: Estimate
    profile: list[Estimate]  # the share of runs above each threshold


@dataclass(frozen=True)
class Improvement:
    first: str
    second: str
    probability: Estimate  # that the first has the better run, on a task drawn at random


@dataclass(frozen=True)
class Aggregates:
    """Agents are listed best first. Every task counts alike, however many seeds it has.

    If `is_rescaled`, each task's worst run scores 0 and its best 1.
    """

    n_tasks: int
    is_rescaled: bool
    thresholds: list[float]
    agents: list[Aggregate]
    improvements: list[Improvement]


def aggregate(tasks: Sequence[Scores], sign: int, rescale: bool) -> Aggregates | None:
    """Of the agents that ran on every task."""
    agents = [x for x in tasks[0] if all(task.get(x) for task in tasks)] if tasks else []
    if len(tasks) < 2 or not agents:
        return None
    runs = [{x: np.sort(sign * np.array([*task[x].values()])) for x in agents} for task in tasks]
    runs = list(map(_rescaled, runs)) if rescale else runs
    pooled = {x: np.concatenate([task[x] for task in runs]) for x in agents}
    everything = np.concatenate([*pooled.values()])
    thresholds = np.linspace(everything.min(), everything.max(), THRESHOLDS)
    count = int(np.clip(MOST_ENTRIES // len(everything), 200, RESAMPLES))
    rng = bootstrap_rng()
    shares = {x: [_shares(len(task[x]), count, rng) for task in runs] for x in agents}
    found = []
    for agent, scores in pooled.items():
        weights = np.hstack(shares[agent]) / len(runs)
        profile = (weights @ (scores[:, None] > thresholds)).T
        found.append(Aggregate(agent, _estimate(_iqm(scores, weights)), [*map(_estimate, profile)]))
    found.sort(key=lambda x: -x.iqm.value)
    improvements = []
    for a, b in combinations([x.agent for x in found[:MOST_PAIRED]], 2):
        wins = map(_wins, ((t[a], t[b]) for t in runs), shares[a], shares[b], strict=True)
        improvements.append(Improvement(a, b, _estimate(np.mean([*wins], axis=0))))
    return Aggregates(len(runs), rescale, thresholds.tolist(), found, improvements)


def _rescaled(task: Mapping[str, Floats]) -> dict[str, Floats]:
    everything = np.concatenate([*task.values()])
    low, width = everything.min(), np.ptp(everything)
    return {agent: (x - low) / width if width else np.ones(len(x)) for agent, x in task.items()}


def _shares(runs: int, count: int, rng: np.random.Generator) -> Floats:
    """Each run's share of the sample itself, and then of each resample."""
    drawn = rng.multinomial(runs, np.full(runs, 1 / runs), count)
    return np.asarray(np.vstack([np.ones(runs), drawn]) / runs)


def _iqm(scores: Floats, weights: Floats) -> Floats:
    """A whole number of runs is cut from each end, as SciPy's trimmed mean does."""
    order, cut = np.argsort(scores), len(scores) // 4 / len(scores)
    kept = np.diff(weights[:, order].cumsum(axis=1).clip(cut, 1 - cut), prepend=cut)
    return np.asarray(kept @ scores[order] / (1 - 2 * cut))


def _wins(scores: tuple[Floats, Floats], ours: Floats, theirs: Floats) -> Floats:
    """The scores are sorted. A tie counts half."""
    below = np.pad(theirs.cumsum(axis=1), ((0, 0), (1, 0)))
    low, high = (below[:, scores[1].searchsorted(scores[0], side)] for side in ("left", "right"))
    return np.asarray(np.vecdot(ours, low + high) / 2)


def _estimate(values: Floats) -> Estimate:
    low, high = np.quantile(values[1:], [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    value = float(values[0])
    return Estimate(value) if np.isclose(low, high, 1e-9, 1e-12) else Estimate(value, low, high)
