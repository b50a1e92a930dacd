"""What agents score over all tasks: interquartile means, profiles and chances of improvement."""

from collections.abc import Iterator

import numpy as np

from varscape.analysis.aggregates import Aggregates
from varscape.report import style
from varscape.report.page import Picture


def pictures(found: Aggregates, colours: style.Colours) -> Iterator[Picture]:
    score = "rescaled score" if found.is_rescaled else "score"
    figure, axes = style.plot_area(
        f"interquartile mean of the {score}", "", 1 + 0.4 * len(found.agents)
    )
    for row, own in enumerate(found.agents):
        iqm, colour = own.iqm, colours[own.agent]
        if iqm.low is not None and iqm.high is not None:
            axes.barh(row, iqm.high - iqm.low, 0.55, iqm.low, color=colour, alpha=0.45)
        axes.plot([iqm.value] * 2, [row - 0.3, row + 0.3], color=colour, lw=2)
    axes.set_yticks(range(len(found.agents)), [style.literal(x.agent, 26) for x in found.agents])
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    caption = (
        f"The mean of the middle half of all runs on {found.n_tasks} tasks, with its 95% interval."
    )
    yield style.picture(figure, "interquartile_means", caption)

    figure, axes = style.plot_area(score, "share of runs above it")
    entries = []
    for own in found.agents:
        points = np.array([(x.value, x.low, x.high) for x in own.profile], float)
        share, low, high = np.where(np.isnan(points), points[:, :1], points).T
        entries.append(
            (colours.curve(axes, own.agent, np.array(found.thresholds), share), own.agent)
        )
        axes.fill_between(found.thresholds, low, high, color=colours[own.agent], alpha=0.18, lw=0)
    style.legend(figure, entries)
    caption = "Performance profiles, with 95% bands. A curve that is higher everywhere is better."
    yield style.picture(figure, "performance_profiles", caption)
