"""Reading a table as programs write it. Anything else gives None, for the thorough pass."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain

import duckdb
import pandas as pd

from varscape.core.checks import LARGEST_NUMBER
from varscape.data import cells
from varscape.data.cells import Column
from varscape.data.table_file import TableFile

# The last comes of some line breaks within quotes.
_UNUSUAL = duckdb.InvalidInputException, duckdb.ConversionException, duckdb.NotImplementedException


def ready_numbers(file: TableFile, columns: Mapping[str, Column]) -> pd.DataFrame | None:
    """A DataFrame's valid numbers need no query."""
    if file.frame is None or any(column.kind != "number" for column in columns.values()):
        return None
    chosen = file.frame[[file.cell(column.name) for column in columns.values()]]
    if chosen.empty or any(dtype.kind not in "iuf" for dtype in chosen.dtypes):
        return None
    numbers = chosen.to_numpy(float, na_value=float("nan"))
    is_valid = numbers.min() >= -LARGEST_NUMBER and numbers.max() <= LARGEST_NUMBER
    return pd.DataFrame(numbers, columns=list(columns)) if is_valid else None


def query(file: TableFile, columns: Mapping[str, Column], sql: str) -> pd.DataFrame | None:
    """The scan itself parses numbers, and labels are checked once each, in the result."""
    numeric = {file.cell(c.name): c for c in columns.values() if c.kind not in cells.TEXTUAL}
    samples = {cell: file.first_cells(column.name) for cell, column in numeric.items()}
    mark = "." if file.separator in ("", ",") else _settled_mark(samples.values())
    # Beside semicolons, 1.234 is often a thousand and more.
    is_unsure = file.separator == ";" and not mark
    whole = {cell for cell, column in numeric.items() if is_unsure and column.kind == "number"}
    texts = whole | {file.cell(c.name) for c in columns.values() if c.kind in cells.TEXTUAL}
    types = {c: _scan_type(samples[c]) for c in numeric if file.separator and c not in texts}
    values = {}
    for alias, (name, kind) in columns.items():
        cell = file.cell(name)
        values[alias] = cells.hasty(cell, kind, types.get(cell), mark or ".")
        if cell in whole:
            values[alias] = f"CASE WHEN NOT contains({cell}, '.') THEN {values[alias]} END"
    scan = file.scan(types, mark or ".") if file.separator else "strict"
    try:
        result = file.over_rows(f"SELECT {cells.required(values)} FROM {scan}", sql)
    except _UNUSUAL:
        return None
    labels = (result[a] for a, column in columns.items() if column.kind == "label" and a in result)
    return result if all(_are_clean(file, column) for column in labels) else None


def _scan_type(sample: list[str]) -> str:
    words = {cell.lower() for cell in sample}
    return "BOOLEAN" if words and words <= {"true", "false"} else "DOUBLE"


def _settled_mark(samples: Iterable[list[str]]) -> str | None:
    for cell in chain.from_iterable(samples):
        for mark, pattern in [(".", cells.POINT_ONLY), (",", cells.COMMA_ONLY)]:
            if re.fullmatch(pattern, cell):
                return mark
    return None


def _are_clean(file: TableFile, labels: "pd.Series[str]") -> bool:
    distinct = file.db.from_df(pd.DataFrame({"cell": labels.unique()}))
    unclean = distinct.filter(f"{cells.label('cell')} IS DISTINCT FROM cell::VARCHAR")
    return not unclean.limit(1).fetchall()
