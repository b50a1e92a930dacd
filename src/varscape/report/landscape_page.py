"""The report of `varscape map`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from varscape.report.charts import HeatChart, Interval, IntervalChart
from varscape.report.landscape_text import LandscapeText
from varscape.report.page import Page, Section

MOST_DRAWN_STATES, MOST_DRAWN_ACTIONS = 6, 40
MOST_MAPPED = 60


def landscape_page(text: LandscapeText, title: str, notes: list[str]) -> Page:
    page = Page(f"Variance landscape of {Path(title).name}", text.finding(), warnings=notes)
    page.description = (
        f"{text.table['n'].sum():,} rows, in {len(text.table):,} states and actions. Noise is how "
        "much rewards vary, which more data will not remove. Ignorance is how unsure the mean "
        "is, which more data will. Actions are compared by their own row's reward alone."
    )
    intervals = [_intervals(text, state) for state in np.sort(text.by_size[:MOST_DRAWN_STATES])]
    maps = _maps(text) if text.has_states else ()
    page.sections = [
        Section("Which action is best", charts=[*intervals], grids=[text.verdicts()]),
        Section("Noise and ignorance", charts=[*maps], grids=[text.cells()]),
    ]
    return page


def _intervals(text: LandscapeText, state: int) -> IntervalChart:
    ranked = text.table[text.state == state].sort_values("mean", ascending=False, kind="stable")
    rows = [
        Interval(text.actions[cell], text.estimate(cell), ranked["verdict"][cell])
        for cell in ranked.index[:MOST_DRAWN_ACTIONS]
    ]
    which = "Each action's" if len(ranked) == len(rows) else f"The top {len(rows)} actions'"
    title = text.name(state) if text.has_states else ""
    return IntervalChart(f"{which} mean reward, with its 95% interval.", title, "Mean reward", rows)


def _maps(text: LandscapeText) -> Iterator[HeatChart]:
    states = np.sort(text.by_size[: MOST_MAPPED // 2])
    codes, actions = pd.factorize(text.labels.iloc[:, -1], sort=True)
    columns = np.sort(np.argsort(-np.bincount(codes, text.table["n"]), kind="stable")[:MOST_MAPPED])
    inside = np.isin(text.state, states) & np.isin(codes, columns)
    places = states.searchsorted(text.state[inside]), columns.searchsorted(codes[inside])
    which = "each state and action" if inside.all() else "the most frequent states and actions"
    for name, key in [("noise", "aleatoric_variance"), ("ignorance", "epistemic_variance")]:
        values = np.full((len(states), len(columns)), np.nan)
        values[places] = text.table[key].to_numpy()[inside] ** 0.5
        if np.isnan(values).all():
            continue
        grey = " Grey has no estimate." if np.isnan(values).any() else ""
        yield HeatChart(
            caption=f"The {name} of {which}.{grey}",
            quantity=f"{name.capitalize()} (std)",
            values=values,
            row_title=", ".join(text.labels.columns[:-1]),
            rows=[text.name(state, with_columns=False) for state in states],
            column_title=text.labels.columns[-1],
            columns=[str(actions[column]) for column in columns],
        )
