"""Sources whose columns have types: DataFrames, Parquet, Arrow, JSON and workbooks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
import polars as pl

from varscape.core.errors import InputError, suggest
from varscape.tables import streams
from varscape.tables.cells import SEPARATOR, parse, text_of
from varscape.tables.header import find_header
from varscape.tables.parts import IS_SHORT, ROW, Batch, Load, ready, refuse_totals, rows_at_once

if TYPE_CHECKING:
    import pandas as pd
    from python_calamine import CalamineWorkbook

# Python's json module writes these, though JSON has none.
_NOT_JSON = re.compile(rb'("(?:[^"\\]|\\.)*")|(NaN)|(-?)Infinity')
_BROKEN = "\ufffd broken line"


def _batch(cells: pl.DataFrame) -> Batch:
    coded = [name for name, x in cells.schema.items() if x in (pl.Categorical, pl.Enum, pl.Binary)]
    cells = cells.with_columns(pl.col(coded).cast(pl.String)) if coded else cells
    return Batch(cells.with_row_index(ROW), len(cells))


class PolarsFrame:
    separator = ""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, title: str) -> None:
        self.title, self._frame, self.names = title, frame, frame.collect_schema().names()

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Load]:
        chosen = self._frame.select(pl.nth(i).alias(alias) for alias, i in wanted.items())
        size = rows_at_once(len(wanted))
        if isinstance(chosen, pl.LazyFrame):
            return (ready(_batch(cells)) for cells in chosen.collect_batches(chunk_size=size))
        return (ready(_batch(cells)) for cells in chosen.iter_slices(size))


class PandasFrame:
    separator = ""

    def __init__(self, frame: "pd.DataFrame", title: str) -> None:
        self.title, self._frame, self.names = title, frame, [str(name) for name in frame.columns]

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Load]:
        size, columns = rows_at_once(len(wanted)), [self._frame.iloc[:, i] for i in wanted.values()]
        for start in range(0, len(self._frame), size):
            cells = [_from_pandas(column.iloc[start : start + size]) for column in columns]
            yield ready(_batch(pl.DataFrame(dict(zip(wanted, cells, strict=True)))))


def _from_pandas(column: "pd.Series[float]") -> pl.Series:
    """Polars' own conversion needs PyArrow, and one type of cell."""
    import pandas as pd

    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        native = column.dtype.newbyteorder("=") if column.dtype.itemsize <= 8 else np.dtype(float)
        return pl.Series(column.to_numpy(native), nan_to_null=True)
    if column.dtype.kind == "M":
        times = pl.Series(pd.to_datetime(column, utc=True).to_numpy("datetime64[us]"))
        has_zone = isinstance(column.dtype, pd.DatetimeTZDtype)
        return times.dt.replace_time_zone("UTC") if has_zone else times
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # lists have no hash
        codes, distinct = pd.factorize(column.map(_as_one_cell))
    values = pd.Series(np.asarray(distinct, object), dtype=object).infer_objects()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        cells = _from_pandas(values)
    else:
        cells = pl.Series(list(map(_unambiguous, distinct)), dtype=pl.String)
    return cells.gather(pl.Series(codes).replace(-1, None))


def _as_one_cell(cell: object) -> str:
    """An empty list must not pass for a missing cell."""
    if isinstance(cell, list | tuple | set | np.ndarray) and len(cell):
        return SEPARATOR.join(map(text_of, cell))
    return text_of(cell)


def _unambiguous(cell: object) -> str:
    """The float 1.125 among text must not pass for a thousand and more."""
    text = _as_one_cell(cell)
    is_ambiguous = isinstance(cell, float) and len(set(parse(text).values.values())) > 1
    return f"{text}e0" if is_ambiguous else text


class JsonFile:
    """An object a line, or one array of objects. Each block has its own keys and types."""

    separator = ""

    def __init__(self, path: Path, title: str, encoding: str | None) -> None:
        self.title, self._open = title, partial(streams.opened, path, title, encoding)
        keys = (key for rows in self._blocks() for key in rows.collect_schema() if key != _BROKEN)
        self.names = list(dict.fromkeys(keys))
        if not self.names:
            raise InputError(f"{title} is empty.")

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Load]:
        for rows in self._blocks():
            yield partial(self._batch, rows, wanted)

    def _batch(self, rows: pl.LazyFrame, wanted: Mapping[str, int], _: object) -> Batch:
        places = {name: i for i, name in enumerate(rows.collect_schema())}
        cells = {
            alias: pl.nth(places[name]) if name in places else pl.repeat(None, pl.len())
            for alias, name in ((alias, self.names[i]) for alias, i in wanted.items())
        }
        cells |= {IS_SHORT: pl.col(_BROKEN).is_not_null()} if _BROKEN in places else {}
        return _batch(rows.select(**cells).collect())

    def _blocks(self) -> Iterator[pl.LazyFrame]:
        with self._open() as lines:
            while block := lines.block(streams.BLOCK_BYTES):
                is_array = block.lstrip().startswith(b"[")
                if is_array:
                    block += b"".join(iter(partial(lines.block, streams.BLOCK_BYTES), b""))
                streams.decoded(block, self.title)
                if b"NaN" in block or b"Infinity" in block:
                    block = _NOT_JSON.sub(
                        lambda m: m[1] or (b"null" if m[2] else m[3] + b"1e308"), block
                    )
                if is_array:
                    yield pl.read_json(block, infer_schema_length=None).lazy()
                elif block.strip():
                    yield _json_lines(block)


def _json_lines(block: bytes) -> pl.LazyFrame:
    """A line that is no JSON object, as when a writer was killed, becomes a row that says so."""

    def mended(line: bytes) -> bytes:
        with suppress(orjson.JSONDecodeError):
            if not line.strip() or isinstance(orjson.loads(line), dict):
                return line
        return orjson.dumps({_BROKEN: 1})

    rows = pl.scan_ndjson(block, infer_schema_length=None)
    try:
        rows.collect_schema()
    except pl.exceptions.ComputeError:
        rows = pl.scan_ndjson(b"\n".join(map(mended, block.splitlines())), infer_schema_length=None)
    return rows


class Sheet(PandasFrame):
    """A workbook's named sheet, or its only one that has the expected columns."""

    def __init__(self, path: Path, title: str, expected: Sequence[str], sheet: str | None) -> None:
        import pandas as pd
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with CalamineWorkbook.from_path(path) as book:
                if sheet is not None and sheet not in book.sheet_names:
                    hint = suggest(sheet, book.sheet_names)
                    raise InputError(f"{title} has no sheet '{sheet}'. {hint}")
                names = book.sheet_names if sheet is None else [sheet]
                grids = {name: _grid(book, name, path.suffix.lower() != ".ods") for name in names}
        except CalamineError as error:
            raise InputError(f"{title} cannot be read as a workbook: {error}") from None
        headers = {
            name: header
            for name, grid in grids.items()
            if (header := find_header((list(map(text_of, row)) for row in grid), expected))
        }
        if not headers:
            raise InputError(f"{title} is empty.")
        most = max(header.merit[0] for header in headers.values())
        name, *others = (name for name, header in headers.items() if header.merit[0] == most)
        if others:
            raise InputError(
                f"{title} has several sheets that may be the table: {', '.join([name, *others])}. "
                "Choose one with --sheet."
            )
        self._rows = grids[name][headers[name].row + 1 :]
        frame = pd.DataFrame(self._rows, columns=headers[name].names, dtype=object)
        super().__init__(frame.mask(frame == ""), title)

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Load]:
        yield partial(self._batch, wanted, keep_blank)

    def _batch(self, wanted: Mapping[str, int], keep_blank: bool, _: object) -> Batch:
        is_filled = self._frame.notna().any(axis=1).to_numpy()
        if is_filled.any():
            *earlier, last = self._rows[: np.flatnonzero(is_filled)[-1] + 1]
            refuse_totals(len(earlier), last, lambda word: any(word in row for row in earlier))
        columns = {alias: _from_pandas(self._frame.iloc[:, i]) for alias, i in wanted.items()}
        cells, length = _batch(pl.DataFrame(columns))
        return Batch(cells if keep_blank else cells.filter(is_filled), length)


def _grid(book: "CalamineWorkbook", name: str, has_merges: bool) -> list[list[object]]:
    """Cells that are merged down a column each hold the value that they show."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows: list[list[object]] = list(map(list, sheet.to_python(skip_empty_area=False)))
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top : bottom + 1] if rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows
