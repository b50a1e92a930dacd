"""Any source of transitions, through its format's one reader."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from varscape.core.errors import InputError
from varscape.core.settings import validate
from varscape.data import arrays
from varscape.data.dataset import Dataset
from varscape.data.log_table import OPTIONAL, LogColumns, read_log
from varscape.data.table import Table

MINARI_ID = re.compile(r"[\w/-]+-v\d+")


def load_dataset(source: Any, **columns: Any) -> Dataset:
    """A table, a Minari folder or id, a D4RL HDF5 or `.npz` file, a DataFrame, or named arrays.

    For tables, `columns` says which column is which, as the flags of `varscape fit` do.
    """
    names = validate(LogColumns, columns, "columns")
    if is_table(source):
        return read_log(source, names)
    if unusable := set(names.model_dump(exclude_defaults=True)) - {"action_type"}:
        raise InputError(f"--{min(unusable).replace('_', '-')} is for tables, and this is not one.")
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Mapping):
        return arrays.from_arrays("the arrays", source, names.action_type)
    path = located(source)
    if path.is_dir() or path.name == "main_data.hdf5":
        from varscape.data.minari_files import read_minari

        return read_minari(path if path.is_dir() else path.parent)
    read = arrays.read_npz if path.suffix.lower() == ".npz" else arrays.read_hdf5
    return read(path, names.action_type)


def load_like(source: Any, remembered: Mapping[str, Any], given: Mapping[str, Any]) -> Dataset:
    """With the columns that an earlier log had, unless `given` says otherwise."""
    given = {key: value for key, value in given.items() if value}
    if not is_table(source):
        return load_dataset(source, **{"action_type": remembered["action_type"], **given})
    table = Table(
        source, [*remembered.get("action", ["action"]), remembered.get("reward", "reward")]
    )
    lacking = [key for key in ("propensity", "step") if not table.has(remembered.get(key, ""))]
    lacking += [
        key for key in OPTIONAL if remembered.get(key) == key
    ]  # found again, if it is there
    lacking += [] if all(map(table.has, remembered.get("next_obs", []))) else ["next_obs"]
    return load_dataset(source, **{k: v for k, v in remembered.items() if k not in lacking} | given)


def is_table(source: Any) -> bool:
    if isinstance(source, str | Path):
        path = located(source)
        return not path.is_dir() and path.suffix.lower() not in (".npz", ".hdf5", ".h5")
    return not isinstance(source, Dataset | Mapping)


def located(source: str | Path) -> Path:
    """The path, or else the local copy of the Minari dataset with that id."""
    path = Path(source).expanduser()
    if not path.exists() and MINARI_ID.fullmatch(str(source)):
        from varscape.data.minari_files import local_minari_folder

        if (folder := local_minari_folder(str(source))).is_dir():
            return folder
        raise InputError(
            f"{source} does not exist. If it is a Minari id, run `minari download {source}` first."
        )
    if not path.exists():
        raise InputError(f"{source} does not exist.")
    return path
