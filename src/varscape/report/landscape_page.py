"""The report of `varscape map`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from varscape.core.arrays import Ints
from varscape.report.charts import HeatChart, Interval, IntervalChart
from varscape.report.landscape_text import LIFT, LandscapeText, overall_finding
from varscape.report.page import Page, Section

MOST_DRAWN_STATES, MOST_DRAWN_ACTIONS = 6, 40
MOST_MAPPED = 60


def landscape_page(texts: Sequence[LandscapeText], title: str, notes: list[str]) -> Page:
    """Each outcome has its own sections."""
    first, name = texts[0], Path(title).name
    kind = "Variance landscape" if first.has_states else "Read-out"
    page = Page(f"{kind} of {name}", overall_finding(texts), warnings=notes)
    cells = "states and actions" if first.has_states else "actions"
    page.description = (
        f"{first.table['n'].sum():,} rows, in {len(first.table):,} {cells}. Noise is how "
        "much rewards vary, which more data will not remove. Ignorance is how unsure the mean "
        "is, which more data will. Actions are compared by their own row's reward alone."
    )
    for text in texts:
        page.sections += _sections(text, f"{text.readout.metric}: " * (len(texts) > 1))
    return page


def _sections(text: LandscapeText, prefix: str) -> Iterator[Section]:
    states = np.sort(text.by_size[:MOST_DRAWN_STATES])
    if len(text.lifted):
        lifts = _intervals(text, states, LIFT, "lift_verdict", f"lift in '{text.readout.metric}'")
        title = f"{prefix}Lift over '{text.readout.control}'"
        yield Section(title, charts=[*lifts], grids=[text.lifts()])
    quantity = f"{text.compared[0].replace('_', ' ')} of '{text.readout.metric}'"
    means = _intervals(text, states, text.compared, "verdict", quantity)
    yield Section(f"{prefix}Which action is best", charts=[*means], grids=[text.verdicts()])
    maps = _maps(text) if text.has_states else ()
    yield Section(f"{prefix}Noise and ignorance", charts=[*maps], grids=[text.cells()])


def _intervals(
    text: LandscapeText, states: Ints, names: Sequence[str], verdict: str, quantity: str
) -> Iterator[IntervalChart]:
    for state in states:
        ranked = text.table[text.state == state].dropna(subset=list(names))
        ranked = ranked.sort_values(names[0], ascending=False, kind="stable")
        rows = [
            Interval(text.actions[cell], text.estimate(cell, names), ranked[verdict][cell])
            for cell in ranked.index[:MOST_DRAWN_ACTIONS]
        ]
        which = "Each action's" if len(ranked) == len(rows) else f"The top {len(rows)} actions'"
        caption = f"{which} {quantity}, with its 95% interval."
        if rows:
            label = quantity[0].upper() + quantity[1:]
            yield IntervalChart(caption, text.name(state), label, rows, from_zero=names == LIFT)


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
