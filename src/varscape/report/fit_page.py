"""The report of `varscape fit`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.container import BarContainer

from varscape.data.dataset import Dataset
from varscape.offline.fitting import Fit, Tried
from varscape.ope.evaluation import Evaluation
from varscape.report import style
from varscape.report.page import Grid, Page, Picture, Section

MOST_ACTIONS = 20
SAMPLED_ROWS = 20_000


def fit_page(
    fit: Fit, data: Dataset, evaluation: Evaluation, candidates: Sequence[Tried] = ()
) -> Page:
    record = fit.policy.record
    name = Path(data.title).name
    page = Page(f"A policy from {name}", evaluation.finding, warnings=evaluation.notes)
    with style.house_style():
        summary = data.summary().replace(data.title, name, 1)
        page.sections = [
            Section("What was read", notes=[line.strip() for line in summary.splitlines()]),
            Section("What the policy does", pictures=[_actions(fit, data), _support(fit)]),
            Section("How the fit went", pictures=[_losses(fit), *_convergence(fit, evaluation)]),
        ]
    if candidates:
        page.sections.insert(0, _choice(candidates))
    run = {"agent": record.agent, "updates": record.updates, "seed": record.seed}
    settings = run | record.settings
    rows = [[key, str(value)] for key, value in settings.items()]
    grid = Grid("Settings", ["Setting", "Value"], rows, text_columns=2, folded=True)
    page.sections[-1].grids.append(grid)
    return page


def _choice(candidates: Sequence[Tried]) -> Section:
    rows = [
        [
            x.name,
            "held-out episodes" if x.is_held_out else "its own episodes",
            str(x.value or "not known"),
        ]
        for x in candidates
    ]
    grid = Grid("Candidates", ["Learned by", "Judged on", "Value"], rows, text_columns=2)
    note = "The first was chosen. One that lost even on its own episodes was not judged further."
    return Section("What was tried", grids=[grid], notes=[note])


def _actions(fit: Fit, data: Dataset) -> Picture:
    policy, rows = fit.policy, slice(None, None, -(-len(data) // SAMPLED_ROWS))
    logged, inner = data.actions[rows], policy.inner_actions(data.observations[rows])
    labels = data.action_space.labels
    entries: list[Artist | BarContainer] = []
    if labels:
        taken = logged, inner[:, 0].astype(int)
        shares = [np.bincount(codes, minlength=len(labels)) / len(codes) for codes in taken]
        shown = np.sort(np.argsort(-(shares[0] + shares[1]), kind="stable")[:MOST_ACTIONS])
        height = max(3.9, 1.4 + 0.25 * len(shown))
        figure, axes = style.plot_area("share of the log's states", "", height)
        colours = style.GREY, style.GREEN
        for shift, share, colour in zip((-0.2, 0.2), shares, colours, strict=True):
            places = np.arange(len(shown)) + shift
            entries.append(axes.barh(places, share[shown], 0.4, color=colour))
        axes.set_yticks(range(len(shown)), [style.brief(labels[i], 24) for i in shown])
        axes.invert_yaxis()
    else:
        figure, axes = style.plot_area(style.brief(data.action_space.names[0], 40), "states")
        edges = np.histogram_bin_edges(logged[:, 0], 30)
        chosen = policy.encoding.outer_actions(inner)
        for actions, colour in [(logged, style.GREY), (chosen, style.GREEN)]:
            counts = np.histogram(actions[:, 0], edges)[0]
            entries.append(axes.stairs(counts, edges, color=colour, lw=2))
    style.legend(figure, zip(entries, ("the log", "the policy"), strict=True))
    return style.picture(figure, "actions", "The actions that each takes in the log's states.")


def _support(fit: Fit) -> Picture:
    threshold, distances = float(fit.policy.support.threshold), fit.held_out_distances
    figure, axes = style.plot_area("distance to the nearest logged state", "held-out states")
    axes.hist(distances.clip(max=3 * threshold), 40, range=(0, 3 * threshold), color=style.BLUE)
    limit = axes.axvline(threshold, color=style.RED, ls="--")
    style.legend(figure, [(limit, "the limit of support")])
    caption = f"{(distances <= threshold).mean():.0%} of held-out states count as supported."
    return style.picture(figure, "support", caption)


def _losses(fit: Fit) -> Picture:
    figure, axes = style.plot_area("updates", "loss on the latest batch")
    updates, entries = list(fit.losses), []
    for name, colour in zip(fit.losses[updates[0]], style.PALETTE, strict=False):
        (line,) = axes.plot(updates, [fit.losses[at][name] for at in updates], color=colour)
        entries.append((line, name))
    style.legend(figure, entries)
    caption = "Each network's loss, in scaled units. A low loss alone does not mean a good policy."
    return style.picture(figure, "losses", caption)


def _convergence(fit: Fit, evaluation: Evaluation) -> list[Picture]:
    history = fit.values.history
    if len(history) < 2 or evaluation.value is None:
        return []
    figure, axes = style.plot_area("cycle of fitted Q evaluation", "value at episode starts")
    (curve,) = axes.plot(range(1, len(history) + 1), history, "o-", color=style.GREEN)
    level = axes.axhline(evaluation.behaviour_value or 0, color=style.GREY, ls="--")
    entries = [(curve, "the policy"), (level, "the log")]
    axes.locator_params(axis="x", integer=True)
    style.legend(figure, entries)
    return [style.picture(figure, "convergence", "The estimate of value, until it stopped moving.")]
