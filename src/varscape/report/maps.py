"""True and estimated variance, side by side."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from varscape.analysis.intervals import half_width
from varscape.core.arrays import Floats
from varscape.report import style
from varscape.report.page import Picture
from varscape.report.scales import Scale
from varscape.report.scene import Scene

MOST_PANELS = 8
MOST_LETTERED_CELLS = 900
PIXELS = 400
TRIANGLES = "Each triangle is the action that leaves by its side. "


def variance_maps(scene: Scene) -> Iterator[Picture]:
    facts = scene.condition.facts
    groups = [group for group in scene.groups if "variance" in group.tables]
    if not groups or not np.nansum(truth := np.array(facts["true_variance"], dtype=float)):
        return
    if facts["is_bandit"]:
        yield _arm_variances(scene, truth[0])
        return
    panels = {"True": truth} | {
        f"{group.agent} ": np.where(
            np.isnan(truth), np.nan, np.array(group.tables["variance"], float)
        )
        for group in groups[: MOST_PANELS - 1]
    }
    caption = (
        f"Reward variance of each state and action: the truth, and each agent's estimate on seed "
        f"{facts['seed']}. {TRIANGLES if facts['layout'] else ''}"
        "Grey pairs have no estimate: they are terminal, or were tried less than twice."
    )
    figure = map_panels(panels, facts["layout"], "Reward variance", colour_scale(truth))
    yield style.picture(figure, scene.name("variance_heatmap"), caption, wide=len(panels) > 2)


def colour_scale(values: Floats) -> Normalize:
    low, high, is_log = Scale.of_colours(values)
    return (LogNorm if is_log else Normalize)(low, high)


def map_panels(
    panels: Mapping[str, Floats],
    layout: Mapping[str, Any] | None,
    quantity: str,
    scale: Normalize,
    palette: str = "viridis",
) -> Figure:
    """States × actions tables on one colour scale, laid over the grid where there is one."""
    rows = -(-len(panels) // 4)
    columns = -(-len(panels) // rows)
    shape = len(layout["rows"]) / len(layout["rows"][0]) if layout else 1.0
    height = 2.5 * min(1.5, max(0.35, shape)) + 0.45
    figure = Figure((2.5 * columns + 1.1, height * rows), layout="constrained")
    colours = style.heat_colours(palette)
    for position, (title, table) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, position + 1)
        axes.set_title(style.literal(title, 26))
        if isinstance(scale, LogNorm):
            table = np.maximum(table, scale.vmin or 0)
        look: dict[str, Any] = {"cmap": colours, "norm": scale, "interpolation": "nearest"}
        if layout:
            image = axes.imshow(_triangles(table, layout), extent=_extent(layout), **look)
            letter_cells(axes, layout)
        else:
            image = axes.imshow(table, aspect="auto", **look)
            axes.set(xlabel="Action", ylabel="State" if position % columns == 0 else "")
            axes.locator_params(integer=True, nbins=5)
    bar = figure.colorbar(image, ax=figure.axes, label=quantity, shrink=0.9, aspect=18 * rows)
    bar.formatter = FuncFormatter(style.tick_label)
    bar.minorticks_off()
    return figure


def letter_cells(axes: Axes, layout: Mapping[str, Any]) -> None:
    axes.set_axis_off()
    if len(layout["rows"]) * len(layout["rows"][0]) > MOST_LETTERED_CELLS:
        return
    box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}
    for row, letters in enumerate(layout["rows"]):
        for column, letter in enumerate(letters):
            if letter not in ".#":
                axes.text(column, row, letter, ha="center", va="center", size=7, bbox=box)


def _extent(layout: Mapping[str, Any]) -> tuple[float, float, float, float]:
    return -0.5, len(layout["rows"][0]) - 0.5, len(layout["rows"]) - 0.5, -0.5


def _triangles(table: Floats, layout: Mapping[str, Any]) -> Floats:
    height, width = len(layout["rows"]), len(layout["rows"][0])
    side = max(3, PIXELS // max(height, width))
    down, right = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    lean = {"U": -down, "D": down, "L": -right, "R": right}
    action = np.argmax([lean[direction] for direction in layout["directions"]], axis=0)
    pixels = table.reshape(height, width, -1)[:, :, action]
    return pixels.transpose(0, 2, 1, 3).reshape(height * side, width * side)


def _arm_variances(scene: Scene, truth: Floats) -> Picture:
    groups = [group for group in scene.groups if "variance" in group.tables]
    order, places = np.argsort(truth, kind="stable"), np.arange(len(truth))
    figure, axes = style.plot_area("arm, by true variance", "reward variance")
    is_wide = len(truth) > 12
    figure.set_figwidth(11.6 if is_wide else 5.8)
    bars: Any = axes.stairs(
        truth[order], np.arange(len(truth) + 1) - 0.5, fill=True, color="#dde3e8"
    )
    entries = [(bars, "true")]
    for position, group in enumerate(groups):
        tables = group.tables
        mean = np.array(tables.get("variance_mean", tables["variance"][0]), dtype=float)
        half = half_width(np.array(tables.get("variance_std", 0 * mean), float), len(group.runs))
        shift = 0.7 * ((position + 0.5) / len(groups) - 0.5)
        dots = axes.errorbar(
            places + shift,
            mean[order],
            half[order],
            fmt="o",
            ms=3.5,
            lw=1,
            color=scene.colours[group.agent],
        )
        entries.append((dots, group.agent))
    step = -(-len(truth) // 46)
    axes.set_xticks(places[::step], [str(arm) for arm in order[::step]], size=8)
    axes.grid(False, axis="x")
    style.legend(figure, entries)
    source = (
        "the first seed's estimate"
        if scene.is_random
        else "the mean estimate, with its 95% interval"
    )
    caption = f"Each arm's true reward variance, and for each agent {source}."
    return style.picture(figure, scene.name("variance_recovery"), caption, is_wide)
