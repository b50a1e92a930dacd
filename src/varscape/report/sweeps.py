"""Any metric against any swept setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from varscape.analysis import vocabulary
from varscape.analysis.estimate import Estimate, number
from varscape.core.files import file_name
from varscape.report import style
from varscape.report.grids import estimate
from varscape.report.page import Picture
from varscape.report.scene import Scene
from varscape.study.results import Group, Results
from varscape.study.statistics import featured
from varscape.study.variants import described

MOST_SURFACE_CELLS = 150


class Line(NamedTuple):
    agent: str
    label: str
    points: dict[str | float, Estimate]


def agent_sweeps(scene: Scene) -> Iterator[Picture]:
    """One figure per setting. An agent's other swept settings are held at its best point."""
    groups = scene.condition.groups
    for key in dict.fromkeys(key for group in groups for key in group.point):
        for metric in dict.fromkeys([scene.condition.metric, *scene.results.study.get("plot", [])]):
            lines = []
            for best in (group for group in scene.groups if key in group.point):
                held = {k: v for k, v in best.point.items() if k != key}
                own = (group for group in groups if group.agent == best.agent)
                along = (group for group in own if held.items() <= group.point.items())
                points = {g.point[key]: e for g in along if (e := estimate(g, metric))}
                lines.append(Line(best.agent, described(best.agent, held), points))
            name = scene.name(file_name(f"{metric}_by_{key}"))
            yield from _lines(lines, key, metric, scene.colours, name)


def environment_sweeps(results: Results, colours: style.Colours) -> Iterator[Picture]:
    """Each agent's best point in each condition, along the settings that environments sweep."""
    series = defaultdict(list)
    for condition in results.conditions:
        for key in condition.point:
            held = {k: v for k, v in condition.point.items() if k != key}
            series[described(condition.environment, held), key].append(condition)
    for (label, key), conditions in series.items():
        metric = conditions[0].metric
        lines = {agent: Line(agent, agent, {}) for agent in results.agents}
        for condition in conditions:
            for group in featured(condition):
                if found := estimate(group, metric):
                    lines[group.agent].points[condition.point[key]] = found
        name = file_name(f"{metric}_by_{key}_{label}")
        yield from _lines(list(lines.values()), key, metric, colours, name, f" on {label}")


def surfaces(scene: Scene) -> Iterator[Picture]:
    """A heat map for each agent that sweeps exactly two settings."""
    for best in scene.groups:
        groups = [group for group in scene.condition.groups if group.agent == best.agent]
        keys = [key for key in best.point if len({group.point[key] for group in groups}) > 1]
        if len(keys) == 2 and len(groups) <= MOST_SURFACE_CELLS:
            yield _surface(scene, groups, *keys)


def _surface(scene: Scene, groups: Sequence[Group], across: str, up: str) -> Picture:
    metric, agent = scene.condition.metric, groups[0].agent
    xs, ys = (list(dict.fromkeys(group.point[key] for group in groups)) for key in (across, up))
    means = np.full((len(ys), len(xs)), np.nan)
    for group in groups:
        if found := estimate(group, metric):
            means[ys.index(group.point[up]), xs.index(group.point[across])] = found.value
    figure, axes = style.plot_area("", "")
    image = axes.imshow(means, origin="lower", aspect="auto", cmap="viridis")
    axes.set(xlabel=style.literal(across), ylabel=style.literal(up))
    axes.set_xticks(range(len(xs)), [style.literal(x, 12) for x in xs], rotation=90 * (len(xs) > 8))
    axes.set_yticks(range(len(ys)), [style.literal(y, 12) for y in ys])
    axes.grid(False)
    for row, column in np.argwhere(~np.isnan(means)) if max(means.shape) <= 8 else ():
        ink = "black" if means[row, column] > np.mean(image.get_clim()) else "white"
        axes.text(column, row, number(means[row, column]), ha="center", va="center", size=8, c=ink)
    title = vocabulary.metric(metric).title
    figure.colorbar(image, label=style.capitalised(title))
    name = scene.name(file_name(f"{metric}_surface_{agent}"))
    return style.picture(figure, name, f"“{agent}”: the {title} over {across} and {up}.")


def _lines(
    lines: Sequence[Line], key: str, metric: str, colours: style.Colours, name: str, place: str = ""
) -> Iterator[Picture]:
    lines = [line for line in lines if len(line.points) > 1]
    values = list(dict.fromkeys(value for line in lines for value in line.points))
    if not values:
        return
    title = vocabulary.metric(metric).title
    figure, axes = style.plot_area("", title)
    axes.set_xlabel(style.literal(key))
    numbers = [value for value in values if not isinstance(value, str | bool)]
    is_numeric = len(numbers) == len(values)
    places = dict(zip(values, numbers if is_numeric else range(len(values)), strict=True))
    entries = []
    for line in lines:
        ordered = sorted(line.points, key=places.__getitem__)
        x, found = [places[value] for value in ordered], [line.points[value] for value in ordered]
        mean, low, high = np.array([[e.value, e.low, e.high] for e in found], dtype=float).T
        axes.fill_between(x, low, high, color=colours[line.agent], alpha=0.18, lw=0)
        entries.append((colours.curve(axes, line.agent, np.array(x), mean), line.label))
    if is_numeric and min(numbers) > 0 and _is_geometric(numbers):
        style.log_scale(axes, "x")
    if not is_numeric or (len(values) <= 6 and min(numbers) > 0):
        axes.set_xticks(list(places.values()), [style.literal(value, 14) for value in values])
    style.legend(figure, entries)
    caption = f"{style.capitalised(title)} against {key}{place}, with 95% bands over seeds."
    yield style.picture(figure, name, caption)


def _is_geometric(values: Sequence[float]) -> bool:
    """Whether a log scale spreads the values more evenly than a linear one."""
    ordered = np.sort(values)
    linear, logarithmic = (np.diff(x).max() / np.ptp(x) for x in (ordered, np.log(ordered)))
    return bool(logarithmic < linear - 1e-9)
