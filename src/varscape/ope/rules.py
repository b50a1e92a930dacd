"""Policies that are not ours: a column of the log, one action for all, or the user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, cast, runtime_checkable

import numpy as np
import pandas as pd
import polars as pl

from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset
from varscape.data.terms import place_of
from varscape.ope.one_step_log import Choices
from varscape.tables.cells import Spelling, number_of
from varscape.tables.census import Column
from varscape.tables.conversion import plain_text
from varscape.tables.labels import Label, Positions
from varscape.tables.names import split_names
from varscape.tables.table import Table

Rule = str | Callable[[pd.DataFrame], object]
PREFIXES = "column:", "action:"
OUTCOMES = "action", "reward", "propensity"  # which a function is not shown
TOLERANCE = 1e-3  # of a row of probabilities' sum


@runtime_checkable
class Predictor(Protocol):
    """A live bandit."""

    def beliefs(self) -> pd.DataFrame: ...

    def predict(self, table: pd.DataFrame, *, all_actions: bool = False) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Learning:
    """A live bandit's best-looking actions. It has learned from its own log."""

    bandit: Predictor

    def __call__(self, cases: pd.DataFrame) -> pd.DataFrame:
        return self.bandit.predict(cases)

    def values(self, data: Dataset) -> Floats:
        """Rows × the log's actions, by its own model."""
        found = self.bandit.predict(_shown(data), all_actions=True)
        return found.reindex(columns=[f"value_{x}" for x in data.action_space.labels]).to_numpy(
            float
        )


def name_of(rule: Rule) -> str:
    if isinstance(rule, Learning):
        return "the bandit"
    return (
        rule
        if isinstance(rule, str)
        else getattr(rule, "__name__", "").replace("<lambda>", "") or "the function"
    )


def choices_of(rule: Rule, data: Dataset) -> Choices:
    labels = data.action_space.labels
    if not isinstance(rule, str):
        order = np.argsort(data.source_rows)  # a function sees the rows as they were written
        return _returned(_asked(rule, data.subset(order)), labels, len(data))[np.argsort(order)]
    kind, _, name = rule.partition(":")
    if kind == "action":
        return np.full(len(data), place_of(name, labels, rule))
    cells = _table_of(data, rule).read({"x": Column(name, "text")})["x"].gather(data.source_rows)
    return _placed(cells.to_list(), labels, rule)


def amounts_of(rule: Rule, data: Dataset) -> Floats:
    """Rows × dimensions of continuous actions."""
    order, shape = np.argsort(data.source_rows), data.actions.shape
    found: object
    if not isinstance(rule, str):
        found = _asked(rule, data.subset(order))
    elif rule.startswith("action:"):
        found = len(data) * [
            [number_of(x, Spelling()) for x in split_names(rule.partition(":")[2])]
        ]
    else:
        columns = {x: Column(x, "number") for x in split_names(rule.partition(":")[2])}
        cells = _table_of(data, rule).read(columns)
        found = np.column_stack([cells[x].gather(data.source_rows[order]) for x in columns])
    amounts = np.asarray(pd.to_numeric(np.asarray(found, object).ravel(), errors="coerce"), float)
    if amounts.size != data.actions.size or not np.isfinite(amounts).all():
        each = "a number" if shape[1] == 1 else f"{shape[1]} numbers"
        raise InputError(f"{name_of(rule)} must give {each} for each of the {shape[0]:,} rows.")
    return amounts.reshape(shape)[np.argsort(order)]


def _table_of(data: Dataset, rule: str) -> Table:
    if not data.table:
        raise InputError(f"{rule} needs a table, and {data.title} is not one.")
    return data.table


def _asked(function: Callable[[pd.DataFrame], object], data: Dataset) -> object:
    """What it returns, in the order of the rows that it was shown."""
    index = (shown := _shown(data)).index
    found = function(shown)
    if isinstance(found, pl.DataFrame):
        return pd.DataFrame(found.to_dict(as_series=False))
    if not isinstance(found, pd.Series | pd.DataFrame) or found.index.equals(index):
        return found
    own = found.index
    while own.nlevels > index.nlevels:  # groupby has put its keys in front
        own = cast(pd.MultiIndex, own).droplevel(0)
    is_fresh = own.equals(pd.RangeIndex(len(index))) and found.index.nlevels == 1
    if is_fresh != (own.is_unique and own.nlevels == index.nlevels and index.isin(own).all()):
        return found if is_fresh else found.set_axis(own).reindex(index)
    raise InputError(
        "The function's result cannot be matched with the rows by its index. Keep the index that "
        "the function is given, or return an array in the order of the rows."
    )


def _placed(cells: Sequence[object], labels: Sequence[Label], what: str) -> Choices:
    codes, distinct = pd.factorize(pd.Series(list(cells), dtype=object).replace("", None))
    if (codes < 0).any():
        raise InputError(f"{what} names no action for {(codes < 0).sum():,} of the log's rows.")
    places = np.array(list(map(Positions(labels), distinct)))
    if (places < 0).all():
        found, known = (listing([repr(x) for x in side]) for side in (distinct, labels))
        raise InputError(f"{what} gives {found}, but the log's actions are {known}.")
    return np.asarray(places[codes])


def _returned(found: object, labels: Sequence[Label], count: int) -> Choices:
    if np.shape(np.asarray(found, object))[:1] != (count,):
        raise InputError(f"The function must return an action for each of the {count:,} rows.")
    if isinstance(found, pd.DataFrame) and "action" in found and "action" not in labels:
        found = found["action"]  # as `predict` gives them
    if not isinstance(found, pd.DataFrame):
        if (cells := np.asarray(found, object)).size != count:
            raise InputError("The function must return probabilities as a DataFrame, by action.")
        return _placed(cells.ravel().tolist(), labels, "The function")
    given = found.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not ((given >= 0).all() and (abs(given.sum(axis=1) - 1) < TOLERANCE).all()):
        raise InputError(
            "The function's DataFrame needs a column `action`, or probabilities that "
            "add up to 1 in each row."
        )
    chances = np.zeros((count, len(labels) + 1))  # the last is of actions that the log lacks
    np.add.at(chances.T, _placed(list(found.columns), labels, "The function"), given.T)
    return chances[:, :-1]


def _shown(data: Dataset) -> pd.DataFrame:
    """The table without what came of each row, or else the observations."""
    if not (table := data.table):
        return pd.DataFrame(data.observations, columns=[x.name for x in data.features])
    roles = (data.about["columns"].get(key) or [] for key in OUTCOMES)
    hidden = {
        table.position(x) for names in roles for x in ([names] if isinstance(names, str) else names)
    }
    kept = [i for i, name in enumerate(table.columns) if name and i not in hidden]
    if isinstance(table.source, pd.DataFrame):
        return table.source.iloc[data.source_rows, kept]
    return pd.DataFrame(
        {table.columns[i]: _typed(data, table.columns[i]) for i in kept}, data.source_rows
    )


def _typed(data: Dataset, name: str) -> object:
    """Whole numbers, flags, numbers and times where the reader is sure of them, or else text."""
    assert data.table
    text = data.table.read({"x": Column(name, "text")})["x"].gather(data.source_rows)
    text = plain_text(text).fill_null("").str.to_lowercase()
    if text.str.contains(r"^(0|-?[1-9]\d{0,17})$").all():
        return text.cast(pl.Int64).to_numpy()
    if text.is_in(["true", "false"]).all():
        return (text == "true").to_numpy()
    try:
        cells = data.table.read({"x": Column(name, "observation", may_be_empty=True)})["x"]
        kind = data.table.verdicts["x"].spelling.kind
    except InputError:
        cells, kind = data.table.read({"x": Column(name, "text")})["x"], "label"
    values = cells.gather(data.source_rows).to_numpy()
    return pd.to_datetime(values, unit="s") if kind == "time" else values
