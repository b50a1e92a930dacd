"""Mapping your own log."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from varscape.analysis.landscape import contests, describe
from varscape.core.arrays import Ints
from varscape.core.checks import checked_index
from varscape.core.flags import TableFlags
from varscape.core.folders import output_folder
from varscape.data.bins import MAX_BINS
from varscape.data.export import frame_as_csv
from varscape.data.log_moments import LogMoments, read_moments
from varscape.report.landscape_page import landscape_page
from varscape.report.landscape_text import LandscapeText
from varscape.report.page import REPORT_FILE
from varscape.tables.names import split_names
from varscape.tables.options import Reading
from varscape.tables.sources import TableSource

TABLE_FILE = "landscape.csv"
# An action is reported as partly untried if its weights stay below this share of its state's rows,
# even with this many standard errors added.
COVERED_SHARE, COVERAGE_ERRORS = 0.9, 4
MOST_CELLS_WITHOUT_HINT = 20


@dataclass(frozen=True)
class Landscape:
    """`table` is what `landscape.csv` holds."""

    finding: str
    table: pd.DataFrame
    notes: list[str]
    report: Path | None


def landscape(
    log: TableSource,
    action: str = "action",
    reward: str = "reward",
    state: str | Sequence[str] = (),
    *,
    bins: int | None = None,
    propensity: str | None = None,
    out: str | Path | None = None,
    **reading: Unpack[TableFlags],
) -> Landscape:
    """The mean, noise and ignorance of each state and action in a log, and which is best.

    `reading` has the flags that say how the table is written, and `drop_invalid`.
    """
    options = Reading.of(reading)
    with nullcontext() if out is None else output_folder(out, [TABLE_FILE, REPORT_FILE]) as folder:
        if bins is not None:
            checked_index(bins, MAX_BINS, "number of bins", start=1)
        states = split_names(state or ())
        moments = read_moments(log, str(action), str(reward), states, bins, propensity, options)
        labels = moments.labels
        table, means = describe(moments.sums, moments.shift, bool(propensity))
        state_of = np.zeros(len(labels), int)
        if states:
            groups = labels.groupby(list(labels)[:-1], sort=False, dropna=False)
            state_of = groups.ngroup().to_numpy()
        found = contests(means, state_of)
        table["verdict"] = np.where(found.is_beaten, "beaten", "undecided")
        table.loc[found.leader[found.is_best], "verdict"] = "best"
        text = LandscapeText(labels, table, state_of, found)
        notes = _notes(moments, state_of, bool(propensity))
        inputs = labels.rename(columns=lambda name: f"{name}_input" if name in table else name)
        whole = pd.concat([inputs, table], axis=1)
        if folder:
            page = landscape_page(text, moments.title, notes)
            folder.spare(REPORT_FILE, TABLE_FILE)
            folder.write({TABLE_FILE: b"".join(frame_as_csv(whole)), REPORT_FILE: page.html()})
    return Landscape(text.finding(), whole, notes, folder.path / REPORT_FILE if folder else None)


def _notes(moments: LogMoments, state: Ints, is_weighted: bool) -> list[str]:
    sums, notes = moments.sums, []
    if is_weighted:
        notes.append(
            "Rows are weighted by 1/propensity, which corrects for how actions were chosen."
        )
        # An action's weights add up to its state's rows, unless some cases could never get it.
        rows = np.bincount(state, sums["n"])[state]
        covered = sums["s10"] + COVERAGE_ERRORS * sums["s20"] ** 0.5
        if partial := int((covered < COVERED_SHARE * rows).sum()):
            notes.append(
                f"In {partial:,} states and actions, the propensities show that some cases had "
                "little or no chance of that action. Its mean holds only for the other cases."
            )
    else:
        notes.append(
            "Without propensities, this rests on the assumption that within a state, actions were "
            "chosen at random. If better cases got one action more often, it "
            "looks better than it is."
        )
    notes += moments.notes
    if len(sums) > MOST_CELLS_WITHOUT_HINT and sums["n"].median() == 1:
        notes.append("Most states and actions have one row. Group numeric states with --bins.")
    return notes
