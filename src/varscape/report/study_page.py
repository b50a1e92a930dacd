"""A study's report: the finding, the claims, all conditions, each one, and how to reproduce it."""

from collections import Counter

import scipy
import yaml

from varscape.analysis.estimate import number
from varscape.report import (
    aggregates,
    curves,
    grids,
    layouts,
    maps,
    probes,
    rankings,
    style,
    sweeps,
    targets,
)
from varscape.report.page import Grid, Page, Section, tabulated
from varscape.report.scene import Scene
from varscape.study.results import ConditionResults, DatasetFacts, MDPFacts, Results
from varscape.study.statistics import Statistics

MOST_DRAWN_CONDITIONS = 24
MOST_LISTED_ROWS = 200
MOST_UNFOLDED_ROWS = 12
MOST_TOLD_CONDITIONS, MOST_TOLD_RATIOS, MOST_TOLD_CLAIMS = 3, 4, 3
FIGURES = (
    layouts.layout,
    targets.target_curves,
    targets.target_maps,
    sweeps.agent_sweeps,
    sweeps.surfaces,
    curves.learning_curves,
    curves.arm_errors,
    rankings.seed_scores,
    rankings.seed_ranks,
    maps.variance_maps,
    probes.noise_probe,
    probes.advantage_weights,
    probes.density_scatter,
)


def study_page(
    results: Results, statistics: Statistics, look: style.Look = style.FOR_REPORTS
) -> Page:
    title = results.study.get("title") or results.name
    page = Page(title, finding(statistics), results.study.get("description", ""))
    if results.quick:
        page.title += " (quick run)"
        warning = "This quick run only checks that the study works. Draw no conclusions from it."
        page.warnings.append(warning)
    if failures := results.failures():
        page.warnings.append(f"{len(failures):,} runs failed, and are missing from all below.")
        columns, rows = tabulated(failures)
        grid = Grid("", columns, rows[:MOST_LISTED_ROWS], text_columns=len(columns))
        page.sections.append(Section("Failed runs", grids=[grid]))
    if statistics.ratios:
        page.sections.append(Section("Ratios", grids=[grids.ratio_grid(statistics.ratios)]))
    if statistics.verdicts:
        page.sections.append(Section("Claims", grids=[grids.verdict_grid(statistics.verdicts)]))
    agents = {label: own.get("agent") or label for label, own in results.study["agents"].items()}
    colours = style.Colours(agents, [{g.agent for g in c.groups} for c in results.conditions])
    comparisons = {comparison.environment: comparison for comparison in statistics.comparisons}
    places = []
    with style.house_style(look):
        for position, condition in enumerate(results.conditions):
            scene = Scene(results, condition, comparisons.get(condition.label), colours)
            places.append(_condition(scene, position < MOST_DRAWN_CONDITIONS))
            places[-1].finding = statistics.finding(condition.label)
        pictures = [*sweeps.environment_sweeps(results, colours)]
        pictures += aggregates.pictures(found, colours) if (found := statistics.aggregates) else []
        if (ranking := statistics.overall) and ranking.n_blocks > 2:
            ranks = rankings.critical_difference(ranking, colours, "environment", "overall_ranks")
            pictures.append(ranks)
    across = Section("Across environments", pictures=pictures)
    across.grids = grids.aggregate_grids(found) if found else []
    page.sections += [across, *places] if pictures else places
    page.sections += [_reproduction(results)] if results.command else []
    return page


def finding(statistics: Statistics) -> str:
    """Of every environment: one by one if they are few, and else counted together."""
    places = [comparison.environment for comparison in statistics.comparisons]
    is_many = len(places) > MOST_TOLD_CONDITIONS
    sentences = [statistics.overview()] if is_many else [*map(statistics.finding, places)]
    ratios = statistics.ratios[:MOST_TOLD_RATIOS]
    sentences += [f"{r.text}, {r.subject} is {r.geometric_mean} times as large." for r in ratios]
    if is_many and not ratios:
        tested = [v for v in statistics.verdicts if v.effect][:MOST_TOLD_CLAIMS]
        sentences += [f"{v.verdict.capitalize()}: “{v.claim}” ({v.effect})." for v in tested]
    if counts := Counter(verdict.verdict for verdict in statistics.verdicts):
        words = (f"{counts[word]} {word}" for word in ("supported", "refuted", "undecided"))
        sentences.append(f"Claims: {', '.join(words)}.")
    return " ".join(sentences) or "No run gave a score, so there is no finding."


def _condition(scene: Scene, with_figures: bool) -> Section:
    condition, comparison = scene.condition, scene.comparison
    section = Section(condition.label, notes=_facts(condition))
    if with_figures:
        section.pictures = [picture for draw in FIGURES for picture in draw(scene)]
    if comparison:
        section.notes += comparison.notes if comparison.pairs else []
        section.grids.append(grids.summary_grid(comparison))
        section.grids += [grids.pair_grid(comparison)] if comparison.pairs else []
    shown = condition.groups if len(condition.groups) <= MOST_LISTED_ROWS else scene.groups
    is_long = len(shown) > MOST_UNFOLDED_ROWS
    section.grids.append(grids.metric_grid(shown, condition.metric, is_long))
    if condition.tuning:
        metric = scene.results.study["tune"].get("metric", "regret")
        section.grids.append(grids.tuning_grid(condition, metric))
    return section


def _facts(condition: ConditionResults) -> list[str]:
    seeds = max(len(group.runs) + len(group.failures) for group in condition.groups)
    facts = condition.facts
    note = f"{seeds:,} seed{'s' * (seeds > 1)} of {condition.marks[-1]:,} {condition.unit_title}."
    if condition.is_outside:
        note = f"Up to {seeds:,} seeds, compared at x = {number(condition.marks[-1])}."
    if isinstance(facts, DatasetFacts):
        note += (
            f" The dataset has {facts.transitions:,} transitions in {facts.episodes:,} episodes"
            f"{' of ' + facts.policy if facts.policy else ''}, and scores "
            f"{facts.behaviour_score:.0f}. A return of {number(facts.random_return)} scores 0, "
            f"and {number(facts.expert_return)} scores 100."
        )
    elif isinstance(facts, MDPFacts) and facts.is_random:
        note += " Each seed draws its own instance, the same for every agent."
    elif isinstance(facts, MDPFacts):
        note += f" The optimal expected return is {number(facts.optimal_return)}."
    return [note, _click_noise(condition)] if condition.name == "OBPBandit" else [note]


def _click_noise(condition: ConditionResults) -> str:
    clicks, shown = condition.settings["clicks"], condition.settings["impressions"]
    top = max(range(len(clicks)), key=lambda arm: clicks[arm] / shown[arm])
    low, high = scipy.stats.binomtest(clicks[top], shown[top]).proportion_ci()
    return (
        f"The “ground truth” here is itself an estimate. The log has {sum(clicks):,} clicks in "
        f"{sum(shown):,} impressions, and {clicks.count(0)} of its {len(clicks)} items have none. "
        f"The best item's rate, {clicks[top] / shown[top]:.2%}, has a 95% interval of {low:.2%} to "
        f"{high:.2%}; the overall rate is {sum(clicks) / sum(shown):.2%}. Regret and ρ are exact "
        "for replay of this log, not for the shop. The Open Bandit Dataset is by ZOZO Technologies "
        "(Saito, Aihara, Matsutani and Narita, arXiv:2008.07146)."
    )


def _reproduction(results: Results) -> Section:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    study = yaml.safe_dump(
        results.study, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    note = f"The command, and the study that it ran, with {versions}."
    return Section("Reproduce", notes=[note], code=[results.command, study])
