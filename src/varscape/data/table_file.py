"""Opening a table: CSV, TSV, Parquet, JSON Lines or a DataFrame."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from varscape.core.errors import InputError, suggest
from varscape.data.header import Header, comparable, find_header

TableSource = str | Path | pd.DataFrame
_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


class TableFile:
    """`db`'s views have the columns c0, c1, ... A text file has `scan` in place of `strict`.

    `lenient` allows rows of any length, and holds a cell past the header's in `surplus`. It keeps
    a text file in memory. `lenient_in_parts` streams one, but fails at odd quotes and line breaks.
    """

    def __init__(self, source: TableSource, expected: Sequence[str]) -> None:
        self.title = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
        self.frame: pd.DataFrame | None = None
        self.separator = self._csv_arguments = ""
        self._header: Header | None = None
        with self.explaining_errors():
            self.columns = self._open(source, expected)

    @cached_property
    def db(self) -> duckdb.DuckDBPyConnection:
        """Opened on first use: that takes longer than predicting for thousands of rows."""
        db = duckdb.connect(config={**_NO_DOWNLOADS, "temp_directory": ""})
        db.execute("SET enable_progress_bar = false")
        if self.frame is not None:
            _show_typed(db, db.from_df(self.frame.astype(_as_text(self.frame))))
        return db

    def has(self, name: str) -> bool:
        return any(comparable(column) == comparable(name) for column in self.columns)

    def position(self, name: str, flag: str = "") -> int:
        found = [i for i, column in enumerate(self.columns) if column == name] or [
            i for i, column in enumerate(self.columns) if comparable(column) == comparable(name)
        ]
        if not found:
            named = filter(None, self.columns)
            mend = f" Name it with {flag}." if flag else ""
            raise InputError(f"{self.title} has no column '{name}'.{mend} {suggest(name, named)}")
        if len(found) > 1:
            raise InputError(f"{self.title} has {len(found)} columns named '{name}'. Rename one.")
        return found[0]

    def cell(self, name: str) -> str:
        """What SQL calls a column. The user's names never enter a query."""
        return f"c{self.position(name)}"

    @property
    def cells(self) -> list[str]:
        return _ids(self.columns)

    def first_cells(self, name: str) -> list[str]:
        """Those just below a text file's header."""
        at = self.position(name)
        return [row[at] for row in self._header.sample if len(row) > at] if self._header else []

    def refuse_stray_quotes(self) -> None:
        """`lenient` takes the rows after a quote that is left open for one cell."""
        everything = f"concat({', '.join(self.cells)}, surplus)"
        spanning = f"SELECT 1 FROM lenient WHERE regexp_matches({everything}, '[\\r\\n]') LIMIT 1"
        if self._header and self.first(spanning) and (line := self._header.first_stray_quote()):
            raise InputError(
                f"{self.title}, line {line} has a quote that is not closed at its cell's end. "
                'Remove it, or write each quote within a quoted cell as "".'
            )

    def scan(self, types: Mapping[str, str], decimal_mark: str) -> str:
        """A strict scan of a text file that parses some cells as `types`."""
        columns = dict.fromkeys(self.cells, "VARCHAR") | dict(types)
        return f"read_csv({self._csv_arguments}{columns}, decimal_separator = '{decimal_mark}')"

    def first(self, sql: str, *parameters: str) -> tuple[Any, ...]:
        return next(iter(self.db.execute(sql, parameters).fetchall()), ())

    def over_rows(self, selection: str, sql: str) -> pd.DataFrame:
        """Runs `sql`, which sees `selection` as `rows`."""
        self.db.execute(f"CREATE OR REPLACE VIEW rows AS {selection}")
        return self.db.execute(sql).df()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            if re.search("unicode|utf-8", str(error), re.IGNORECASE):
                raise InputError(
                    f"{self.title} is not UTF-8 text. Save it as 'CSV UTF-8'."
                ) from None
            reason = " ".join(str(error).split("\n\n")[0].splitlines()[:3])
            raise InputError(f"{self.title} cannot be read. {reason:.400}") from None

    def _open(self, source: TableSource, expected: Sequence[str]) -> list[str]:
        if isinstance(source, pd.DataFrame):
            names = [str(name) for name in source.columns]
            self.frame = source.set_axis(_ids(names), axis=1)
            return names
        if not isinstance(source, str | Path):
            raise InputError(
                f"A table is a file's path or a DataFrame, not {type(source).__name__}."
            )
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        pattern = glob.escape(str(path.resolve()))
        if suffix in (".xls", ".xlsx", ".ods", ".zip"):
            raise InputError(f"{path} is not a text table. Save it as 'CSV UTF-8'.")
        if suffix in (".npz", ".hdf5", ".h5"):
            raise InputError(f"{path} holds arrays, and this needs a table, such as a CSV file.")
        if suffix in (".parquet", ".pq"):
            relation = self.db.read_parquet(pattern, hive_partitioning=False)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            relation = self.db.read_json(pattern, sample_size=-1, hive_partitioning=False)
        else:
            return self._delimited(path, pattern, expected)
        _show_typed(self.db, relation)
        return relation.columns

    def _delimited(self, path: Path, pattern: str, expected: Sequence[str]) -> list[str]:
        self._header = header = find_header(path, expected)
        self.separator = header.separator
        self.db.execute("SET VARIABLE path = ?", [pattern])
        compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        # The buffer's size stays DuckDB's own: with others, its parallel scan can lose rows.
        self._csv_arguments = f"""getvariable('path'), auto_detect = false, header = false,
            hive_partitioning = false, quote = '"', escape = '"', delim = '{header.separator}',
            skip = {header.lines}, compression = '{compression}', columns = """
        texts = dict.fromkeys([*_ids(header.names), "surplus"], "VARCHAR")
        for view, in_parts in [("lenient", False), ("lenient_in_parts", True)]:
            self.db.execute(
                f"""CREATE VIEW {view} AS FROM read_csv({self._csv_arguments}{texts},
                null_padding = true, strict_mode = {in_parts}, parallel = {in_parts})"""
            )
        return header.names


def _show_typed(db: duckdb.DuckDBPyConnection, relation: duckdb.DuckDBPyRelation) -> None:
    relation.create_view("source")
    db.execute(f"CREATE VIEW strict({', '.join(_ids(relation.columns))}) AS FROM source")
    db.execute("CREATE VIEW lenient AS SELECT *, NULL AS surplus FROM strict")


def _as_text(frame: pd.DataFrame) -> dict[Any, str]:
    """The columns that DuckDB has no type for, such as those from `pd.cut`."""
    held = {
        name: getattr(dtype, "categories", frame[name]).dtype
        for name, dtype in frame.dtypes.items()
    }
    foreign = pd.IntervalDtype | pd.PeriodDtype
    return {name: "string" for name, dtype in held.items() if isinstance(dtype, foreign)}


def _ids(names: Sequence[str]) -> list[str]:
    return [f"c{i}" for i in range(len(names))]
