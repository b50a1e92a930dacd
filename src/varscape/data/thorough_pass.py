"""Reading a table as people and spreadsheets write it, or naming the cell that cannot be read."""

from collections.abc import Mapping
from contextlib import suppress

import duckdb
import pandas as pd

from varscape.core.errors import InputError
from varscape.data import cells
from varscape.data.cells import Column
from varscape.data.table_file import TableFile

MARKS_COUNTED = 10_000
_HAS_SURPLUS = f"{cells.text('surplus')} IS NOT NULL"


def query(
    file: TableFile, columns: Mapping[str, Column], sql: str, drop_invalid: bool
) -> tuple[pd.DataFrame, int]:
    """Also returns the number of rows dropped. They stay in the view `all_rows`."""
    used = file.cell(next(iter(columns.values())).name)
    if file.separator:
        with suppress(duckdb.Error):
            _show_filled(file, "lenient_in_parts", used)
            return _over_filled(file, columns, sql, drop_invalid)
        file.refuse_stray_quotes()
    _show_filled(file, "lenient", used)
    return _over_filled(file, columns, sql, drop_invalid)


def _over_filled(
    file: TableFile, columns: Mapping[str, Column], sql: str, drop_invalid: bool
) -> tuple[pd.DataFrame, int]:
    mark = _decimal_mark(file, [c.name for c in columns.values() if c.kind not in cells.TEXTUAL])
    values = {a: cells.spelled(file.cell(name), kind, mark) for a, (name, kind) in columns.items()}
    fitting = f"filled WHERE CASE WHEN {_HAS_SURPLUS} THEN error('unusual') ELSE true END"
    try:
        if not drop_invalid:
            return file.over_rows(f"SELECT {cells.required(values)} FROM {fitting}", sql), 0
        file.db.execute(f"CREATE OR REPLACE VIEW all_rows AS {_computed(values, fitting)}")
        invalid = " OR ".join(f"{alias} IS NULL" for alias in values)
        (dropped,) = file.first(f"SELECT count(*) FROM all_rows WHERE {invalid}")
        return file.over_rows(f"FROM all_rows WHERE NOT ({invalid})", sql), dropped
    except duckdb.InvalidInputException:
        _refuse_first_fault(file, {} if drop_invalid else {columns[a]: values[a] for a in values})
        raise


def _computed(values: Mapping[str, str], source: str) -> str:
    """OFFSET keeps filters outside, where they do not compute each value several times more."""
    chosen = ", ".join(f"{value} AS {alias}" for alias, value in values.items())
    return f"SELECT {chosen} FROM {source} OFFSET 0"


def _show_filled(file: TableFile, view: str, used: str) -> None:
    """The view `filled` has the numbered rows that are not blank. One cell mostly tells."""
    everything = f"concat({', '.join(file.cells)})"
    is_filled = f"""CASE WHEN {used} BETWEEN '!' AND '~' THEN true
        ELSE {cells.text(everything)} IS NOT NULL END"""
    file.db.execute(
        f"""CREATE OR REPLACE VIEW filled AS
        FROM (SELECT row_number() OVER () AS number, * FROM {view})
        WHERE {is_filled if file.separator else "true"}"""
    )


def _decimal_mark(file: TableFile, numeric: list[str]) -> str:
    """One mark serves the whole table, so any number may settle it for the others."""
    any_mark = " OR ".join(_has_mark(f"{file.cell(name)}::VARCHAR") for name in numeric)
    if not numeric or not file.first(f"SELECT 1 FROM filled WHERE {any_mark} LIMIT 1"):
        return "."
    listed = ", ".join(f"({i}, {file.cell(name)}::VARCHAR)" for i, name in enumerate(numeric))
    marked = f"""SELECT number, pair[1] AS position, {cells.digits("pair[2]")} AS cell
        FROM (SELECT number, unnest([{listed}]) AS pair FROM filled)
        WHERE {_has_mark("pair[2]")}"""
    unsure = cells.EITHER if file.separator == ";" else cells.EITHER.replace("[.,]", ",")
    for limit in (MARKS_COUNTED, "NULL"):
        count, points, commas, either = file.first(
            f"""SELECT count(*), count(*) FILTER (regexp_full_match(cell, '{cells.POINT_ONLY}')),
            count(*) FILTER (regexp_full_match(cell, '{cells.COMMA_ONLY}')),
            min((number, position, cell)) FILTER (regexp_full_match(cell, '{unsure}'))
            FROM ({marked} LIMIT {limit})"""
        )
        if points or commas or count < MARKS_COUNTED:
            break
    if either and not (points or commas):
        number, position, cell = either
        raise InputError(
            f"{_place(file, number, numeric[position])}: '{cell}' may have a decimal mark or "
            "a thousands separator. Save numbers with decimal points, separated by commas."
        )
    return "," if commas > points else "."


def _has_mark(cell: str) -> str:
    return f"contains({cell}, '.') OR contains({cell}, ',')"


def _refuse_first_fault(file: TableFile, values: Mapping[Column, str]) -> None:
    faults = [_HAS_SURPLUS, *(f"({value}) IS NULL" for value in values.values())]
    found = {f"f{i}": fault for i, fault in enumerate(faults)}
    used = [file.cell(column.name) for column in values]
    checked = _computed(found | {name: name for name in ["number", *used]}, "filled")
    row = file.first(
        f"""SELECT number, [{", ".join(found)}], [{", ".join(["NULL", *map(cells.text, used)])}]
        FROM ({checked}) WHERE {" OR ".join(found)} LIMIT 1"""
    )
    if not row:
        return
    number, at = row[0], row[1].index(True)
    if at == 0:
        raise InputError(
            f"{file.title}, row {number} has more cells than the header's {len(file.columns)}. "
            "Quote any value that contains the separator."
        ) from None
    (name, kind), cell = list(values)[at - 1], row[2][at]
    fault = "is empty or NaN" if cell is None else f"holds '{cell:.60}'"
    raise InputError(
        f"{_place(file, number, name)} {fault}, but needs {cells.NEEDS[kind]}. "
        "Mend or remove that row."
    ) from None


def _place(file: TableFile, number: int, name: str) -> str:
    below = " below the header" if file.separator else ""
    return f"{file.title}, row {number}{below}, column '{file.columns[file.position(name)]}'"
