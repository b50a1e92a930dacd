"""The tables of a comparison, for pages and for the terminal."""

from collections.abc import Sequence
from html import escape

import numpy as np

from varscape.analysis import vocabulary
from varscape.analysis.aggregates import Aggregates
from varscape.analysis.comparison import Comparison
from varscape.analysis.estimate import Estimate, number
from varscape.analysis.intervals import mean_interval
from varscape.analysis.ranks import Ranking
from varscape.analysis.ratios import MeasuredRatio
from varscape.analysis.verdicts import Verdict
from varscape.report.page import Grid
from varscape.study.results import ConditionResults, Group
from varscape.study.statistics import Statistics
from varscape.study.variants import described

MOST_UNFOLDED_PAIRS = 10
_BOOKKEEPING = ("seed", "steps", "episodes", "seconds")


def p_value(p: float | None) -> str | None:
    return None if p is None else "< 0.0001" if p < 1e-4 else f"{p:.2g}"


def _chance(found: Estimate) -> Estimate | str:
    """With no width to set its digits by, it gets two."""
    return f"{found.value:.2f}" if found.low == found.high else found


def summary_grid(comparison: Comparison) -> Grid:
    ranks = comparison.ranking.mean_ranks if comparison.ranking else {}
    return Grid(
        f"Agents by {vocabulary.metric(comparison.metric).title}",
        ["Agent", "Seeds", "Mean", "Std", "Interquartile mean", "Mean rank"],
        [[s.agent, s.n, s.mean, s.std, s.iqm, ranks.get(s.agent)] for s in comparison.agents],
        "Brackets hold 95% intervals over seeds: Student's for means, bootstrap for the others.",
    )


def pair_grid(comparison: Comparison) -> Grid:
    rows = []
    for p in comparison.pairs:
        tests = p_value(p.holm_p_value), p.cohens_d, _chance(p.probability_of_improvement)
        rows.append((p.first, p.second, p.differs, p.difference, *tests))
    return Grid(
        "Pairs of agents",
        ["Better mean", "Against", "Differs", "Difference", "Holm p", "Cohen's d", "P(improves)"],
        rows,
        "“Differs” is Welch's test at 5%, with Holm's correction over these pairs. P(improves) is "
        "the chance that a run of the first agent beats a run of the second.",
        text_columns=3,
        folded=len(comparison.pairs) > MOST_UNFOLDED_PAIRS,
    )


def ranking_sentence(ranking: Ranking, block: str) -> str:
    p = p_value(ranking.friedman_p_value) or ""
    return (
        f"Friedman χ² = {number(ranking.friedman_statistic)} over {ranking.n_blocks} {block}s "
        f"(p {p if '<' in p else f'= {p}'}); Nemenyi's critical difference is "
        f"{ranking.critical_difference:.2f} ranks."
    )


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    return Grid(
        "",
        ["Claim", "Verdict", "What would support it", "Measured", "Holm p"],
        [[v.claim, v.verdict, v.test, v.effect, p_value(v.holm_p_value)] for v in verdicts],
        "Each verdict is a t-test over seeds at 5%, with Holm's correction over these claims. "
        "A pair of agents below is corrected over its environment's pairs instead, so the two can "
        "disagree. Brackets hold uncorrected 95% intervals.",
        text_columns=3,
    )


def ratio_grid(ratios: Sequence[MeasuredRatio]) -> Grid:
    return Grid(
        "",
        ["Comparison", "Worst task", "Geometric mean", "On the worst task"],
        [[r.text, r.worst, r.geometric_mean, r.by_environment[r.worst]] for r in ratios],
        "Ratios of means, so below 1 is better. Brackets hold 95% bootstrap intervals over seeds.",
        text_columns=2,
    )


def metric_grid(groups: Sequence[Group], first: str, folded: bool) -> Grid:
    found = dict.fromkeys(key for group in groups for run in group.runs for key in run)
    metrics = sorted((x for x in found if x not in _BOOKKEEPING), key=lambda x: x != first)
    titles = [vocabulary.metric(name).title for name in metrics]
    header = ["Agent", *(text[0].upper() + text[1:] for text in titles)]
    rows = [[described(g.agent, g.point), *(estimate(g, name) for name in metrics)] for g in groups]
    return Grid("All metrics", header, rows, folded=folded, stacked=True)


def estimate(group: Group, metric: str) -> Estimate | None:
    scores = np.array(list(group.scores(metric).values()), dtype=float)
    return vocabulary.metric(metric).bounded(mean_interval(scores), scores) if len(scores) else None


def tuning_grid(condition: ConditionResults, metric: str) -> Grid:
    header = ["Setting", "Chosen", f"Mean {vocabulary.metric(metric).title}"]
    rows = [(described(t.agent, t.point), t.chosen, t.mean) for t in condition.tuning]
    return Grid("Tuning, on other seeds", header, rows, text_columns=2, folded=True)


def aggregate_grids(found: Aggregates) -> list[Grid]:
    note = "Brackets hold 95% intervals, from resampling the seeds within each task."
    scale = " Each task's worst run scores 0, and its best 1." * found.is_rescaled
    means = [(x.agent, x.iqm) for x in found.agents]
    chances = [(x.first, x.second, _chance(x.probability)) for x in found.improvements]
    title, header = f"Over {found.n_tasks} tasks", ["Agent", "Against", "P(improves)"]
    meaning = "P(improves) is the chance that a run of the first agent beats a run of the second. "
    is_long = len(chances) > MOST_UNFOLDED_PAIRS
    return [
        Grid(title, ["Agent", "Interquartile mean"], means, note + scale),
        *[Grid("Pairs of agents", header, chances, meaning + note, 2, is_long)] * bool(chances),
    ]


def for_a_paper(statistics: Statistics) -> list[Grid]:
    """Environments × agents for each metric, and then the aggregates."""
    found = []
    for metric in dict.fromkeys(x.metric for x in statistics.comparisons):
        own = [x for x in statistics.comparisons if x.metric == metric]
        means = [(x.environment, {s.agent: s.mean for s in x.agents}) for x in own]
        agents = list(dict.fromkeys(agent for _, row in means for agent in row))
        rows = [[place, *map(row.get, agents)] for place, row in means]
        title, note = vocabulary.metric(metric).title, "Brackets hold 95% intervals over seeds."
        found.append(Grid(f"Mean {title}", ["Environment", *agents], rows, note))
    return found + (aggregate_grids(statistics.aggregates) if statistics.aggregates else [])


def as_html(statistics: Statistics, finding: str = "") -> str:
    places = [x.environment for x in statistics.comparisons]
    finding = finding or (statistics.overview() if places[1:] else statistics.finding(places[0]))
    return f"<p>{escape(finding)}</p>" + "".join(x.as_html() for x in for_a_paper(statistics))


def as_text(statistics: Statistics) -> str:
    blocks = [statistics.overview()] if len(statistics.comparisons) > 1 else []
    for comparison in statistics.comparisons:
        blocks += [comparison.finding, summary_grid(comparison).as_text()]
        blocks += [pair_grid(comparison).as_text()] if comparison.pairs else []
        blocks += [ranking_sentence(comparison.ranking, "seed")] if comparison.ranking else []
        blocks += comparison.notes
    if overall := statistics.overall:
        ranks = sorted(overall.mean_ranks.items(), key=lambda item: item[1])
        blocks += [Grid("", ["Over all environments", "Mean rank"], ranks).as_text()]
        blocks += [ranking_sentence(overall, "environment")]
    if statistics.aggregates:
        for grid in aggregate_grids(statistics.aggregates):
            blocks.append(f"{grid.title}. {grid.note}\n{grid.as_text()}")
    blocks += [ratio_grid(statistics.ratios).as_text()] if statistics.ratios else []
    if statistics.verdicts:
        lines = (f"{v.verdict:9}  {v.claim} {v.effect or v.test}" for v in statistics.verdicts)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
