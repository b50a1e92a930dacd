"""Exact bias and variance of update targets, beside sampled ones."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import CenteredNorm, PowerNorm
from matplotlib.lines import Line2D

from varscape.analysis import vocabulary
from varscape.core.files import file_name
from varscape.report import maps, style
from varscape.report.curves import band
from varscape.report.grids import estimate
from varscape.report.page import Picture
from varscape.report.scene import Scene

PARTS = {"reward_noise": style.SAND, "transition_noise": style.INDIGO, "policy_noise": style.PINK}
MOST_MAPPED_AGENTS = 4


def target_curves(scene: Scene) -> Iterator[Picture]:
    groups = [group for group in scene.groups if "target_variance" in group.curves]
    if not groups:
        return
    for exact, sampled in [
        ("target_bias", "sampled_bias"),
        ("target_variance", "sampled_variance"),
        ("variance_gap", "sampled_variance_gap"),
    ]:
        title = vocabulary.metric(exact).title
        figure, axes = style.plot_area(scene.condition.unit, title)
        entries = []
        for group in groups:
            line = band(axes, scene, group, exact, marked=False)
            dots = np.array(group.curves[sampled].mean, dtype=float)
            axes.plot(scene.condition.marks, dots, "o", ms=4, mfc="none", color=line.get_color())
            entries.append((line, group.agent))
        entries.append((Line2D([], [], marker="o", ls="", mfc="none", color="black"), "sampled"))
        style.legend(figure, entries)
        caption = (
            f"{style.capitalised(title)}, averaged over states and actions. Lines are exact, with "
            "95% bands over seeds; circles are sampled from the same frozen tables."
        )
        yield style.picture(figure, scene.name(exact), caption)
    yield _parts(scene)


def _parts(scene: Scene) -> Picture:
    figure, axes = style.plot_area("variance of the target", "")
    rows, left, entries = range(len(scene.groups)), np.zeros(len(scene.groups)), []
    for part, colour in PARTS.items():
        widths = [found.value if (found := estimate(g, part)) else 0.0 for g in scene.groups]
        entries.append((axes.barh(rows, widths, 0.6, left, color=colour), part.replace("_", " ")))
        left = left + widths
    axes.set_yticks(rows, [style.literal(group.agent, 26) for group in scene.groups])
    axes.invert_yaxis()
    style.legend(figure, entries)
    caption = "The exact variance at the end of training, split into its three sources."
    return style.picture(figure, scene.name("variance_parts"), caption)


def target_maps(scene: Scene) -> Iterator[Picture]:
    if not scene.mdp or not (groups := scene.having("target_bias")[:MOST_MAPPED_AGENTS]):
        return
    layout = scene.mdp.layout
    source = f"at the end of seed {scene.mdp.seed}. {maps.TRIANGLES * bool(layout)}"
    for quantity in ("bias", "variance"):
        panels = {
            f"{group.agent} {word}": group.table(f"{table}_{quantity}")
            for word, table in {"(exact)": "target", "(sampled)": "sampled"}.items()
            for group in groups
        }
        top = max(float(np.nanmax(abs(table))) for table in panels.values()) or 1.0
        look = (CenteredNorm(0, top), "RdBu") if quantity == "bias" else (PowerNorm(0.5, 0, top),)
        figure = maps.map_panels(panels, layout, f"{quantity.title()} of the target", *look)
        caption = f"Exact and sampled {quantity} of each target, {source}"
        yield style.picture(figure, scene.name(f"{quantity}_maps"), caption, wide=True)
    agent = groups[0].agent
    panels = {part.replace("_", " "): groups[0].table(part) for part in PARTS}
    top = max(float(np.nanmax(table)) for table in panels.values()) or 1.0
    figure = maps.map_panels(panels, layout, "Variance", PowerNorm(0.5, 0, top))
    caption = f"Where each source of variance lies for {agent}, {source}"
    yield style.picture(figure, scene.name(file_name(f"noise_maps_{agent}")), caption, wide=True)
