"""The tables that a live bandit reads and gives."""

import json
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varscape.bandits.store import Store
from varscape.bandits.terms import Terms
from varscape.core.arrays import Array, Bools, Floats
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset
from varscape.data.loading import LogSource, load_like
from varscape.data.log_table import Known
from varscape.policy.tried import best_of
from varscape.runs.streams import Stream, generator
from varscape.tables.cells import SEPARATOR, text_of
from varscape.tables.census import Column
from varscape.tables.labels import Label, Positions
from varscape.tables.names import split_names
from varscape.tables.options import Reading
from varscape.tables.sources import TableSource
from varscape.tables.table import Table


class Cases(NamedTuple):
    contexts: Sequence[object]
    allowed: Sequence[object]
    kept: pd.DataFrame  # the columns to copy, under the source's index


class Logged(NamedTuple):
    """The rows of a one-step log."""

    contexts: Sequence[object]
    actions: list[Label]
    rewards: list[float]
    allowed: list[list[Label]]  # none stands for all
    is_fair: Bools  # those that look as if actions had been given at random


def read_cases(
    source: TableSource, terms: Terms, keep: str | Sequence[str], reading: Reading
) -> Cases:
    if isinstance(source, pd.DataFrame) and source.columns.empty:
        source = source.assign(allowed="")  # a table needs a column
    table = Table(source, list(terms.features), reading)
    copied = table.matching(split_names(keep))
    columns = {"any": Column(table.columns[0], "text")} | {
        f"k{i}": Column(x, "text") for i, x in enumerate(copied)
    }
    for i, (name, kind) in enumerate(terms.features.items()):
        is_plain = kind == "number"
        columns[f"f{i}"] = (
            Column(name, "number", may_be_empty=True) if is_plain else Column(name, "text")
        )
    columns |= {"allowed": Column("allowed", "text")} if table.has("allowed") else {}
    frame = table.read(columns)
    cells = [frame[f"f{i}"].to_list() for i in range(len(terms.features))]
    contexts = list(map(list, zip(*cells, strict=True))) if cells else [None] * len(frame)
    index = source.index if isinstance(source, pd.DataFrame) else range(len(frame))
    kept = pd.DataFrame({x: frame[f"k{i}"].to_list() for i, x in enumerate(copied)}, index)
    return Cases(
        contexts, frame["allowed"].to_list() if "allowed" in frame else [None] * len(frame), kept
    )


def read_outcomes(log: LogSource, terms: Terms, given: Mapping[str, object]) -> Logged:
    labelled = [name for name, kind in terms.features.items() if kind == "label"]
    usual = {"obs": list(terms.features), "categorical": labelled, "action_type": "discrete"}
    data = load_like(
        log,
        usual,
        Known((), terms.actions),
        {"unit": ""} | dict(given) if _is_named(log) else given,
    )
    if not data.has_one_choice or len(data.features) != len(terms.features):
        raise InputError(
            f"{data.title} must be a one-step log with the features {list(terms.features)}."
        )
    columns: dict[str, list[object]] = {}
    for feature, values in zip(data.features, data.observations.T, strict=True):
        columns[feature.name] = values.tolist()
        if feature.categories:
            columns[feature.name] = [feature.categories[int(x)] for x in values]
        elif feature.spelling.kind == "time":
            columns[feature.name] = list(pd.to_datetime(values, unit="s"))
    names = terms.features if set(terms.features) == set(columns) else columns
    contexts = [[columns[name][row] for name in names] or None for row in range(len(data))]
    labels = data.action_space.labels
    allowed: list[list[Label]] = [[]] * len(data)
    if data.allowed:
        sets = [[] if x.all() else [*compress(labels, x)] for x in data.allowed.sets]
        allowed = [sets[x] for x in data.allowed.codes]
    actions = [labels[x] for x in data.actions]
    return Logged(contexts, actions, data.rewards.tolist(), allowed, _are_fair(data))


def _are_fair(data: Dataset) -> Bools:
    """All, unless the propensities know something about rewards that the features do not."""
    from varscape.ope.left_out import suspected
    from varscape.ope.one_step_log import OneStepLog
    from varscape.ope.propensities import thinned

    chances = np.ones(len(data)) if data.propensities is None else data.propensities
    if not (np.ptp(chances) or suspected(data)) or not OneStepLog.of(data, None, 0).is_thinned:
        return np.ones(len(data), bool)
    return thinned(chances, generator(0, Stream.FOLDS))  # alike when the log has grown


def _is_named(log: LogSource) -> bool:
    return not isinstance(log, Mapping) and not hasattr(log, "rewards")


def traits_table(source: TableSource) -> dict[str, list[Any]]:
    """Its cells as text, which JSON can hold."""
    table = Table(source, [], Reading())
    frame = table.read({name: Column(name, "text") for name in filter(None, table.columns)})
    return {name: list(map(text_of, frame[name])) for name in filter(None, table.columns)}


def with_traits(
    table: dict[str, list[Any]] | None, label: Label, features: Mapping[str, object] | None
) -> dict[str, list[Any]] | None:
    """With a row for this action."""
    if not table:
        if features:
            raise InputError(
                "An action can have features only if the bandit has `action_features`."
            )
        return None
    first, *names = table
    if features is None and Positions(table[first])(label) >= 0:
        return table
    if set(features or ()) != set(names):
        raise InputError(f"The action '{label}' needs its own features: {', '.join(names)}.")
    place, row = Positions(table[first])(label), {first: label, **(features or {})}
    return {
        k: [x for i, x in enumerate(cells) if i != place] + [text_of(row[k])]
        for k, cells in table.items()
    }


def log_of(store: Store, terms: Terms) -> pd.DataFrame:
    names = "id", "time", "context", "allowed", "action", "propensity", "reward"
    rows = pd.DataFrame(store.log(), columns=names)
    contexts = pd.DataFrame(
        json.loads(f"[{','.join(rows.pop('context'))}]"), rows.index, list(terms.features), object
    )
    for name, kind in terms.features.items():
        if kind == "label":
            contexts[name] = contexts[name].astype("str")
        else:
            numbers = contexts[name].astype(float)
            contexts[name] = pd.to_datetime(numbers, unit="s") if kind == "time" else numbers

    def listed(members: str) -> str:
        numbers = json.loads(members)
        return SEPARATOR.join(text_of(terms.actions[x]) for x in numbers) * (
            len(numbers) < len(terms.actions)
        )

    rows["allowed"] = rows["allowed"].map({x: listed(x) for x in rows["allowed"].unique()})
    rows["time"] = pd.to_datetime(rows["time"].astype(float), unit="s", utc=True).dt.round("us")
    rows["action"] = _labels(terms)[rows["action"].to_numpy(int)]
    log = pd.concat([rows[["id", "time"]], contexts, rows.iloc[:, 2:]], axis=1).infer_objects()
    counts = np.array(store.counts(), int).reshape(-1, 4).sum(axis=0)
    log.attrs = {"pending": int(counts[2]), "left_out": int(counts[3])}
    return log


def predictions(
    believed: Floats,
    known: Bools,
    tried: Bools,
    allowed: Bools,
    terms: Terms,
    kept: pd.DataFrame,
    all_actions: bool,
) -> pd.DataFrame:
    """`believed` is rows × actions × the value, the noise and the ignorance."""
    best = np.arange(len(believed)), best_of(believed[..., 0], allowed, tried)
    names = "value", "aleatoric_std", "epistemic_std"
    columns = {"action": _labels(terms)[best[1]], **dict(zip(names, believed[best].T, strict=True))}
    columns["supported"] = known[best]
    shown = np.where(allowed[..., None], believed, np.nan)
    for action, label in enumerate(terms.actions if all_actions else ()):
        columns |= {
            f"value_{label}": shown[:, action, 0],
            f"epistemic_std_{label}": shown[:, action, 2],
        }
    found = pd.DataFrame(columns, kept.index).infer_objects()
    return pd.concat([kept.rename(columns={x: f"{x}_input" for x in columns}), found], axis=1)


def _labels(terms: Terms) -> Array:
    return np.array(terms.actions, object)
