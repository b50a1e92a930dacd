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
from typing import TYPE_CHECKING, BinaryIO, Protocol, runtime_checkable
from urllib.parse import unquote

import polars as pl

from varscape.core.errors import InputError
from varscape.core.folders import MANIFEST
from varscape.tables.delimited import DelimitedFile
from varscape.tables.options import Reading
from varscape.tables.parts import Part, Widened
from varscape.tables.typed import JsonFile, PandasFrame, PolarsFrame, Sheet

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class ArrowTable(Protocol):
    """A table of Polars, PyArrow, DuckDB or any library that speaks Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


type TableSource = str | os.PathLike[str] | pd.DataFrame | pl.LazyFrame | ArrowTable
STANDARD_INPUT = "-"
TITLE = "varscape_title"  # among a DataFrame's attrs, if it stands for a file
ARRAYS = (".npz", ".npy", ".hdf5", ".h5")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET, _ARROW = (".parquet", ".pq"), (".arrow", ".feather", ".ipc")
_JSON = (".jsonl", ".ndjson", ".json")
_DOCUMENTS = (".md", ".rst", ".pdf", ".html", ".docx", ".png", ".jpg", ".py", ".ipynb", ".sql")
_ENDINGS = re.compile(r"(\.\d+)?(\.(gz|zst|bz2|xz))?$")  # of a rotated or compressed file
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_frame(source: object) -> bool:
    return _is_pandas(source) or isinstance(source, pl.LazyFrame | ArrowTable)


def title_of(source: TableSource) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fspath(source) == STANDARD_INPUT else os.fspath(source)
    return str(getattr(source, "attrs", {}).get(TITLE, "the DataFrame"))


def parts_of(source: TableSource, expected: Sequence[str], reading: Reading) -> list[Part]:
    title = title_of(source)
    if isinstance(source, str | os.PathLike):
        if os.fspath(source) == STANDARD_INPUT:
            return [_piped(sys.stdin.buffer, title, expected, reading)]
        return _joined(Path(source).expanduser(), expected, reading)
    if _is_pandas(source):
        return [PandasFrame(source, title)]  # type: ignore[arg-type]
    if not is_frame(source):
        raise InputError(f"A table is a file's path or a DataFrame, not {type(source).__name__}.")
    frame = source if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    return [PolarsFrame(frame, title)]


def _is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def _joined(path: Path, expected: Sequence[str], reading: Reading) -> list[Part]:
    """A folder such as `site=north` adds a column. JSON files may each leave some keys out."""
    files = {file: _file(file, str(file), expected, reading) for file in _files(path)}
    keys = {key: None for x in files.values() if isinstance(x, JsonFile) for key in x.names}
    parts: list[Part] = []
    for file, part in files.items():
        folders = (name.partition("=") for name in file.parent.parts if file != path)
        more = {key: None if x == _NO_VALUE else unquote(x) for key, is_set, x in folders if is_set}
        more = (keys if isinstance(part, JsonFile) else {}) | more
        more = {key: value for key, value in more.items() if key not in part.names}
        parts.append(Widened(part, more) if more else part)
    return parts


def _may_be_a_table(file: Path, folder: Path) -> bool:
    """All but documents, hidden files and our own results, so that no rows are passed over."""
    inner = file.relative_to(folder)
    is_hidden = any(name.startswith((".", "_", "~$", "README", "LICENSE")) for name in inner.parts)
    is_ours = any((folder / parent / MANIFEST).exists() for parent in inner.parents[:-1])
    if (manifest := folder / MANIFEST).exists():
        is_ours |= inner.as_posix() in manifest.read_text("utf-8").splitlines()
    return file.is_file() and not (is_hidden or is_ours or _suffix(file) in _DOCUMENTS)


def _files(path: Path) -> list[Path]:
    """In the order that a person would give them: day2 before day10."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if _may_be_a_table(file, path)]
        if not files:
            raise InputError(f"{path} is a folder with no tables, and is no Minari dataset.")
    elif path.exists():
        return [path]
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (files := [file for file in matches if file.is_file()]):
            raise InputError(f"{path} does not exist.")
    files = [file for file in files if file.stat().st_size] or files  # Spark leaves empty parts
    return sorted(files, key=lambda x: re.sub(r"\d+", lambda m: m[0].zfill(20), str(x)))


def _suffix(path: Path) -> str:
    return Path(_ENDINGS.sub("", path.name.lower())).suffix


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
    if suffix == ".sqlite":
        raise InputError(f"{title} is a database. Give a table, such as a live bandit's log().")
    if suffix == ".zip":
        raise InputError(f"{title} is an archive. Unpack it, and name the table or its folder.")
    if suffix in _PARQUET or suffix in _ARROW:
        scan = pl.scan_parquet if suffix in _PARQUET else pl.scan_ipc
        return PolarsFrame(scan(path.resolve(), glob=False, hive_partitioning=False), title)
    if suffix in _JSON:
        return JsonFile(path, title, reading.other_encoding)
    return DelimitedFile(path, title, expected, reading.other_encoding)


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
