"""A study's statistics: a comparison per condition, a ranking over them, and the verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from varscape.analysis import vocabulary
from varscape.analysis.aggregates import Aggregates, aggregate
from varscape.analysis.claims import Claim
from varscape.analysis.comparison import Comparison, Scores, compare
from varscape.analysis.overview import overview
from varscape.analysis.ranks import Ranking, rank
from varscape.analysis.ratios import MeasuredRatio, Ratio, measure
from varscape.analysis.verdicts import Verdict, judge
from varscape.core.errors import InputError, suggest
from varscape.study.results import ConditionResults, Group, Results
from varscape.study.variants import described

SELECTED = "Each sweep's best was selected on the same seeds."


@dataclass(frozen=True)
class Statistics:
    """`overall` ranks the agents that ran everywhere, with environments as the blocks."""

    comparisons: list[Comparison]
    overall: Ranking | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    regret: list[Comparison] = field(default_factory=list)
    ratios: list[MeasuredRatio] = field(default_factory=list)
    aggregates: Aggregates | None = None

    def finding(self, environment: str) -> str:
        """Who ends best is not always who lost least on the way, so both are said."""
        first = [c.finding for c in self.comparisons if c.environment == environment]
        second = [c.finding for c in self.regret if c.environment == environment and c.pairs]
        return " ".join([*first, *(text.removeprefix(f"On {environment}, ") for text in second)])

    def overview(self) -> str:
        """Who wins where, in a few sentences however many environments there are."""
        comparisons = self.comparisons + [c for c in self.regret if c.pairs]
        is_selected = any(comparison.finding.endswith(SELECTED) for comparison in comparisons)
        return " ".join([overview(comparisons), *[SELECTED] * is_selected])


def of_scores(scores: Mapping[str, Scores], metric: str, sign: int) -> Statistics:
    comparisons = [compare(table, metric, sign, place) for place, table in scores.items()]
    aggregates = _aggregated(list(scores.values()), metric, sign)
    return Statistics(comparisons, _overall(comparisons), aggregates=aggregates)


def of_study(results: Results, metric: str | None = None, sign: int | None = None) -> Statistics:
    rows = results.rows(with_settings=True)
    known = {key for _, group in results.groups() for run in group.runs for key in run} - {"seed"}
    if metric and metric not in known:
        raise InputError(f"This study has no metric '{metric}'. {suggest(metric, sorted(known))}")
    comparisons, regret = [], []
    for condition in results.conditions:
        comparisons += _compared(condition, metric or condition.metric, sign)
        if not metric and condition.metric == "final_return":
            regret += _compared(condition, "regret", None)
    verdicts = judge([Claim(**claim) for claim in results.study.get("claims", [])], rows)
    ratios = [measure(Ratio(**ratio), rows) for ratio in results.study.get("ratios", [])]
    overall, aggregates = _overall(comparisons), None
    if len(names := {comparison.metric for comparison in comparisons}) == 1:
        name = names.pop()
        sign = sign or vocabulary.metric(name).sign
        ranked = (_ranked(condition, name, sign) for condition in results.conditions)
        tasks = [{group.agent: group.scores(name) for group in own} for own in ranked if own]
        aggregates = _aggregated(tasks, name, sign)
    return Statistics(comparisons, overall, verdicts, regret, [*filter(None, ratios)], aggregates)


def _aggregated(tasks: Sequence[Scores], metric: str, sign: int) -> Aggregates | None:
    """A `score` is taken to be normalised already. Any other metric's units differ by task."""
    return aggregate(tasks, sign, rescale=metric != "score" or sign < 0)


def _ranked(condition: ConditionResults, metric: str, sign: int) -> list[Group]:
    return [group for group in featured(condition, metric, sign) if not group.ablation]


def _compared(condition: ConditionResults, metric: str, sign: int | None) -> list[Comparison]:
    sign = sign or vocabulary.metric(metric).sign
    if not (ranked := _ranked(condition, metric, sign)):
        return []
    scores = {group.agent: group.scores(metric) for group in ranked}
    return [_with_selection(compare(scores, metric, sign, condition.label), condition, ranked)]


def featured(condition: ConditionResults, metric: str = "", sign: int = 0) -> list[Group]:
    """Each agent's best point of its sweep."""
    metric = metric or condition.metric
    sign = sign or vocabulary.metric(metric).sign
    best: dict[str, tuple[float, Group]] = {}
    for group in condition.groups:
        if scores := group.scores(metric):
            score = sign * fmean(scores.values())
            if group.agent not in best or score > best[group.agent][0]:
                best[group.agent] = score, group
    return [group for _, group in best.values()]


def _with_selection(found: Comparison, place: ConditionResults, ranked: list[Group]) -> Comparison:
    """Says how each swept agent's setting was picked."""
    tuned = {trial.agent for trial in place.tuning}
    agents = [group.agent for group in place.groups]
    finding, notes = found.finding, list(found.notes)
    if confirmed := [described(g.agent, g.point) for g in ranked if g.agent in tuned]:
        notes.append(f"Tuned on other seeds, and confirmed on these: {'; '.join(confirmed)}.")
    if selected := [described(g.agent, g.point) for g in ranked if agents.count(g.agent) > 1]:
        finding += f" {SELECTED}"
        notes.append(
            f"Selected on the same seeds, which flatters them: {'; '.join(selected)}. "
            "Add `tune` to confirm on new seeds."
        )
    return replace(found, finding=finding, notes=notes)


def _overall(comparisons: Sequence[Comparison]) -> Ranking | None:
    scores: dict[str, dict[str, float]] = {}
    for comparison in comparisons:
        sign = 1 if comparison.higher_is_better else -1
        for summary in comparison.agents:
            scores.setdefault(summary.agent, {})[comparison.environment] = sign * summary.mean.value
    everywhere = {agent: found for agent, found in scores.items() if len(found) == len(comparisons)}
    ranking = rank(everywhere, 1, "environment")
    return ranking if isinstance(ranking, Ranking) else None
