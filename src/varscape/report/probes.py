"""What neural agents and offline learners believe, beside what is so."""

from collections.abc import Iterator

import numpy as np

from varscape.report import style
from varscape.report.page import Picture
from varscape.report.scene import Scene

MOST_SCATTERS = 3


def noise_probe(scene: Scene) -> Iterator[Picture]:
    for group in scene.having("noise_probe")[:1]:
        place, truth, learned = group.table("noise_probe")
        x_title = "the observation that the noise depends on"
        figure, axes = style.plot_area(x_title, "reward noise σ")
        (dots,) = axes.plot(place, learned, ".", ms=4, alpha=0.4, color=scene.colours[group.agent])
        (line,) = axes.plot(np.sort(place), truth[np.argsort(place)], color="#555", ls="--", lw=1.2)
        style.legend(figure, [(line, "true"), (dots, group.agent)])
        caption = "The true noise, and the learned noise at states that the first seed visited."
        yield style.picture(figure, scene.name("noise_map"), caption)


def advantage_weights(scene: Scene) -> Iterator[Picture]:
    """One figure for each environment, with a line for each of its datasets."""
    found = [
        (condition, weighted[0])
        for condition in scene.results.conditions
        if condition.name == scene.condition.name
        and (weighted := [g for g in condition.groups if "advantage_weights" in g.tables])
    ]
    if not found or found[0][0] is not scene.condition:
        return
    figure, axes = style.plot_area("advantage weight", "share of logged steps")
    entries = []
    for (condition, group), dash in zip(found, ("-", "--", ":", "-."), strict=False):
        left, right, shares = group.table("advantage_weights")
        edges, colour = 10 ** np.append(left, right[-1]), scene.colours[group.agent]
        entries.append((axes.stairs(shares, edges, color=colour, ls=dash, lw=1.6), condition.label))
    style.log_scale(axes, "x")
    style.legend(figure, entries)
    agent = found[0][1].agent
    caption = f"The weights of {agent} on the first seed. Above 1, an action was better than usual."
    yield style.picture(figure, scene.name("advantage_weights"), caption)


def density_scatter(scene: Scene) -> Iterator[Picture]:
    groups = scene.having("density_probe")[:MOST_SCATTERS]
    if not groups:
        return
    figure, axes = style.plot_area("distance to the nearest logged pairs", "spread of the critics")
    entries = []
    for group, marker in zip(groups, "o^s", strict=False):
        distance, spread = group.table("density_probe").clip(1e-9)  # the axes are logarithmic
        colour = scene.colours[group.agent]
        (dots,) = axes.plot(distance, spread, marker, ms=3, mew=0, alpha=0.6, color=colour)
        entries.append((dots, f"{group.agent}, ρ = {group.runs[0]['spearman']:.2f}"))
    for axis in "xy":
        style.log_scale(axes, axis)
    style.legend(figure, entries)
    yield style.picture(figure, scene.name("density_scatter"), "Each probe of the first seed.")
