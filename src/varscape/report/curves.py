"""Curves along training, with 95% bands over seeds."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from varscape.analysis import vocabulary
from varscape.analysis.intervals import half_width
from varscape.core.arrays import Floats
from varscape.core.files import file_name
from varscape.envs.names import CONTEXTUAL
from varscape.report import style
from varscape.report.page import Picture
from varscape.report.scene import Scene
from varscape.study.results import DatasetFacts, Group
from varscape.study.variants import described


def band(axes: Axes, scene: Scene, group: Group, name: str, marked: bool = True) -> Line2D:
    """Draws the group's curve of that name."""
    x, curve = np.array(scene.condition.marks), group.curves[name]
    mean, std = (_smoothed(np.array(values, float)) for values in (curve.mean, curve.std))
    half = half_width(std, len(group.runs))
    others = [g.curves[name] for g in scene.condition.groups if name in g.curves]
    # A band stays within what some run has reached, and so within what is possible.
    least = min((c.least for c in others if c.least is not None), default=-np.inf)
    most = max((c.most for c in others if c.most is not None), default=np.inf)
    colour = scene.colours[group.agent]
    axes.fill_between(
        x, *np.clip([mean - half, mean + half], least, most), color=colour, alpha=0.18, lw=0
    )
    return scene.colours.curve(axes, group.agent, x, mean, marked)


def _smoothed(values: Floats) -> Floats:
    """A centred moving mean, which narrows at the ends so that it shifts no trend."""
    places, half = np.arange(len(values)), style.LOOK.get().smooth // 2
    if not half:
        return values
    reach = np.minimum(np.minimum(places, places[::-1]), half)
    sums = np.pad(np.cumsum([np.nan_to_num(values), ~np.isnan(values)], axis=1), ((0, 0), (1, 0)))
    total, count = sums[:, places + reach + 1] - sums[:, places - reach]
    return np.where(np.isnan(values), np.nan, total / count.clip(1))


def learning_curves(scene: Scene) -> Iterator[Picture]:
    is_bandit = (scene.mdp and scene.mdp.is_bandit) or scene.condition.name in CONTEXTUAL
    shown = [
        ("return", "learning_curves", "mean reward" if is_bandit else "episode return"),
        ("score", "checkpoint_curves", "normalised score"),
        ("regret", "cumulative_regret", "cumulative regret"),
        ("spearman", "spearman_convergence", "Spearman ρ of arm variances"),
        ("variance_mse", "variance_error", vocabulary.metric("variance_mse").title),
    ]
    if scene.condition.is_outside:  # someone else's curves may have any names
        own = dict.fromkeys(name for group in scene.groups for name in group.curves)
        shown = [
            (x, f"curves_{file_name(x)}", style.literal(vocabulary.metric(x).title)) for x in own
        ]
    for curve, name, title in shown:
        if groups := [group for group in scene.unswept if curve in group.curves]:
            yield _curves(scene, groups, curve, name, title)


def _curves(scene: Scene, groups: list[Group], curve: str, name: str, title: str) -> Picture:
    condition = scene.condition
    figure, axes = style.plot_area(condition.unit_title, title)
    labels = [described(group.agent, {} if condition.tuning else group.point) for group in groups]
    entries = list(zip([band(axes, scene, group, curve) for group in groups], labels, strict=True))
    if curve == "return" and (mdp := scene.mdp) and not mdp.is_random:
        entries.append((style.level(axes, mdp.optimal_return), "optimal"))
    if curve == "score" and isinstance(log := condition.facts, DatasetFacts):
        entries.append((style.level(axes, log.behaviour_score), "the log"))
    ends = [group.curves[curve].mean[-1] or 0.0 for group in groups]
    is_spread = max(ends) > 8 * min(ends)
    if min(ends) > 0 and (curve == "variance_mse" or (curve == "regret" and is_spread)):
        style.log_scale(axes, "y", above=10.0 ** math.floor(math.log10(min(ends))))
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
    style.legend(figure, entries)
    caption = f"{style.capitalised(title)}: the mean over seeds, with a 95% band"
    if (points := style.LOOK.get().smooth) > 1:
        caption += f", smoothed over {points | 1} points"
    return style.picture(figure, scene.name(name), f"{caption}.")


def arm_errors(scene: Scene) -> Iterator[Picture]:
    for group in scene.groups[:1]:
        arms = {k: v for k, v in group.curves.items() if k.startswith("variance_mse_arm_")}
        if not scene.mdp or not 0 < len(arms) <= len(style.PALETTE):
            return
        figure, axes = style.plot_area(scene.condition.unit, "squared error of σ̂²")
        entries = []
        for arm, truth in enumerate(scene.mdp.true_variance[0]):
            errors = np.array(arms[f"variance_mse_arm_{arm}"].mean, dtype=float)
            (line,) = axes.plot(scene.condition.marks, errors, color=style.PALETTE[arm])
            entries.append((line, f"arm {arm}, σ² = {truth:.3g}"))
        if any(any(curve.mean) for curve in arms.values()):
            style.log_scale(axes, "y")
        style.legend(figure, entries)
        caption = f"Each arm's squared error under {group.agent}, averaged over seeds."
        yield style.picture(figure, scene.name("arm_variance_error"), caption)
