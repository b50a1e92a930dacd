"""Mapping your own log."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import pandas as pd

from varscape.api.bandits import as_log
from varscape.core.checks import checked_index
from varscape.core.errors import InputError
from varscape.core.flags import TableFlags
from varscape.core.folders import output_folder
from varscape.data.bins import MAX_BINS
from varscape.data.design import Survey
from varscape.data.export import frame_as_csv
from varscape.data.log_moments import Roles
from varscape.data.readout import Question, Readout, read_out, surveyed_moments
from varscape.data.terms import amounts_by_label
from varscape.report.landscape_page import landscape_page
from varscape.report.landscape_text import LandscapeText, overall_finding
from varscape.report.page import REPORT_FILE
from varscape.tables.labels import Label
from varscape.tables.names import split_names
from varscape.tables.options import Reading
from varscape.tables.sources import TableSource
from varscape.tables.table import Table

TABLE_FILE = "landscape.csv"


@dataclass(frozen=True)
class Landscape:
    """The read-out of a log.

    Attributes:
        finding: Which action is best, in words.
        table: A row for each state and action, as in `landscape.csv`.
        notes: Remarks on what was found in the log, and how it was allowed for.
        report: The report's path, if one was written.
    """

    finding: str
    table: pd.DataFrame
    notes: list[str]
    report: Path | None


def landscape[Action: Label](
    log: TableSource,
    action: str = "action",
    reward: str | Sequence[str] = "reward",
    state: str | Sequence[str] = (),
    *,
    control: Label | None = None,
    covariates: str | Sequence[str] = (),
    unit: str | None = None,
    time: str | None = None,
    strata: str | Sequence[str] | None = None,
    split: Mapping[Action, float] | Sequence[str] | None = None,
    planned: bool = False,
    bins: int | None = None,
    propensity: str | None = None,
    out: str | Path | None = None,
    **reading: Unpack[TableFlags],
) -> Landscape:
    """Finds the mean, noise and ignorance of each state and action in a log, and the best action.

    Args:
        log: A table, or its path.
        action: The column of what was done.
        reward: The column of the outcome, or several such columns.
        state: The columns within whose values actions are compared.
        control: The action that lifts are measured against.
        covariates: Columns of facts known before the action, which narrow the intervals.
        unit: The column of who was given the action. It is looked for unless given, and `""` says
            that there is none.
        time: The column of when the action was given. It is looked for unless given.
        strata: The columns on which the actions' shares depended. They are looked for unless given.
        split: Each action's intended share.
        planned: Whether this is the one planned look. Otherwise verdicts hold however often one
            looks.
        bins: The number of quantiles into which numeric states are grouped.
        propensity: The column of the logged action's chance. It is looked for unless given.
        out: The folder for the report and the table.
        **reading: Options for reading the table, named as the command's flags are.
    """
    rewards = [reward] if isinstance(reward, str) else split_names(reward)
    question = Question(control, _shares(split), planned, len(rewards))
    with nullcontext() if out is None else output_folder(out, [TABLE_FILE, REPORT_FILE]) as folder:
        if bins is not None:
            checked_index(bins, MAX_BINS, "number of bins", start=1)
        states, action = split_names(state or ()), str(action)
        table = Table(as_log(log), [*states, action, *rewards], Reading.of(reading))
        if propensity is None and table.has("propensity"):
            propensity = "propensity"
        taken = [action, *rewards, *filter(None, [propensity, unit])]
        states = table.matching(states, taken)
        roles = Roles(
            action, states, bins, propensity, table.matching(split_names(covariates), taken)
        )
        _check_roles(table, roles, rewards)
        taken += [*states, *roles.covariates]
        within = None if strata is None else table.matching(split_names(strata or ()), taken)
        survey, readouts = Survey.of(table, action, taken, unit, time, within), []
        for name in rewards:
            moments, survey = surveyed_moments(table, roles, name, survey)
            readouts.append(
                read_out(table.title, table.own_name(name), moments, roles, survey, question)
            )
        texts = [LandscapeText(readout, planned) for readout in readouts]
        notes = list(dict.fromkeys(note for readout in readouts for note in readout.notes))
        notes += _unused_propensities(table) if propensity is None else []
        whole = pd.concat([_whole(x, len(rewards) > 1) for x in readouts], ignore_index=True)
        if folder:
            page = landscape_page(texts, table.title, notes)
            folder.spare(REPORT_FILE, TABLE_FILE)
            folder.write({TABLE_FILE: b"".join(frame_as_csv(whole)), REPORT_FILE: page.html()})
    return Landscape(
        overall_finding(texts), whole, notes, folder.path / REPORT_FILE if folder else None
    )


def _unused_propensities(table: Table) -> list[str]:
    """Under such names, many logs hold the chance of treatment, not of the row's action."""
    names = [x for x in table.columns if "propensity" in x.lower() or x.lower() == "pscore"]
    return [
        f"If '{x}' is the chance of each row's own action, give it as --propensity." for x in names
    ]


def _check_roles(table: Table, roles: Roles, rewards: list[str]) -> None:
    named = {"--state": roles.states, "--action": [roles.action], "--reward": rewards}
    named["--covariates"] = roles.covariates
    places = [table.position(name, flag) for flag, names in named.items() for name in names]
    if len(set(places)) < len(places) or not rewards:
        raise InputError("The state, action, reward and covariate columns must all differ.")


def _shares[Action: Label](
    split: Mapping[Action, float] | Sequence[str] | None,
) -> dict[Label, float] | None:
    """From a mapping, or from `LABEL=SHARE` as the command line has them."""
    if not split:
        return None
    given = (
        split if isinstance(split, Mapping) else [x.removesuffix("%") for x in split_names(split)]
    )
    shares = amounts_by_label(given, "--split")
    if min(shares.values()) <= 0:
        raise InputError("Each share in --split LABEL=SHARE must be above 0.")
    return shares


def _whole(readout: Readout, with_metric: bool) -> pd.DataFrame:
    table = readout.table.assign(metric=readout.metric) if with_metric else readout.table
    labels = readout.labels.rename(columns=lambda name: f"{name}_input" if name in table else name)
    return pd.concat([table[["metric"] * with_metric], labels, readout.table], axis=1)
