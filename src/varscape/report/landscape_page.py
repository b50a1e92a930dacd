"""The report of `varscape map`."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from varscape.report import style
from varscape.report.landscape_text import LandscapeText
from varscape.report.maps import colour_scale
from varscape.report.page import Page, Picture, Section

MOST_DRAWN_STATES, MOST_DRAWN_ACTIONS = 6, 40
MOST_MAPPED = 60
LOOKS = {"best": style.GREEN, "undecided": style.BLUE, "beaten": style.GREY}


def landscape_page(text: LandscapeText, title: str, notes: list[str]) -> Page:
    page = Page(f"Variance landscape of {Path(title).name}", text.finding(), warnings=notes)
    page.description = (
        f"{text.table['n'].sum():,} rows, in {len(text.table):,} states and actions. Noise is how "
        "much rewards vary, which more data will not remove. Ignorance is how unsure the mean "
        "is, which more data will. Actions are compared by their own row's reward alone."
    )
    with style.house_style():
        intervals = [_intervals(text, state) for state in np.sort(text.by_size[:MOST_DRAWN_STATES])]
        maps = _maps(text) if text.has_states else []
    page.sections = [
        Section("Which action is best", pictures=intervals, grids=[text.verdicts()]),
        Section("Noise and ignorance", pictures=maps, grids=[text.cells()]),
    ]
    return page


def _intervals(text: LandscapeText, state: int) -> Picture:
    ranked = text.table[text.state == state].sort_values("mean", ascending=False, kind="stable")
    shown = ranked.head(MOST_DRAWN_ACTIONS)
    figure, axes = style.plot_area("mean reward", "", 1.6 + 0.19 * max(len(shown), 4))
    entries = []
    for verdict, colour in LOOKS.items():
        at = np.flatnonzero(shown["verdict"] == verdict)
        mean, low, high = shown[["mean", "ci_low", "ci_high"]].to_numpy()[at].T
        if len(at):
            entries.append(
                (
                    axes.errorbar(
                        mean,
                        at,
                        xerr=[abs(mean - low), abs(high - mean)],
                        fmt="o",
                        ms=4,
                        color=colour,
                    ),
                    verdict,
                )
            )
    axes.set_yticks(
        range(len(shown)), [style.brief(label, 24) for label in text.actions[shown.index]], size=8.5
    )
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.set_title(style.literal(text.name(state), 44) if text.has_states else "")
    style.legend(figure, entries)
    which = "Each action's" if len(ranked) == len(shown) else f"The top {len(shown)} actions'"
    return style.picture(figure, f"means_{state}", f"{which} mean reward, with its 95% interval.")


def _maps(text: LandscapeText) -> list[Picture]:
    states = np.sort(text.by_size[: MOST_MAPPED // 2])
    codes, actions = pd.factorize(text.labels.iloc[:, -1], sort=True)
    columns = np.sort(np.argsort(-np.bincount(codes, text.table["n"]), kind="stable")[:MOST_MAPPED])
    inside = np.isin(text.state, states) & np.isin(codes, columns)
    pictures = []
    for name, key in [("noise", "aleatoric_variance"), ("ignorance", "epistemic_variance")]:
        values = np.full((len(states), len(columns)), np.nan)
        values[states.searchsorted(text.state[inside]), columns.searchsorted(codes[inside])] = (
            text.table[key].to_numpy()[inside] ** 0.5
        )
        if np.isnan(values).all():
            continue
        is_wide = len(columns) > 12
        figure = Figure(
            (11.6 if is_wide else 5.8, 1.9 + 0.2 * max(len(states), 5)), layout="constrained"
        )
        axes = figure.add_subplot()
        image = axes.imshow(
            values, aspect="auto", cmap=style.heat_colours(), norm=colour_scale(values)
        )
        names = [style.brief(actions[column], 12) for column in columns]
        axes.set_xticks(range(len(names)), names, size=8, rotation=90 * (sum(map(len, names)) > 28))
        axes.set_yticks(
            range(len(states)),
            [style.brief(text.name(s, with_columns=False), 30) for s in states],
            size=8,
        )
        axes.set_ylabel(style.brief(", ".join(text.labels.columns[:-1]), 22))
        axes.set_xlabel(style.brief(text.labels.columns[-1], 30))
        bar = figure.colorbar(
            image, label=f"{name.capitalize()} (std)", format=FuncFormatter(style.tick_label)
        )
        bar.minorticks_off()
        caption = f"The {name} of the most frequent states and actions. Grey has no estimate."
        pictures.append(style.picture(figure, name, caption, is_wide))
    return pictures
