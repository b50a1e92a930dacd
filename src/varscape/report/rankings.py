"""Each seed's score, and the critical-difference diagram."""

from collections.abc import Iterator

import numpy as np

from varscape.analysis import vocabulary
from varscape.analysis.ranks import Ranking
from varscape.report import style
from varscape.report.grids import ranking_sentence
from varscape.report.page import Picture
from varscape.report.scene import Scene

MOST_DOTS = 300


def seed_scores(scene: Scene) -> Iterator[Picture]:
    if not (comparison := scene.comparison) or len(comparison.agents) < 2:
        return
    title = vocabulary.metric(comparison.metric).title
    figure, axes = style.plot_area(title, "", max(2.2, 0.9 + 0.42 * len(comparison.agents)))
    groups = {group.agent: group for group in scene.groups}
    for row, summary in enumerate(comparison.agents):
        scores = list(groups[summary.agent].scores(comparison.metric).values())[:MOST_DOTS]
        heights = row + np.linspace(-0.22, 0.22, len(scores))
        axes.plot(scores, heights, "o", ms=4, alpha=0.55, mew=0, color=scene.colours[summary.agent])
        mean = summary.mean
        if mean.low is not None and mean.high is not None:
            axes.plot([mean.low, mean.high], [row, row], color="black", lw=1.5)
        axes.plot(mean.value, row, "|", color="black", ms=13, mew=2)
    labels = [style.literal(summary.agent, 26) for summary in comparison.agents]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    caption = f"Each seed's {title}, with the mean and its 95% interval. The best agent is on top."
    yield style.picture(figure, scene.name("seed_scores"), caption)


def seed_ranks(scene: Scene) -> Iterator[Picture]:
    if scene.comparison and (ranking := scene.comparison.ranking):
        yield critical_difference(ranking, scene.colours, "seed", scene.name("critical_difference"))


def critical_difference(ranking: Ranking, colours: style.Colours, block: str, name: str) -> Picture:
    """Demšar's diagram, with every label on a row of its own so that none can overlap."""
    ordered = sorted(ranking.mean_ranks.items(), key=lambda item: item[1])
    cliques = _cliques([rank for _, rank in ordered], ranking.critical_difference)
    top = 1 + 0.5 * len(cliques)
    figure, axes = style.canvas(1.1 + 0.3 * (len(ordered) + top))
    left, right = 0.7, max(len(ordered), 1 + ranking.critical_difference) + 0.3
    for row, (agent, rank) in enumerate(ordered):
        axes.plot([rank, rank, left], [-top, row, row], color=colours[agent], lw=1.5)
    for row, (low, high) in enumerate(cliques):
        axes.plot([low - 0.04, high + 0.04], [-top + 0.5 * (row + 1)] * 2, color="black", lw=4)
    half = ranking.critical_difference / 2
    axes.errorbar(1 + half, len(ordered), xerr=half, color="black", capsize=4)
    labels = [f"{style.literal(agent, 26)} ({rank:.2f})" for agent, rank in ordered]
    axes.set_yticks(range(len(ordered) + 1), [*labels, "critical difference"])
    axes.set(xlim=(left, right), ylim=(len(ordered) + 0.6, -top), xlabel="Mean rank (1 is best)")
    axes.locator_params(axis="x", integer=True)
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    caption = (
        f"{ranking_sentence(ranking, block)} A bar joins agents whose ranks are closer than that. "
        "Ranks ignore the size of a gap, so a bar can join an agent to one that it beats on the "
        "scores themselves, which the findings rest on."
    )
    return style.picture(figure, name, caption)


def _cliques(ranks: list[float], critical: float) -> list[tuple[float, float]]:
    """The longest spans of sorted ranks that lie within the critical difference."""
    spans: list[tuple[float, float]] = []
    for position, low in enumerate(ranks):
        near = [rank for rank in ranks[position:] if rank - low <= critical]
        if len(near) > 1 and (not spans or near[-1] > spans[-1][1]):
            spans.append((low, near[-1]))
    return spans
