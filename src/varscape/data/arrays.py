"""Datasets held as named arrays, in D4RL's layout: HDF5, `.npz`, or a mapping."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset, Feature, numbered
from varscape.data.transitions import ActionType, Rows, as_dataset, numeric_actions

SPELLINGS = {
    "observations": ("observations", "obs", "states"),
    "actions": ("actions",),
    "rewards": ("rewards",),
    "terminals": ("terminals", "terminations", "terminated"),
    "timeouts": ("timeouts", "truncations", "truncated"),
    "next_observations": ("next_observations", "next_obs", "next_states"),
    "propensities": ("propensities",),
}
REQUIRED = ("observations", "actions", "rewards")


def read_hdf5(path: Path, action_type: ActionType | None) -> Dataset:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return from_arrays(str(path), file, action_type)
    except OSError as error:
        raise InputError(f"{path} cannot be read as HDF5: {error}") from None


def read_npz(path: Path, action_type: ActionType | None) -> Dataset:
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is damaged, or holds an object array, which is never unpickled. "
            "Save plain numeric arrays with numpy.savez."
        ) from None
    return from_arrays(str(path), arrays, action_type)


def from_arrays(title: str, source: Mapping[str, Any], action_type: ActionType | None) -> Dataset:
    arrays = _checked(title, source)
    seen, following = arrays["observations"], arrays.get("next_observations")
    flags = {name: arrays[name][:, 0] != 0 for name in ("terminals", "timeouts") if name in arrays}
    terminated = flags.get("terminals", np.full(len(seen), not flags and following is None))
    last = flags.get("timeouts", np.zeros(len(seen), bool)).copy()
    notes: list[str] = []
    if following is not None:
        last[:-1] |= (following[:-1] != seen[1:]).any(axis=1)
    elif "timeouts" not in flags and not terminated.all():
        notes.append("There are no timeouts or next_observations, so only terminals end episodes.")
    space, actions = numeric_actions(arrays["actions"], action_type, notes)
    features = tuple(map(Feature, numbered("obs", seen.shape[1])))
    rows = Rows(title, features, space, seen, actions, arrays["rewards"][:, 0], terminated, last)
    rows.next_observations, rows.notes = following, notes
    if "propensities" in arrays:
        rows.propensities = arrays["propensities"][:, 0].astype(float)
    return as_dataset(rows)


def _checked(title: str, source: Mapping[str, Any]) -> dict[str, Array]:
    """Each as rows of floats."""
    arrays = {}
    for name, spellings in SPELLINGS.items():
        if key := next((key for key in spellings if key in source), None):
            values = np.asarray(source[key])
            if values.dtype.kind not in "biuf" or not values.ndim or not values.size:
                raise InputError(
                    f"{title}: {key} must be an array of numbers, with one row a step."
                )
            arrays[name] = values.reshape(len(values), -1).astype(
                np.result_type(values, np.float32), copy=False
            )
        elif name in REQUIRED:
            raise InputError(f"{title} has no '{name}'. It holds: {', '.join(map(str, source))}.")
    if "dones" in source and "terminals" not in arrays:
        raise InputError(
            f"{title}: 'dones' does not say whether an episode ended or was cut short. "
            "Give 'terminals', and 'timeouts' for time limits."
        )
    steps, width = arrays["observations"].shape
    for name, values in arrays.items():
        columns = width if "observations" in name else values.shape[1] if name == "actions" else 1
        if values.shape != (steps, columns):
            raise InputError(
                f"{title}: {name} is {values.shape}, but {(steps, columns)} is needed."
            )
        fits = (values > 0) & (values <= 1) if name == "propensities" else np.isfinite(values)
        for row, column in np.argwhere(~fits)[:1]:
            needs = "a probability above 0" if name == "propensities" else "a finite number"
            raise InputError(
                f"{title}: {name}, row {row}, column {column} holds {values[row, column]}, "
                f"but needs {needs}."
            )
    return arrays
