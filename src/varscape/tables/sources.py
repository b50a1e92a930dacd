"""From what a user names or passes, to the parts of one table."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol, TypeAlias, runtime_checkable

import polars as pl

from varscape.core.errors import InputError
from varscape.tables.delimited import DelimitedFile
from varscape.tables.options import Reading
from varscape.tables.parts import Part
from varscape.tables.typed import JsonFile, PandasFrame, PolarsFrame, Sheet

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class ArrowTable(Protocol):
    """A table of Polars, PyArrow, DuckDB or any library that speaks Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pl.LazyFrame | ArrowTable"
STANDARD_INPUT = "-"
ARRAYS = (".npz", ".npy", ".hdf5", ".h5")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET, _ARROW = (".parquet", ".pq"), (".arrow", ".feather", ".ipc")
_JSON, _TEXT = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv", ".txt", ".tab")
_COMPRESSED = re.compile(r"\.(gz|zst|bz2|xz)$")


def is_frame(source: object) -> bool:
    return _is_pandas(source) or isinstance(source, pl.LazyFrame | ArrowTable)


def title_of(source: TableSource) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fspath(source) == STANDARD_INPUT else os.fspath(source)
    return "the DataFrame"


def parts_of(source: TableSource, expected: Sequence[str], reading: Reading) -> list[Part]:
    title = title_of(source)
    if isinstance(source, str | os.PathLike):
        if os.fspath(source) == STANDARD_INPUT:
            return [_piped(sys.stdin.buffer, title, expected, reading)]
        return [
            _file(path, str(path), expected, reading) for path in _files(Path(source).expanduser())
        ]
    if _is_pandas(source):
        return [PandasFrame(source, title)]  # type: ignore[arg-type]
    if not is_frame(source):
        raise InputError(f"A table is a file's path or a DataFrame, not {type(source).__name__}.")
    return [
        PolarsFrame(source if isinstance(source, pl.LazyFrame) else pl.DataFrame(source), title)
    ]


def _is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def _files(path: Path) -> list[Path]:
    """In the order that a person would give them: day2 before day10."""
    if path.is_dir():
        tables = (*WORKBOOKS, *_PARQUET, *_ARROW, *_JSON, *_TEXT)
        files = [
            file
            for file in path.rglob("*")
            if _suffix(file) in tables
            and file.is_file()
            and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
        ]
        if not files:
            raise InputError(f"{path} is a folder with no tables, and is no Minari dataset.")
    elif path.exists():
        return [path]
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (files := [file for file in matches if file.is_file()]):
            raise InputError(f"{path} does not exist.")
    return sorted(files, key=lambda x: re.sub(r"\d+", lambda m: m[0].zfill(20), str(x)))


def _suffix(path: Path) -> str:
    return Path(_COMPRESSED.sub("", path.name.lower())).suffix


def _file(path: Path, title: str, expected: Sequence[str], reading: Reading) -> Part:
    if not path.is_file():  # a named pipe
        with path.open("rb") as pipe:
            return _piped(pipe, title, expected, reading)
    suffix = _suffix(path)
    if suffix in WORKBOOKS:
        return Sheet(path, title, expected, reading.sheet)
    if reading.sheet is not None:
        raise InputError(f"--sheet is for workbooks, and {title} is not one.")
    if suffix in ARRAYS:
        raise InputError(f"{title} holds arrays, and this needs a table, such as a CSV file.")
    if suffix == ".zip":
        raise InputError(f"{title} is an archive. Unpack it, and name the table or its folder.")
    if suffix in _PARQUET or suffix in _ARROW:
        scan = pl.scan_parquet if suffix in _PARQUET else pl.scan_ipc
        return PolarsFrame(scan(path.resolve(), glob=False, hive_partitioning=False), title)
    if suffix in _JSON:
        return JsonFile(path, title, reading.encoding)
    return DelimitedFile(path, title, expected, reading.encoding)


def _piped(pipe: BinaryIO, title: str, expected: Sequence[str], reading: Reading) -> Part:
    """A table may be read twice, so a pipe is kept in a temporary file while its part lives."""
    folder = tempfile.TemporaryDirectory()
    start = pipe.read(1)
    path = Path(folder.name, "piped.jsonl" if start == b"{" else "piped.csv")
    with path.open("wb") as file:
        file.write(start)
        shutil.copyfileobj(pipe, file)
    part = _file(path, title, expected, reading)
    weakref.finalize(part, folder.cleanup)
    return part
