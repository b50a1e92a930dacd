"""Comparing agents on one metric in one environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from varscape.analysis import intervals, vocabulary
from varscape.analysis.estimate import LEVEL, Estimate
from varscape.analysis.ranks import Ranking, rank
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats
from varscape.core.errors import InputError

Scores = Mapping[str, Mapping[str, float]]  # by agent, then by seed
MAX_AGENTS = 100


@dataclass(frozen=True)
class Summary:
    agent: str
    n: int
    mean: Estimate
    std: float | None
    iqm: Estimate


@dataclass(frozen=True)
class Pair:
    """`first` has the better mean. The tests are None where they cannot be run."""

    first: str
    second: str
    difference: Estimate
    probability_of_improvement: Estimate
    cohens_d: Estimate | None = None
    welch_p_value: float | None = None
    holm_p_value: float | None = None

    @property
    def differs(self) -> bool:
        return self.holm_p_value is not None and self.holm_p_value < LEVEL


@dataclass(frozen=True)
class Comparison:
    """Agents are listed best first."""

    environment: str
    metric: str
    higher_is_better: bool
    finding: str
    agents: list[Summary]
    pairs: list[Pair]
    ranking: Ranking | None
    notes: list[str] = field(default_factory=list)


def compare(scores: Scores, metric: str, sign: int, environment: str = "") -> Comparison:
    if len(scores) > MAX_AGENTS:
        raise InputError(f"{len(scores):,} agents is past the limit of {MAX_AGENTS} to compare.")
    unsorted = {agent: np.array(list(seeds.values())) for agent, seeds in scores.items()}
    values = dict(sorted(unsorted.items(), key=lambda item: -sign * item[1].mean()))
    summaries = [_summary(agent, x) for agent, x in values.items()]
    pairs = _corrected([_pair(a, b, values, sign) for a, b in combinations(values, 2)])
    ranking = rank(scores, sign, "seed")
    return Comparison(
        environment,
        metric,
        sign > 0,
        _finding(summaries, pairs, metric, sign, environment),
        summaries,
        pairs,
        ranking if isinstance(ranking, Ranking) else None,
        _notes(summaries, pairs, ranking),
    )


def _summary(agent: str, x: Floats) -> Summary:
    std = intervals.spread(x) if len(x) > 1 else None
    return Summary(agent, len(x), intervals.mean_interval(x), std, intervals.interquartile_mean(x))


def _pair(first: str, second: str, values: Mapping[str, Floats], sign: int) -> Pair:
    a, b = values[first], values[second]
    improvement = intervals.probability_of_improvement(sign * a, sign * b)
    if min(len(a), len(b)) < 2 or not np.ptp(np.append(a, b)):
        return Pair(first, second, Estimate(float(a.mean() - b.mean())), improvement)
    test = intervals.welch(a, b)
    return Pair(first, second, test.estimate, improvement, intervals.cohens_d(a, b), test.p_value)


def _corrected(pairs: list[Pair]) -> list[Pair]:
    holm = iter(intervals.holm([p.welch_p_value for p in pairs if p.welch_p_value is not None]))
    return [p if p.welch_p_value is None else replace(p, holm_p_value=next(holm)) for p in pairs]


def _finding(agents: list[Summary], pairs: list[Pair], metric: str, sign: int, place: str) -> str:
    best, title = agents[0], vocabulary.metric(metric).title
    opening = f"On {place}, " if place else ""
    if len(agents) == 1:
        return f"{opening}{best.agent} has a {title} of {best.mean}."
    rivals = [pair for pair in pairs if pair.first == best.agent]
    outcomes = {
        "beats {}": [p.second for p in rivals if p.differs],
        "cannot be told apart from {}": [
            p.second for p in rivals if not p.differs and p.holm_p_value is not None
        ],
        "cannot be tested against {}": [p.second for p in rivals if p.holm_p_value is None],
    }
    verdict = ", and ".join(
        text.format(listing(names)) for text, names in outcomes.items() if names
    )
    extreme = ("joint " if agents[1].mean.value == best.mean.value else "") + (
        "highest" if sign > 0 else "lowest"
    )
    return f"{opening}{best.agent} has the {extreme} {title}, {best.mean}: it {verdict}."


def _notes(agents: list[Summary], pairs: list[Pair], ranking: Ranking | str) -> list[str]:
    notes = []
    if lone := [summary.agent for summary in agents if summary.n < 2]:
        notes.append(
            f"Intervals and Welch's test need two seeds; there is one for {listing(lone)}."
        )
    if flat := [f"{p.first} against {p.second}" for p in pairs if _is_flat(p, lone)]:
        notes.append(
            f"Scores do not vary over seeds for {listing(flat)}, so Cohen's d cannot be computed, "
            "nor Welch's test where they are also identical."
        )
    if isinstance(ranking, str):
        notes.append(ranking)
    elif any(summary.n > ranking.n_blocks for summary in agents):
        notes.append(
            f"Some seeds are missing: ranks use the {ranking.n_blocks} that every agent has."
        )
    return notes


def _is_flat(pair: Pair, lone: list[str]) -> bool:
    return pair.cohens_d is None and pair.first not in lone and pair.second not in lone
