"""One outcome of a log, read out: its estimates, its verdicts, and what was allowed for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from varscape.analysis import assignment, regression, tails
from varscape.analysis.contests import Contests, Judge
from varscape.analysis.landscape import described, means_of
from varscape.analysis.means import Means
from varscape.analysis.regression import Fitted
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.data.design import Design, Survey
from varscape.data.log_moments import LogMoments, Roles, read_moments
from varscape.data.terms import place_of
from varscape.tables.labels import Label
from varscape.tables.table import Table

MOST_SWITCHING = 0.05  # of the units; if more have several actions, it was rows that were assigned
MOST_IMBALANCE = 5  # standard errors; a covariate that differs by more was not there before
DOUBTFUL_IMBALANCE = 2.6
REAL_DOUBT = 0.01  # a row whose action had less than 1 minus this gave some other a real chance
UNTRIED_ROWS = 3  # an action with fewer expected among some cases has probably never met them
MOST_CELLS_WITHOUT_HINT = 20


@dataclass(frozen=True)
class Question:
    """What is asked of each outcome."""

    control: Label | None
    split: Mapping[Label, float] | None
    planned: bool
    n_metrics: int


@dataclass(frozen=True)
class Readout:
    """`labels` has the state columns, then the action's. `table` has the estimates."""

    metric: str
    labels: pd.DataFrame
    table: pd.DataFrame
    state: Ints
    contests: Contests
    control: str | None
    notes: list[str]
    doubt: str  # why there are no verdicts, if that is so


def surveyed_moments(
    table: Table, roles: Roles, reward: str, survey: Survey
) -> tuple[LogMoments, Survey]:
    """Reads again for as long as the log shows something new to allow for."""
    while True:
        moments = read_moments(table, roles, reward, survey)
        earlier, survey = survey.design, survey.verdict()
        if survey.design == earlier:
            break
    if (clusters := moments.clusters) and earlier.unit and earlier.time:
        actions = pd.factorize(moments.labels.iloc[:, -1])[0][clusters.cell]
        pairs = np.unique(clusters.unit.astype(int) * (actions.max() + 1) + actions)
        if len(pairs) > (clusters.unit.max() + 1) * (1 + MOST_SWITCHING):
            moments = read_moments(table, roles, reward, survey, by_time=True)
    return moments, survey


def read_out(
    title: str, metric: str, moments: LogMoments, roles: Roles, survey: Survey, question: Question
) -> Readout:
    labels, design = moments.labels, survey.design
    state, notes = np.zeros(len(labels), int), [_assumption(roles), *design.notes]
    if roles.states:
        state = labels.groupby(list(labels)[:-1], sort=False, dropna=False).ngroup().to_numpy()
    table, means, fitted = _estimates(title, moments, roles, design, state, notes)
    is_comparable, doubt = np.ones(len(state), bool), ""
    if not roles.propensity or question.split:
        counts = table["units" if design.unit else "n"].to_numpy()
        doubt = _sample_ratio(labels.iloc[:, -1], counts, question.split, notes)
    if question.split and design.finds_mismatch and not doubt:
        doubt = f"Sample ratio mismatch: the shares differ by '{design.finds_mismatch}'. "
        doubt += "Rows were probably lost there. If it was meant, give that column as --strata."
    if moments.extremes.tail[0] <= tails.NO_MEAN:
        doubt = f"'{metric}' has so heavy a tail that no interval for its mean can be given."
        notes.append(f"{doubt} Cap it at the most that matters to you, or take its logarithm.")
        table[table.filter(regex="_(low|high)$").columns] = np.nan
    elif means.unseen.any():
        notes.append(f"'{metric}' has a heavy tail, so intervals allow for rewards not yet seen.")
    if fitted and fitted.is_isolated.any():
        is_comparable = ~fitted.is_isolated
        where = [f"period of '{design.time}'"] * bool(design.time) + [*design.strata]
        reason = f"Some actions never ran in the same {' and '.join(where)}."
        notes.append(f"{reason} If whole periods were assigned at random, give them as --unit.")
        if not is_comparable.any():
            whose = "time's" if design.time else "that of the strata"
            doubt = f"{reason} Their effect cannot be told from {whose}."
    judge = Judge(means, state, is_comparable & (not doubt), question.n_metrics, question.planned)
    found = judge.contests(table["n"].to_numpy())
    table["verdict"] = np.where(found.is_beaten, "beaten", "undecided")
    table.loc[found.leader[found.is_best], "verdict"] = "best"
    table["rows_needed"], control = found.rows_needed[state], None
    if question.control is not None:
        codes, actions = pd.factorize(labels.iloc[:, -1])
        place = place_of(question.control, actions.tolist(), "--control")
        table, control = table.join(judge.lifts(codes == place)), str(actions[place])
    notes += moments.notes
    if len(table) > MOST_CELLS_WITHOUT_HINT and table["n"].median() == 1 and roles.states:
        notes.append("Most states and actions have one row. Group numeric states with --bins.")
    return Readout(metric, labels, table, state, found, control, notes, doubt)


def _estimates(
    title: str, moments: LogMoments, roles: Roles, design: Design, state: Ints, notes: list[str]
) -> tuple[pd.DataFrame, Means, Fitted | None]:
    """The table describes the rows as they are. The means, for comparing, are adjusted."""
    clusters, is_weighted, fitted = moments.clusters, bool(roles.propensity), None
    if clusters and design.unit:
        unadjusted = clusters._replace(covariates=clusters.covariates[:, :0], time=None)
        fitted = regression.fit(unadjusted, state)
    means = means_of(moments.sums, moments.shift, is_weighted, state, fitted)
    untried = _untried(title, moments, means, state, notes) if is_weighted else np.zeros(len(state))
    unseen = tails.unseen_part(*moments.extremes.tail, means.effective_n, means.mean)
    means = replace(means, unseen=unseen, untried=untried)
    table = described(moments.sums, is_weighted, means)
    if fitted:
        table["units"] = fitted.units
    if not clusters or (clusters.time is None and not roles.covariates):
        return table, means, fitted
    fitted = regression.fit(clusters, state)
    if fitted.imbalance > MOST_IMBALANCE and clusters.time is None:
        raise InputError(
            f"{title}: the covariates differ between actions by far more than chance. Either the "
            "action changed one of them, or it was not random. Give only facts that were known "
            "before it, and give any that it depended on as --strata."
        )
    if fitted.imbalance > DOUBTFUL_IMBALANCE and clusters.time is None:
        notes.append("A covariate differs between actions. Check that it was known before them.")
    if not design.unit:  # its clusters may be lumps of rows
        fitted = fitted._replace(
            effective_n=fitted.effective_n * table["n"].to_numpy() / fitted.units
        )
    means = means_of(moments.sums, moments.shift, is_weighted, state, fitted)
    means = replace(means, unseen=unseen, untried=untried)
    table["adjusted_mean"] = means.mean.clip(0, 1) if means.is_binary else means.mean
    table["adjusted_low"], table["adjusted_high"] = means.limits()
    return table, means, fitted


def _assumption(roles: Roles) -> str:
    if roles.propensity:
        return f"Rows are weighted by 1/{roles.propensity}, to correct for how actions were chosen."
    where = " within a state," * bool(roles.states)
    return (
        f"Without propensities, this rests on the assumption that{where} actions were chosen at "
        "random. If better cases got one action more often, it looks better than it is."
    )


def _untried(
    title: str, moments: LogMoments, means: Means, state: Ints, notes: list[str]
) -> Floats:
    """How far each mean could be moved by the cases in which its action had no real chance."""
    weights, n = moments.sums["s10"].to_numpy(), moments.sums["n"].to_numpy(float)
    rows, total = np.bincount(state, n)[state].astype(float), n.sum()
    gaps = assignment.weight_gaps(weights, rows, means.effective_n)
    # Each row counts once for its action, and at least once more if another had a chance.
    least = 2 * total - moments.extremes.surer_than(REAL_DOUBT)
    effective = weights.sum() ** 2 / (weights**2 / means.effective_n).sum()
    is_short = assignment.weight_gaps(weights.sum(), least, effective) < 0
    if gaps.max() > 0 or (is_short and np.bincount(state).min() > 1):
        worst = int(gaps.argmax() if gaps.max() > 0 else (weights / rows).argmin())
        action = str(moments.labels.iloc[worst, -1])
        raise InputError(
            f"{title}: the propensities cannot be right. Those of '{action}' stand for "
            f"{weights[worst]:,.0f} rows, where there are {rows[worst]:,.0f}. Each must be the "
            "probability of the action in its own row. Mend them, or give --propensity ''."
        )
    sure = moments.extremes.surer_than(UNTRIED_ROWS / total) * (total > 1 / REAL_DOUBT)
    if (share := np.maximum(-gaps, sure / total)).any():
        notes.append(
            f"In up to {share.max():.0%} of the cases, an action had little or no chance, so the "
            "intervals allow for any reward there. If you can, tell those cases apart with --state."
        )
    return np.asarray(share * means.span)


def _sample_ratio(
    actions: pd.Series, counts: Ints, split: Mapping[Label, float] | None, notes: list[str]
) -> str:
    """Says what is wrong if the shares miss an intended split. An uneven one only gets a note."""
    codes, names = pd.factorize(actions)
    seen, shares = np.bincount(codes, counts).astype(int), np.ones(len(names))
    if split:
        places = [place_of(label, names.tolist(), "--split") for label in split]
        if len(set(places)) != len(names):
            raise InputError(f"--split needs one share for each of {listing([*map(str, names)])}.")
        shares[places] = list(split.values())
    if assignment.mismatch(seen, shares) >= assignment.MISMATCH_LEVEL:
        return ""
    found = listing(
        [f"'{name}' {n / seen.sum():.1%}" for name, n in zip(names, seen, strict=True)], 5
    )
    if not split:
        notes.append(f"The split is uneven: {found}. If that was meant, check it with --split.")
        return ""
    notes.append(
        doubt := f"Sample ratio mismatch: the shares are {found}, which is not the intended split."
    )
    return f"{doubt} Rows were probably lost or misassigned, so find the cause first."
