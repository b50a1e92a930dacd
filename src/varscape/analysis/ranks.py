"""Friedman's test and Nemenyi's critical difference (Demšar 2006)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from varscape.analysis.estimate import LEVEL


@dataclass(frozen=True)
class Ranking:
    """Rank 1 is best. A block is a seed, or an environment."""

    n_blocks: int
    mean_ranks: dict[str, float]
    friedman_statistic: float
    friedman_p_value: float
    critical_difference: float
    nemenyi_differs: list[tuple[str, str]]


def rank(scores: Mapping[str, Mapping[str, float]], sign: int, block: str) -> Ranking | str:
    """Ranks agents within the blocks that all share, or says why that cannot be done."""
    agents = list(scores)
    if len(agents) < 3:
        return f"The Friedman and Nemenyi tests need three agents, and there are {len(agents)}."
    shared = [key for key in scores[agents[0]] if all(key in scores[agent] for agent in agents)]
    if len(shared) < 2:
        return f"The Friedman and Nemenyi tests need two {block}s that every agent has."
    table = np.array([[scores[agent][key] for agent in agents] for key in shared])
    if not np.ptp(table, axis=1).any():
        return f"The Friedman and Nemenyi tests cannot be run: the agents tie on every {block}."
    mean = scipy.stats.rankdata(-sign * table, axis=1).mean(axis=0)
    ranks = dict(zip(agents, mean.tolist(), strict=True))
    statistic, p_value = scipy.stats.friedmanchisquare(*table.T)
    critical = critical_difference(len(agents), len(shared))
    differs = [(a, b) for a in agents for b in agents if ranks[b] - ranks[a] > critical]
    return Ranking(len(shared), ranks, float(statistic), float(p_value), critical, differs)


@cache
def critical_difference(n_agents: int, n_blocks: int, level: float = LEVEL) -> float:
    q = float(scipy.stats.studentized_range.ppf(1 - level, n_agents, np.inf)) / math.sqrt(2)
    return q * math.sqrt(n_agents * (n_agents + 1) / (6 * n_blocks))
