"""True and estimated variance, side by side."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from varscape.analysis.intervals import half_width
from varscape.core.arrays import Floats
from varscape.envs.mdp import Layout
from varscape.report import style
from varscape.report.charts import NO_VALUE
from varscape.report.page import Picture
from varscape.report.scales import Scale
from varscape.report.scene import Scene
from varscape.study.results import MDPFacts

MOST_PANELS = 8
MOST_LETTERED_CELLS = 900
PIXELS = 400
TRIANGLES = "Each triangle is the action that leaves by its side. "


def variance_maps(scene: Scene) -> Iterator[Picture]:
    facts, groups = scene.mdp, scene.having("variance")
    if not facts or not groups or not np.nansum(truth := facts.true_variance):
        return
    if facts.is_bandit:
        yield _arm_variances(scene, facts)
        return
    panels = {"True": truth}
    for group in groups[: MOST_PANELS - 1]:
        panels[f"{group.agent} "] = np.where(np.isnan(truth), np.nan, group.table("variance"))
    caption = (
        f"Reward variance of each state and action: the truth, and each agent's estimate on seed "
        f"{facts.seed}. {TRIANGLES if facts.layout else ''}"
        "Grey pairs have no estimate: they are terminal, or were tried less than twice."
    )
    low, high, is_log = Scale.of_colours(truth)
    scale = (LogNorm if is_log else Normalize)(low, high)
    figure = map_panels(panels, facts.layout, "Reward variance", scale)
    yield style.picture(figure, scene.name("variance_heatmap"), caption, wide=len(panels) > 2)


def map_panels(
    panels: Mapping[str, Floats],
    layout: Layout | None,
    quantity: str,
    scale: Normalize,
    palette: str = "viridis",
) -> Figure:
    """States × actions tables on one colour scale, laid over the grid where there is one."""
    rows = -(-len(panels) // 4)
    columns = -(-len(panels) // rows)
    shape = len(layout.rows) / len(layout.rows[0]) if layout else 1.0
    height = 2.5 * min(1.5, max(0.35, shape)) + 0.45
    figure = Figure((2.5 * columns + 1.1, height * rows), layout="constrained")
    colours = colormaps[palette].with_extremes(bad=NO_VALUE)
    for position, (title, table) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, position + 1)
        axes.set_title(style.literal(title, 26))
        if isinstance(scale, LogNorm):
            table = np.maximum(table, scale.vmin or 0)
        if layout:
            extent = -0.5, len(layout.rows[0]) - 0.5, len(layout.rows) - 0.5, -0.5
            pixels = _triangles(table, layout)
            image = axes.imshow(pixels, colours, scale, extent=extent, interpolation="nearest")
            letter_cells(axes, layout)
        else:
            image = axes.imshow(table, colours, scale, aspect="auto", interpolation="nearest")
            axes.set(xlabel="Action", ylabel="State" if position % columns == 0 else "")
            axes.locator_params(integer=True, nbins=5)
    bar = figure.colorbar(image, ax=figure.axes, label=quantity, shrink=0.9, aspect=18 * rows)
    bar.formatter = FuncFormatter(style.tick_label)
    bar.minorticks_off()
    return figure


def letter_cells(axes: Axes, layout: Layout) -> None:
    axes.set_axis_off()
    if len(layout.rows) * len(layout.rows[0]) > MOST_LETTERED_CELLS:
        return
    box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}
    for row, letters in enumerate(layout.rows):
        for column, letter in enumerate(letters):
            if letter not in ".#":
                axes.text(column, row, letter, ha="center", va="center", size=7, bbox=box)


def _triangles(table: Floats, layout: Layout) -> Floats:
    height, width = len(layout.rows), len(layout.rows[0])
    side = max(3, PIXELS // max(height, width))
    down, right = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    lean = {"U": -down, "D": down, "L": -right, "R": right}
    action = np.argmax([lean[direction] for direction in layout.directions], axis=0)
    pixels = table.reshape(height, width, -1)[:, :, action]
    return pixels.transpose(0, 2, 1, 3).reshape(height * side, width * side)


def _arm_variances(scene: Scene, facts: MDPFacts) -> Picture:
    groups, truth = scene.having("variance"), facts.true_variance[0]
    order, places = np.argsort(truth, kind="stable"), np.arange(len(truth))
    figure, axes = style.plot_area("arm, by true variance", "reward variance")
    is_wide = len(truth) > 12
    figure.set_figwidth(style.LOOK.get().width * (2 if is_wide else 1))
    bars = axes.stairs(truth[order], np.arange(len(truth) + 1) - 0.5, fill=True, color="#dde3e8")
    entries: list[style.LegendEntry] = [(bars, "true")]
    for position, group in enumerate(groups):
        if "variance_mean" in group.tables:
            mean, std = group.table("variance_mean"), group.table("variance_std")
        else:
            mean, std = group.table("variance")[0], np.zeros(len(truth))
        x = places + 0.7 * ((position + 0.5) / len(groups) - 0.5)
        half, colour = half_width(std, len(group.runs)), scene.colours[group.agent]
        reach = np.minimum(half, mean)[order], half[order]  # no variance is negative
        dots = axes.errorbar(x, mean[order], reach, fmt="o", ms=3.5, lw=1, color=colour)
        entries.append((dots, group.agent))
    step = -(-len(truth) // 46)
    axes.set_xticks(places[::step], [str(arm) for arm in order[::step]], size=8)
    axes.grid(False, axis="x")
    style.legend(figure, entries)
    averaged = "the mean estimate, with its 95% interval"
    source = "the first seed's estimate" if facts.is_random else averaged
    caption = f"Each arm's true reward variance, and for each agent {source}."
    return style.picture(figure, scene.name("variance_recovery"), caption, is_wide)
