"""Users' tables and logs, put in the terms that a policy was fitted in."""

import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from varscape.core.arrays import Array, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset, numbered
from varscape.data.structured import cell_names, named_cells, parts_of
from varscape.data.terms import Allowed
from varscape.policy.encoding import Encoding
from varscape.policy.protocol import Policy
from varscape.tables.census import Column
from varscape.tables.conversion import as_rows
from varscape.tables.labels import Positions
from varscape.tables.names import comparable
from varscape.tables.options import Reading
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.sources import TableSource, is_frame
from varscape.tables.table import Table


class Observations(NamedTuple):
    rows: Floats
    is_valid: Array
    kept: pd.DataFrame  # the columns to copy, under the source's index
    allowed: Allowed | None


def read_observations(
    source: object,
    encoding: Encoding,
    keep: Sequence[str],
    reading: Reading,
    allowed: str,
    is_optional: bool,
) -> Observations:
    """Columns are matched by name. An array's are taken in the order of the fit."""
    names = [feature.name for feature in encoding.features]
    source = _as_table(source, names)
    table = Table(source, [*names, *keep], reading)
    keep = table.matching(keep)
    # Labels are taken as they are, because the number 1.5 may be '1.50', but the text '1.5' not.
    columns = {
        f"o{i}": Column(feature.name, "text") if feature.categories else feature.column
        for i, feature in enumerate(encoding.features)
    }
    is_pandas = isinstance(source, pd.DataFrame)
    copied = {} if is_pandas else {f"k{i}": Column(name, "text") for i, name in enumerate(keep)}
    # In a table of observations alone, an empty row is a case of which nothing is known.
    is_bare = len(set(filter(None, table.columns))) == len(names)
    wanted = columns | copied or {"any": Column(table.columns[0], "text")}
    allowed = "" if is_optional and not table.has(allowed) else allowed
    wanted |= {"allowed": Column(allowed, "text")} if allowed else {}
    frame = table.read(wanted, keep_blank=is_bare)
    sets = Allowed.of(frame["allowed"], encoding.actions.labels) if allowed else None
    is_valid = frame[VALID].to_numpy()
    if sets and not (has_any := sets.sets.any(axis=1)[sets.codes]).all():
        if not reading.drop_invalid:
            place = table.place(frame[ROW][int(has_any.argmin())])
            raise InputError(
                f"{place} allows no action that the policy knows. Mend it, or give --drop-invalid."
            )
        is_valid = is_valid & has_any
    cells, positions = [frame[alias] for alias in columns], encoding.positions
    coded = [_coded(x, positions[i]) if i in positions else x for i, x in enumerate(cells)]
    rows = as_rows(coded, len(frame))
    if isinstance(source, pd.DataFrame):
        kept = source.iloc[:, [table.position(name) for name in keep]]
    else:
        copies = map(_copy, frame.select(*copied))
        kept = pd.DataFrame(dict(zip(keep, copies, strict=True)), range(len(frame)))
    return Observations(rows, is_valid, kept, sets)


def _as_table(source: object, names: list[str]) -> TableSource:
    if isinstance(source, pd.Series | pl.Series) and [source.name] == names:
        return source.to_frame()
    if isinstance(source, pd.Series) and not isinstance(source.index, pd.RangeIndex):
        return source.to_frame().T  # one row of a DataFrame
    is_table = is_frame(source) and not isinstance(source, pd.Series | pl.Series)
    is_numbered = isinstance(source, pd.DataFrame) and isinstance(source.columns, pd.RangeIndex)
    if isinstance(source, str | os.PathLike) or (is_table and not is_numbered):
        return source  # type: ignore[return-value]
    try:
        frame = _framed(source, names)
    except (TypeError, ValueError) as error:
        raise InputError(f"The observations do not make a table: {error}") from None
    if isinstance(frame.columns, pd.RangeIndex) and not set(names) <= set(map(str, frame)):
        if frame.shape[1] != len(names):
            raise InputError(f"Each row needs {', '.join(names)}, not {frame.shape[1]} values.")
        frame = frame.set_axis(names, axis=1)
    return frame


def _framed(source: object, names: list[str]) -> pd.DataFrame:
    """From columns or rows of any Python kind."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, Mapping):
        if all(isinstance(x, Sized) and not isinstance(x, str) for x in source.values()):
            parts = {
                place: np.asarray(part, object if isinstance(part, list) else None)
                for place, part in parts_of(source)
            }
            flat = {place: part.reshape(len(part), -1) for place, part in parts.items()}
            found = cell_names((place, part.shape[1]) for place, part in flat.items())
            columns = (x for part in flat.values() for x in part.T)
            return pd.DataFrame(dict(zip(found, columns, strict=True)))
        source = [source]
    if isinstance(source, list | tuple) and source:
        if isinstance(source[0], Mapping):
            return pd.DataFrame([x if names and names[0] in x else named_cells(x) for x in source])
        if hasattr(source[0], "_fields"):
            return pd.DataFrame(source)
    rows = source if isinstance(source, np.ndarray) else np.array(source, object)
    return pd.DataFrame(rows if rows.dtype.names else np.atleast_2d(rows))


def _coded(cells: pl.Series, position: Positions) -> pl.Series:
    cells = cells.cast(pl.String).cast(pl.Float64) if cells.dtype == pl.Float32 else cells
    if cells.dtype.is_nested():
        return pl.Series(list(map(position, cells.to_list())))
    distinct = cells.unique().drop_nulls()
    places = pl.Series(list(map(position, distinct)), dtype=pl.Int64)
    return cells.replace_strict(distinct, places, default=position(None))


def _copy(cells: pl.Series) -> pd.Series:
    is_plain = cells.dtype.is_numeric() and not cells.has_nulls() and not cells.dtype.is_decimal()
    return pd.Series(cells.to_numpy()) if is_plain else pd.Series(cells.to_list(), dtype=object)


def with_own_actions(data: Dataset, encoding: Encoding) -> Dataset:
    """Each action that the policy knows, spelled as the policy does."""
    known = encoding.actions.labels
    places = map(Positions(known), data.action_space.labels)
    placed = zip(places, data.action_space.labels, strict=True)
    labels = [known[i] if i >= 0 else x for i, x in placed]
    return replace(data, action_space=data.action_space._replace(labels=tuple(labels)))


def translated(observations: Floats, data: Dataset, encoding: Encoding) -> Floats:
    """Rows of `data`, whose columns and categories may be in another order, or more."""
    theirs, ours = ([comparable(f.name) for f in side.features] for side in (data, encoding))
    if len(theirs) != len(ours) and not set(ours) <= set(theirs):
        found = f"{data.title} is read with {len(theirs)} observation columns"
        advice = " To compare policies with other observations, give --obs all of them."
        raise InputError(f"{found}, but the policy has {len(ours)}.{advice * bool(data.table)}")
    if tuple(ours) == numbered("obs", len(ours)) and "observations_by_key" in data.about:
        ours = list(map(comparable, data.about["observations_by_key"]))  # as format 2 read a Dict
    places = {name: i for i, name in enumerate(theirs)}
    order = [places[name] for name in ours] if set(ours) <= set(theirs) else range(len(ours))
    rows = observations[:, list(order)].astype(float)
    for i, (own, at) in enumerate(zip(encoding.features, order, strict=True)):
        given = data.features[at].categories
        if given == own.categories:
            continue
        raw = rows[:, i]
        cells, which = (given, raw.astype(int)) if given else np.unique(raw, return_inverse=True)
        values = [encoding.coded_cell(cell, i) for cell in cells]
        if None in values:
            found = f"{data.title} has labels in {own.name}"
            raise InputError(f"{found}, where the policy needs numbers.")
        rows[:, i] = np.array(values)[which]
    return rows


def logged_choices(policy: Policy, data: Dataset, rows: Ints | None = None) -> Ints:
    """Its allowed action for each row, in the log's terms. A label that the log lacks is −1."""
    places = np.array(
        list(map(Positions(data.action_space.labels), policy.encoding.actions.labels))
    )

    def act(at: Ints) -> Ints:
        allowed = data.allowed.at(at)[:, places] & (places >= 0) if data.allowed else None
        seen = translated(data.observations[at], data, policy.encoding)
        return np.asarray(places[policy.inner_actions(seen, allowed)[:, 0].astype(int)])

    width = max(policy.encoding.n_inputs, policy.encoding.n_actions)
    return in_chunks(act, np.arange(len(data)) if rows is None else rows, width=width)
