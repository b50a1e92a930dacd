"""Reading a table as programs write it. Anything else gives None, for the thorough pass."""

import re
from collections.abc import Mapping

import duckdb
import pandas as pd

from varscape.core.checks import LARGEST_NUMBER
from varscape.data import cells
from varscape.data.cells import Column
from varscape.data.table_file import TableFile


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
    numeric = [column.name for column in columns.values() if column.kind not in cells.TEXTUAL]
    textual = {file.cell(c.name) for c in columns.values() if c.kind in cells.TEXTUAL}
    samples = {file.cell(name): file.first_cells(name) for name in numeric}
    sizes = (samples[file.cell(c.name)] for c in columns.values() if c.kind == "number")
    if file.separator == ";" and any(map(_may_group_with_points, sizes)):
        return None
    types, scan = {}, "strict"
    if file.separator:
        types = {c: _scan_type(sample) for c, sample in samples.items() if c not in textual}
        has_commas = file.separator != "," and any(map(_settles_commas, samples.values()))
        if has_commas and len(types) < len(samples):
            return None
        scan = file.scan(types, "," if has_commas else ".")
    values = {
        alias: cells.hasty(cell := file.cell(name), kind, types.get(cell))
        for alias, (name, kind) in columns.items()
    }
    try:
        result = file.over_rows(f"SELECT {cells.required(values)} FROM {scan}", sql)
    except (
        duckdb.InvalidInputException,
        duckdb.ConversionException,
        duckdb.NotImplementedException,
    ):  # the last, at some quoted line breaks
        return None
    labels = (result[a] for a, column in columns.items() if column.kind == "label" and a in result)
    return result if all(_are_clean(file, column) for column in labels) else None


def _scan_type(sample: list[str]) -> str:
    words = {cell.lower() for cell in sample}
    return "BOOLEAN" if words and words <= {"true", "false"} else "DOUBLE"


def _settles_commas(sample: list[str]) -> bool:
    return any(re.fullmatch(cells.COMMA_ONLY, cell) for cell in sample)


def _may_group_with_points(sample: list[str]) -> bool:
    """Beside semicolons, 1.234 is often a thousand and more."""
    dotted = [cell for cell in sample if "." in cell]
    return bool(dotted) and all(re.fullmatch(cells.EITHER, cell) for cell in dotted)


def _are_clean(file: TableFile, labels: "pd.Series[str]") -> bool:
    distinct = file.db.from_df(pd.DataFrame({"cell": labels.unique()}))
    unclean = distinct.filter(f"{cells.label('cell')} IS DISTINCT FROM cell::VARCHAR")
    return not unclean.limit(1).fetchall()
