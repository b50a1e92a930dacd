"""Comparing agents on one metric in one environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np

from varscape.analysis import intervals, vocabulary
from varscape.analysis.estimate import LEVEL, Estimate
from varscape.analysis.ranks import Ranking, rank
from varscape.analysis.ties import tied, tied_means
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats
from varscape.core.errors import InputError

Scores = Mapping[str, Mapping[str, float]]  # by agent, then by seed
MAX_AGENTS = 100  # every pair is tested, which takes the square of this
OUTCOMES = ("beats", "cannot be told apart from", "ties with", "cannot be tested against")
BEATS, UNDECIDED, TIES, UNTESTED = OUTCOMES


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

    @property
    def winner(self) -> str | None:
        """The agent that beats every other, if one does."""
        best = self.agents[0].agent
        return best if all(pair.differs for pair in self.pairs if pair.first == best) else None


def compare(scores: Scores, metric: str, sign: int, environment: str = "") -> Comparison:
    if len(scores) > MAX_AGENTS:
        raise InputError(f"{len(scores):,} agents is past the limit of {MAX_AGENTS} to compare.")
    samples = tied([list(seeds.values()) for seeds in scores.values()])
    values = dict(zip(scores, samples, strict=True))
    summary = partial(_summary, vocabulary.metric(metric))
    unsorted = map(summary, scores, samples, tied_means(samples), strict=True)
    summaries = sorted(unsorted, key=lambda s: -sign * s.mean.value)
    pairs = [_pair(a, b, values, sign) for a, b in combinations(summaries, 2)]
    corrected = intervals.holm([pair.welch_p_value for pair in pairs])
    pairs = [replace(pair, holm_p_value=p) for pair, p in zip(pairs, corrected, strict=True)]
    by_seed = {agent: dict(zip(scores[agent], x, strict=True)) for agent, x in values.items()}
    ranking = rank(by_seed, sign, "seed")
    finding = _finding(summaries, pairs, metric, sign, environment)
    ranks = ranking if isinstance(ranking, Ranking) else None
    notes = _notes(summaries, pairs, ranking)
    return Comparison(environment, metric, sign > 0, finding, summaries, pairs, ranks, notes)


def _summary(metric: vocabulary.Metric, agent: str, x: Floats, mean: float) -> Summary:
    iqm = intervals.interquartile_mean(x)
    if len(x) < 2:
        return Summary(agent, 1, Estimate(mean), None, iqm)
    estimate = metric.bounded(replace(intervals.one_mean(x), value=mean).estimate, x)
    return Summary(agent, len(x), estimate, intervals.spread(x), iqm)


def _pair(first: Summary, second: Summary, values: Mapping[str, Floats], sign: int) -> Pair:
    names, gap = (first.agent, second.agent), first.mean.value - second.mean.value
    a, b = values[first.agent], values[second.agent]
    improvement = intervals.probability_of_improvement(sign * a, sign * b)
    if min(len(a), len(b)) < 2 or not np.ptp(np.append(a, b)):
        return Pair(*names, Estimate(gap), improvement)
    test = replace(intervals.welch(a, b), value=gap)
    return Pair(*names, test.estimate, improvement, intervals.cohens_d(a, b), test.p_value)


def _finding(agents: list[Summary], pairs: list[Pair], metric: str, sign: int, place: str) -> str:
    best, title = agents[0], vocabulary.metric(metric).title
    opening = f"On {place}, " if place else ""
    if len(agents) == 1:
        return f"{opening}{best.agent} has a {title} of {best.mean}."
    rivals = [pair for pair in pairs if pair.first == best.agent]
    outcomes = {text: [p.second for p in rivals if _outcome(p) == text] for text in OUTCOMES}
    verdict = ", and ".join(f"{text} {listing(names)}" for text, names in outcomes.items() if names)
    joint = "joint " if agents[1].mean.value == best.mean.value else ""
    extreme = "highest" if sign > 0 else "lowest"
    return f"{opening}{best.agent} has the {joint}{extreme} {title}, {best.mean}: it {verdict}."


def _outcome(pair: Pair) -> str:
    if pair.holm_p_value is None:
        return UNTESTED if pair.difference.value else TIES
    return BEATS if pair.differs else UNDECIDED


def _notes(agents: list[Summary], pairs: list[Pair], ranking: Ranking | str) -> list[str]:
    notes = []
    if lone := [summary.agent for summary in agents if summary.n < 2]:
        names = listing(lone)
        notes.append(f"Intervals and Welch's test need two seeds; there is one for {names}.")
    tested = [p for p in pairs if p.first not in lone and p.second not in lone]
    if flat := [f"{p.first} against {p.second}" for p in tested if p.cohens_d is None]:
        notes.append(
            f"Scores do not vary over seeds for {listing(flat)}, so Cohen's d cannot be computed, "
            "nor Welch's test where they are also identical."
        )
    if isinstance(ranking, str):
        notes.append(ranking)
    elif any(summary.n > ranking.n_blocks for summary in agents):
        shared = ranking.n_blocks
        notes.append(f"Some seeds are missing: ranks use the {shared} that every agent has.")
    return notes
