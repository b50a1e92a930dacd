"""Any source of transitions, through its format's one reader."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeGuard, Unpack

from varscape.core.errors import InputError
from varscape.core.flags import LogFlags
from varscape.core.settings import validate
from varscape.data import arrays
from varscape.data.dataset import Dataset
from varscape.data.live_columns import is_live
from varscape.data.log_columns import LogColumns, still_there, usual_observations
from varscape.data.log_table import Known, read_log
from varscape.data.units import with_repeated_cases
from varscape.tables.sources import ARRAYS, TableSource
from varscape.tables.table import Table

type LogSource = TableSource | Dataset | Mapping[str, object]
MINARI_ID = re.compile(r"[\w/-]+-v\d+")
MINARI_FILES = ("metadata.json", "main_data.hdf5")
FOR_ARRAYS_TOO = {"action_type", "episodes_end"}


def load_dataset(source: LogSource, **columns: Unpack[LogFlags]) -> Dataset:
    """Reads a log.

    Args:
        source: A table, a Minari folder or id, a D4RL HDF5 or `.npz` file, a DataFrame, or named
            arrays.
        **columns: Which of a table's columns is which, and how it is read, as the flags of
            `varscape fit` say.
    """
    names = validate(LogColumns, columns, "columns")
    if _is_table(source):
        return read_log(Table(source, names.expected, names.reading), names, Known())
    return _read_arrays(source, names)


def _read_arrays(source: object, names: LogColumns) -> Dataset:
    if unusable := set(names.model_dump(exclude_defaults=True)) - FOR_ARRAYS_TOO:
        raise InputError(f"--{min(unusable).replace('_', '-')} is for tables, and this is not one.")
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Mapping):
        return with_repeated_cases(arrays.from_arrays("the arrays", source, names))
    assert isinstance(source, str | os.PathLike)
    path = located(source)
    if path.is_dir() or path.name == "main_data.hdf5":
        from varscape.data.minari_files import read_minari

        return read_minari(path if path.is_dir() else path.parent)
    read = arrays.read_npz if path.suffix.lower() == ".npz" else arrays.read_hdf5
    return with_repeated_cases(read(path, names))


def load_like(
    source: LogSource, remembered: Mapping[str, object], known: Known, given: Mapping[str, object]
) -> Dataset:
    """With the columns and spellings that an earlier log had, unless `given` says otherwise."""
    given = {key: value for key, value in given.items() if value not in (None, False)}
    if not _is_table(source):
        kept = {key: remembered[key] for key in FOR_ARRAYS_TOO if key in remembered}
        return _read_arrays(source, validate(LogColumns, kept | given, "columns"))
    names = validate(LogColumns, {**remembered, **given}, "columns")
    table = Table(source, names.expected, names.reading)
    earlier = validate(LogColumns, remembered, "columns")
    if earlier.cost and names.cost:  # the actions that it does not name keep theirs
        given["cost"] = earlier.cost | names.cost
    if "obs" in given:  # the columns that went with the earlier observations go with them
        earlier = earlier.model_copy(update={"next_obs": None, "categorical": None})
    names = validate(LogColumns, still_there(table, earlier) | given, "columns")
    return read_log(table, names, known)


def load_for_rules(source: LogSource, given: Mapping[str, object]) -> Dataset:
    """With propensities, a one-step rule can be valued without any observations."""
    given = {key: value for key, value in given.items() if value not in (None, False)}
    names = validate(LogColumns, given, "columns")
    if not _is_table(source):
        return _read_arrays(source, names)
    table = Table(source, names.expected, names.reading)
    has_chances = names.propensity or (names.propensity is None and table.has("propensity"))
    if names.obs is None and has_chances and not usual_observations(table) and not is_live(table):
        blind = read_log(table, names.model_copy(update={"obs": []}), Known())
        if blind.is_one_step:
            return blind
    return read_log(table, names, Known())


def _is_table(source: LogSource) -> TypeGuard[TableSource]:
    if not isinstance(source, str | os.PathLike):
        return not isinstance(source, Dataset | Mapping)
    path = located(source)
    if path.is_dir():
        return not any((path / at / name).exists() for at in ("", "data") for name in MINARI_FILES)
    return path.suffix.lower() not in ARRAYS


def located(source: str | os.PathLike[str]) -> Path:
    """The path, or else the local copy of the Minari dataset with that id."""
    path = Path(source).expanduser()
    if not path.exists() and MINARI_ID.fullmatch(str(source)):
        from varscape.data.minari_files import local_minari_folder

        if (folder := local_minari_folder(str(source))).is_dir():
            return folder
        command = f"minari download {source}"
        raise InputError(f"{source} does not exist. If it is a Minari id, run `{command}` first.")
    if not path.exists() and path.suffix.lower() in ARRAYS:
        raise InputError(f"{source} does not exist.")
    return path
