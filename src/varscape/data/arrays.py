"""Datasets held as named arrays: HDF5, `.npz`, or a mapping."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Array, Floats
from varscape.core.errors import InputError
from varscape.data.array_episodes import find_endings
from varscape.data.array_layouts import SIDES, read_steps
from varscape.data.dataset import Dataset, Feature
from varscape.data.log_columns import LogColumns
from varscape.data.transitions import Rows, as_dataset, numeric_actions

MOST_NAMED = 30


def read_hdf5(path: Path, given: LogColumns) -> Dataset:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return from_arrays(str(path), file, given)
    except (OSError, KeyError, RecursionError) as error:  # a link can be broken, or circular
        raise InputError(f"{path} cannot be read as HDF5: {error}") from None


def read_npz(path: Path, given: LogColumns) -> Dataset:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return from_arrays(str(path), arrays, given)
    except EOFError, zipfile.BadZipFile, zlib.error:
        raise InputError(f"{path} is damaged, or was not written by numpy.savez.") from None


def from_arrays(title: str, source: Mapping[str, object], given: LogColumns) -> Dataset:
    steps = read_steps(title, source)
    steps.arrays = _in_order(_checked(title, steps.arrays))
    endings, notes = find_endings(title, steps, given.episodes_end), steps.notes
    kept = slice(None) if endings.kept.all() else endings.kept
    arrays = {role: _floats(values[kept]) for role, values in steps.arrays.items()}
    space, actions = numeric_actions(arrays["actions"], given.action_type, notes)
    notes += unread_note(steps.unread)
    columns = arrays["observations"], actions, arrays["rewards"][:, 0]
    features, last = tuple(map(Feature, steps.columns)), endings.last[kept]
    rows = Rows(title, features, space, *columns, endings.terminated[kept], last, notes=notes)
    rows.next_observations, rows.episodes_end = arrays.get("next_observations"), given.episodes_end
    rows.broken = None if endings.broken is None else endings.broken[kept]
    rows.about = {"columns": given.model_dump(include={"episodes_end"}, exclude_none=True)}
    if "propensities" in arrays:
        rows.propensities = arrays["propensities"][:, 0].astype(float)
    return as_dataset(rows)


def unread_note(names: list[str]) -> list[str]:
    return [f"Arrays that were not read: {listing(names, MOST_NAMED)}."] if names else []


def _checked(title: str, given: Mapping[str, Array]) -> dict[str, Array]:
    """Each as one row a step. NaN in an observation is a missing value."""
    arrays = {
        role: values.reshape(len(values), -1) if role == "episode" else _table(values)
        for role, values in given.items()
    }
    count, width = arrays["observations"].shape
    for role, values in arrays.items():
        columns = width if role in SIDES else values.shape[1] if role == "actions" else 1
        if values.shape != (needed := (count, columns)):
            raise InputError(f"{title}: {role} is {values.shape}, but {needed} is needed.")
        if role == "propensities":
            fits, needs = (values > 0) & (values <= 1), "a probability above 0"
        else:
            fits = ~np.isinf(values) if role in SIDES else np.isfinite(values)
            needs = "a finite number"
        for row, column in np.argwhere(~fits)[:1]:
            place = f"{role}, row {row}, column {column}"
            raise InputError(f"{title}: {place} holds {values[row, column]}, but needs {needs}.")
    return arrays


def _in_order(arrays: dict[str, Array]) -> dict[str, Array]:
    """Episodes with ids may be interleaved. They are taken in the order of their first rows."""
    if "episode" not in arrays:
        return arrays
    _, first, codes = np.unique(arrays["episode"][:, 0], return_index=True, return_inverse=True)
    keys = [arrays[role][:, 0] for role in ("step", "run") if role in arrays]
    order = np.lexsort([*keys, first[codes]])
    return {role: values[order] for role, values in arrays.items()}


def _table(values: Array) -> Floats:
    """Floats keep their precision, which says how closely they can be compared."""
    rows = values.reshape(len(values), -1)
    return rows if rows.dtype.kind == "f" else _floats(rows)


def _floats(values: Array) -> Floats:
    return values.astype(np.result_type(values, np.float32), copy=False)
