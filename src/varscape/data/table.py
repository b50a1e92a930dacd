"""The one reader of users' tables: CSV, TSV, Parquet, JSON Lines and DataFrames."""

import glob
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pandas as pd

from varscape.core.errors import InputError, suggest
from varscape.core.settings import LARGEST_NUMBER
from varscape.data import cells
from varscape.data.header import comparable, find_header

TableSource = str | Path | pd.DataFrame
CELLS_SAMPLED = 2_000
_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


class Column(NamedTuple):
    name: str
    kind: cells.Kind


class Table:
    """Queries see `rows`: the chosen columns, cleaned and checked. The file is streamed.

    A first pass assumes a file as programs write it. If any cell does not fit, a second one
    allows for how people and spreadsheets write, or names the cell.
    """

    def __init__(
        self,
        source: TableSource,
        expected: Sequence[str],
        drop_invalid: bool = False,
        exact_labels: bool | None = None,
    ) -> None:
        self.dropped = 0
        self._drop_invalid, self._exact_labels = drop_invalid, exact_labels
        self._frame: pd.DataFrame | None = None
        self._separator = self._scan = ""
        self._sample: list[list[str]] = []
        self.title = "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)
        try:
            self.columns = self._open(source, expected)
        except duckdb.Error as error:
            raise self._unreadable(error) from None

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        """Opened on first use: that takes longer than predicting for thousands of rows."""
        db = duckdb.connect(config={**_NO_DOWNLOADS, "temp_directory": ""})
        db.execute("SET enable_progress_bar = false")
        if self._frame is not None:
            _show_typed(db, db.from_df(self._frame))
        return db

    def has(self, name: str) -> bool:
        return any(comparable(column) == comparable(name) for column in self.columns)

    def position(self, name: str) -> int:
        found = [i for i, column in enumerate(self.columns) if column == name] or [
            i for i, column in enumerate(self.columns) if comparable(column) == comparable(name)
        ]
        if not found:
            named = filter(None, self.columns)
            raise InputError(f"{self.title} has no column '{name}'. {suggest(name, named)}")
        if len(found) > 1:
            raise InputError(f"{self.title} has {len(found)} columns named '{name}'. Rename one.")
        return found[0]

    def kind_of(self, name: str, flags: cells.Kind = "number") -> cells.Kind:
        """What a column's first cells are, allowing for typos. Codes such as 007 are labels."""
        patterns = cells.NUMERIC, cells.FLAG_WORDS, r"0\d+|\d{16,}"
        shares = ", ".join(["avg(regexp_full_match(lower(cell), ?)::INT)"] * len(patterns))
        numbers, words, codes, distinct = self._sampled(
            name, f"{shares}, count(DISTINCT cell)", *patterns
        )
        if words and words + numbers > 0.999:
            return flags
        is_numeric = numbers is None or numbers > (0.5 if distinct > 20 else 0.95)
        return "number" if is_numeric and not codes else "label"

    def typical(self, name: str) -> float:
        """A number near most of a column's."""
        (median,) = self._sampled(name, "median(try_cast(replace(cell, ',', '.') AS DOUBLE))")
        return float(median) if median and abs(median) <= LARGEST_NUMBER else 0.0

    def _sampled(self, name: str, summary: str, *parameters: str) -> tuple[Any, ...]:
        cell = cells.plain(f"c{self.position(name)}", "label")
        sql = f"SELECT {summary} FROM (SELECT {cell} AS cell FROM lenient LIMIT {CELLS_SAMPLED})"
        try:
            return self._db.execute(sql, parameters).fetchone() or ()
        except duckdb.Error as error:
            raise self._unreadable(error) from None

    def read(self, columns: Mapping[str, Column], keep_holes: bool = False) -> pd.DataFrame:
        """With `keep_holes`, a dropped row stays in its place, with its invalid cells missing."""
        if (ready := self._ready_numbers(columns)) is not None:
            return ready
        frame = self.query(columns, "FROM rows")
        return self._db.execute("FROM all_rows").df() if keep_holes and self.dropped else frame

    def query(self, columns: Mapping[str, Column], sql: str) -> pd.DataFrame:
        """`columns` maps the names that `sql` uses to the user's, which never enter any SQL.

        A label that `sql` uses must be in its result, where it is checked.
        """
        sources = {alias: f"c{self.position(column.name)}" for alias, column in columns.items()}
        try:
            result = self._quick(columns, sources, sql)
            if result is None:
                result = self._thorough(columns, sources, sql)
        except duckdb.Error as error:
            raise self._unreadable(error) from None
        if result.empty:
            raise InputError(f"{self.title} has no {'valid ' * bool(self.dropped)}rows.")
        for alias in (a for a in result if a in columns and columns[str(a)].kind == "label"):
            if not self._exact_labels and (pair := cells.lookalikes(result[alias].unique())):
                mend = "rename one" if self._exact_labels is None else "give --exact-labels"
                raise InputError(
                    f"{self.title}, column '{columns[str(alias)].name}' has both {pair[0]!r} and "
                    f"{pair[1]!r}. Spell them alike or, if they differ, {mend}."
                )
        return result

    def _open(self, source: TableSource, expected: Sequence[str]) -> list[str]:
        """Creates the views `strict` and `lenient`, whose columns are c0, c1, ..."""
        if isinstance(source, pd.DataFrame):
            names = [str(name) for name in source.columns]
            self._frame = source.set_axis(_ids(names), axis=1)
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
        if suffix in (".parquet", ".pq"):
            relation = self._db.read_parquet(pattern, hive_partitioning=False)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            relation = self._db.read_json(pattern, sample_size=-1, hive_partitioning=False)
        else:
            return self._delimited(path, pattern, expected)
        _show_typed(self._db, relation)
        return relation.columns

    def _delimited(self, path: Path, pattern: str, expected: Sequence[str]) -> list[str]:
        header = find_header(path, expected)
        self._separator, self._sample = header.separator, header.sample
        self._db.execute("SET VARIABLE path = ?", [pattern])
        compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        self._scan = f"""read_csv(getvariable('path'), auto_detect = false, header = false,
            hive_partitioning = false, quote = '"', escape = '"', delim = '{header.separator}',
            skip = {header.lines}, compression = '{compression}', columns = """
        texts = dict.fromkeys(_ids(header.names), "VARCHAR")
        self._db.execute(f"CREATE VIEW strict AS FROM {self._scan}{texts})")
        self._db.execute(
            f"""CREATE VIEW lenient AS FROM {self._scan}{texts | {"surplus": "VARCHAR"}},
            null_padding = true, strict_mode = false, parallel = false)"""
        )
        return header.names

    def _ready_numbers(self, columns: Mapping[str, Column]) -> pd.DataFrame | None:
        """A DataFrame's valid numbers need no query."""
        if self._frame is None or any(column.kind != "number" for column in columns.values()):
            return None
        chosen = self._frame.iloc[:, [self.position(column.name) for column in columns.values()]]
        if chosen.empty or any(dtype.kind not in "iuf" for dtype in chosen.dtypes):
            return None
        numbers = chosen.to_numpy(float, na_value=float("nan"))
        is_valid = numbers.min() >= -LARGEST_NUMBER and numbers.max() <= LARGEST_NUMBER
        return pd.DataFrame(numbers, columns=list(columns)) if is_valid else None

    def _quick(
        self, columns: Mapping[str, Column], sources: Mapping[str, str], sql: str
    ) -> pd.DataFrame | None:
        if any(map(self._may_group_with_points, columns.values())):
            return None
        types = dict.fromkeys(_ids(self.columns), "VARCHAR")
        types |= {sources[a]: self._scan_type(column) for a, column in columns.items()}
        types |= {sources[a]: "VARCHAR" for a, c in columns.items() if c.kind in cells.TEXTUAL}
        cleaned = {a: cells.plain(sources[a], column.kind) for a, column in columns.items()}
        labels = [alias for alias, column in columns.items() if column.kind == "label"]
        # Fastest of all: the scan parses the numbers, and only the distinct labels are checked.
        hasty = cleaned | {alias: f"{sources[alias]}::VARCHAR" for alias in labels}
        for alias, column in columns.items():
            if self._scan and (parsed := types[sources[alias]]) != "VARCHAR":
                hasty[alias] = cells.scanned(sources[alias], column.kind, parsed == "BOOLEAN")
        result = self._attempt(hasty, f"{self._scan}{types})" if self._scan else "strict", sql)
        if result is not None and all(self._are_clean(result[a]) for a in labels if a in result):
            return result
        return None if hasty == cleaned else self._attempt(cleaned, "strict", sql)

    def _attempt(self, values: Mapping[str, str], scan: str, sql: str) -> pd.DataFrame | None:
        chosen = ", ".join(f"coalesce({x}, error('unusual')) AS {a}" for a, x in values.items())
        with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
            self._db.execute(f"CREATE OR REPLACE VIEW rows AS SELECT {chosen} FROM {scan}")
            return self._db.execute(sql).df()
        return None

    def _are_clean(self, labels: "pd.Series[str]") -> bool:
        distinct = self._db.from_df(pd.DataFrame({"cell": labels.unique()}))
        unclean = distinct.filter(f"{cells.plain('cell', 'label')} IS DISTINCT FROM cell::VARCHAR")
        return not unclean.limit(1).fetchall()

    def _scan_type(self, column: Column) -> str:
        words = {cell.lower() for cell in self._first_cells(column)}
        return "BOOLEAN" if words and words <= {"true", "false"} else "DOUBLE"

    def _first_cells(self, column: Column) -> list[str]:
        at = self.position(column.name)
        return [row[at] for row in self._sample if len(row) > at]

    def _may_group_with_points(self, column: Column) -> bool:
        """Beside semicolons, 1.234 is often a thousand and more."""
        if self._separator != ";" or column.kind != "number":
            return False
        dotted = [cell for cell in self._first_cells(column) if "." in cell]
        return bool(dotted) and all(re.fullmatch(cells.EITHER, cell) for cell in dotted)

    def _thorough(
        self, columns: Mapping[str, Column], sources: Mapping[str, str], sql: str
    ) -> pd.DataFrame:
        everything = f"concat({', '.join(f'{c}::VARCHAR' for c in _ids(self.columns))})"
        is_filled = f"{cells.text(everything)} IS NOT NULL" if self._separator else "true"
        self._db.execute(
            f"""CREATE OR REPLACE VIEW filled AS
            FROM (SELECT row_number() OVER () AS number, * FROM lenient) WHERE {is_filled}"""
        )
        mark = self._decimal_mark(
            {sources[a]: c for a, c in columns.items() if c.kind not in cells.TEXTUAL}
        )
        values = {a: cells.spelled(sources[a], column.kind, mark) for a, column in columns.items()}
        self._refuse_surplus()
        invalid = " OR ".join(f"({value}) IS NULL" for value in values.values())
        if self._drop_invalid:
            self.dropped = self._first(f"SELECT count(*) FROM filled WHERE {invalid}")[0]
        else:
            shown = ", ".join(f"({values[a]}) IS NULL, {cells.text(sources[a])}" for a in columns)
            if row := self._first(f"SELECT number, {shown} FROM filled WHERE {invalid} LIMIT 1"):
                raise self._bad_cell(row, list(columns.values()))
        chosen = ", ".join(f"{value} AS {alias}" for alias, value in values.items())
        self._db.execute(f"CREATE OR REPLACE VIEW all_rows AS SELECT {chosen} FROM filled")
        self._db.execute(
            f"CREATE OR REPLACE VIEW rows AS SELECT {chosen} FROM filled WHERE NOT ({invalid})"
        )
        return self._db.execute(sql).df()

    def _decimal_mark(self, numeric: Mapping[str, Column]) -> str:
        """One mark serves the whole table, so any number may settle it for the others."""
        if not numeric:
            return "."
        listed = ", ".join(f"('{c}', {cells.digits(c)})" for c in numeric)
        unsure = cells.EITHER if self._separator == ";" else cells.EITHER.replace("[.,]", ",")
        points, commas, either = self._first(
            f"""SELECT count(*) FILTER (regexp_full_match(cell[2], '{cells.POINT_ONLY}')),
            count(*) FILTER (regexp_full_match(cell[2], '{cells.COMMA_ONLY}')),
            min((number, cell[1], cell[2])) FILTER (regexp_full_match(cell[2], '{unsure}'))
            FROM (SELECT number, unnest([{listed}]) AS cell FROM filled)"""
        )
        if either and not (points or commas):
            number, source, cell = either
            raise InputError(
                f"{self._place(number, numeric[source].name)}: '{cell}' may have a decimal mark or "
                "a thousands separator. Save numbers with decimal points, separated by commas."
            )
        return "," if commas > points else "."

    def _refuse_surplus(self) -> None:
        if row := self._first(f"FROM filled WHERE {cells.text('surplus')} IS NOT NULL LIMIT 1"):
            raise InputError(
                f"{self.title}, row {row[0]} has more cells than the header's {len(self.columns)}. "
                "Quote any value that contains the separator."
            )

    def _bad_cell(self, row: tuple[Any, ...], columns: list[Column]) -> InputError:
        at = row[1::2].index(True)
        cell = row[2 + 2 * at]
        found = "is empty or NaN" if cell is None else f"holds '{cell:.60}'"
        return InputError(
            f"{self._place(row[0], columns[at].name)} {found}, but needs "
            f"{cells.NEEDS[columns[at].kind]}. Mend or remove that row."
        )

    def _place(self, number: int, name: str) -> str:
        below = " below the header" if self._separator else ""
        return f"{self.title}, row {number}{below}, column '{self.columns[self.position(name)]}'"

    def _first(self, sql: str) -> tuple[Any, ...]:
        return self._db.execute(sql).fetchone() or ()

    def _unreadable(self, error: duckdb.Error) -> InputError:
        if re.search("unicode|utf-8", str(error), re.IGNORECASE):
            return InputError(f"{self.title} is not UTF-8 text. Save it as 'CSV UTF-8'.")
        reason = " ".join(str(error).split("\n\n")[0].splitlines()[:3])
        return InputError(f"{self.title} cannot be read. {reason:.400}")


def _show_typed(db: duckdb.DuckDBPyConnection, relation: duckdb.DuckDBPyRelation) -> None:
    relation.create_view("source")
    db.execute(f"CREATE VIEW strict({', '.join(_ids(relation.columns))}) AS FROM source")
    db.execute("CREATE VIEW lenient AS SELECT *, NULL AS surplus FROM strict")


def _ids(names: Sequence[str]) -> list[str]:
    return [f"c{i}" for i in range(len(names))]
