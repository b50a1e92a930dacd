"""CSV and its kin. Polars parses each block, once it is sure to split it into the right rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from varscape.core.errors import InputError
from varscape.tables import streams
from varscape.tables.header import find_delimited_header
from varscape.tables.parts import IS_SHORT, ROW, Batch, Load, RowError, refuse_totals
from varscape.tables.quoting import StrayQuoteError, count, rows_of, whole_rows

HEAD_BYTES = 2**18
BYTES_A_COLUMN = 2**15  # in a block, so that the fixed cost of converting a column stays small
_LAST = "last cell"


class DelimitedFile:
    def __init__(
        self, path: Path, title: str, expected: Sequence[str], encoding: str | None
    ) -> None:
        self.title, self._open = title, partial(streams.opened, path, title, encoding)
        with self._open() as lines:
            text = streams.decoded(lines.block(HEAD_BYTES), title)
        if "\0" in text[:2]:
            raise streams.wrong_encoding(title)
        if not (found := find_delimited_header(text, expected)):
            raise InputError(f"{title} is empty.")
        header, self.separator, header_lines = found
        self.names, rest = header.names, io.StringIO(text, "")
        self._start = len("".join(islice(rest, header_lines)).encode())
        # Some programs end each row with a separator, but not the header.
        first = self._cells(next(filter(str.strip, rest), ""))
        named = len(self.names)
        self._width = named if any(first[named:]) else max(len(first), named)

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Load]:
        size = max(streams.BLOCK_BYTES, BYTES_A_COLUMN * len(wanted))
        blocks = self._blocks(size)
        block = next(blocks, b"")
        for following in blocks:
            yield partial(self._batch, block, wanted, keep_blank, False)
            block = following
        if block := block.rstrip(b"\r\n"):
            yield partial(self._batch, block + b"\n", wanted, keep_blank, True)

    def _blocks(self, size: int) -> Iterator[bytes]:
        try:
            with self._open() as lines:
                first = lines.block(self._start + size)[self._start :]
                yield from whole_rows(first, lines, size, self.separator)
        except StrayQuoteError as error:
            with self._open() as lines:
                raise InputError(
                    f"{self.title}, line {streams.line_at(lines, error.position)} has a quote that "
                    "is not closed at its cell's end. Remove it, or write each quote within a "
                    'quoted cell as "".'
                ) from None

    def _batch(
        self,
        block: bytes,
        wanted: Mapping[str, int],
        keep_blank: bool,
        is_last: bool,
        marks: Mapping[str, str],
    ) -> Batch:
        if codecs.BOM_UTF8[:1] in block:  # of files that were joined
            block = block.replace(b"\n" + codecs.BOM_UTF8, b"\n")
        last = min(self._width - 1, len(self.names))
        cells = self._parsed(block, {**wanted, _LAST: last}, marks).with_row_index(ROW)
        first = cells[next(iter(wanted))]
        is_text = first.dtype == pl.String
        may_be_blank = first.has_nulls() or (is_text and str(first.min()) < "!")
        # If each row has its last cell, and there are no more separators than that, none is long.
        is_regular = self._width == len(self.names) and not cells[_LAST].has_nulls()
        is_regular = is_regular and count(block, self.separator) == len(cells) * (self._width - 1)
        length = len(cells)
        if may_be_blank or is_last or not is_regular:
            cells = self._checked(cells, block, wanted, keep_blank, is_last)
            first = cells[first.name]
        # Files that were joined end to end repeat their header.
        if is_text and (first == self.names[wanted[first.name]]).any():
            names = {alias: self.names[i] for alias, i in wanted.items()}
            is_named = (pl.col(a).cast(pl.String).eq_missing(name) for a, name in names.items())
            cells = cells.filter(~pl.all_horizontal(is_named))
        return Batch(cells, length)

    def _checked(
        self,
        cells: pl.DataFrame,
        block: bytes,
        wanted: Mapping[str, int],
        keep_blank: bool,
        is_last: bool,
    ) -> pl.DataFrame:
        """Leaves out blank rows, marks short ones, and refuses long ones and a row of totals."""
        ends, widths = rows_of(block, self.separator)
        is_blank = np.zeros(len(cells), bool)
        nothing = re.compile(rf'[\s"{re.escape(self.separator)}]*'.encode())
        for row in cells.filter(_is_empty(next(iter(wanted)))).filter(*map(_is_empty, wanted))[ROW]:
            is_blank[row] = nothing.fullmatch(block, ends[row - 1] if row else 0, ends[row])
        is_long = widths > self._width
        if self._width > len(self.names):
            is_long |= ~cells.select(_is_empty(_LAST)).to_series().to_numpy()
        for row in np.flatnonzero(is_long & ~is_blank)[:1]:
            problem = f"has more cells than the header's {len(self.names)}."
            advice = "Quote any value that contains the separator, and name any column of row names"
            raise RowError(row, f"{problem} {advice}.")
        for row in np.flatnonzero(~is_blank)[-1:] if is_last else ():
            line = block[ends[row - 1] + 1 if row else 0 : ends[row]].decode(errors="replace")
            refuse_totals(row, self._cells(line), lambda word: block.count(word.encode()) > 1)
        if (is_short := widths <= max(wanted.values())).any():
            cells = cells.with_columns(pl.Series(IS_SHORT, is_short))
        is_idle = is_blank & (widths != self._width) if keep_blank else is_blank
        return cells.filter(~is_idle) if is_idle.any() else cells

    def _parsed(
        self, block: bytes, wanted: Mapping[str, int], marks: Mapping[str, str]
    ) -> pl.DataFrame:
        """Columns with `marks` come as numbers, if all their cells in this block are."""
        used = set(marks.values()) - {""}
        # Polars has one mark for all columns, and takes a point for it whatever it is told.
        has_commas = used == {","} and self.separator != "," and b"." not in block
        uses = Counter(i for alias, i in wanted.items() if alias != _LAST)
        types = {
            wanted[alias]: pl.Float64 if mark else pl.Int64
            for alias, mark in marks.items()
            if uses[wanted[alias]] == 1 and (mark != "," or has_commas)
        }
        # Polars would take some first bytes for a sign of compression, or a line to skip.
        start = b"" if block[:1].isalnum() and block[:1] != b"x" else b"0\n"
        rows = pl.scan_csv(
            start + block,
            separator=self.separator,
            schema={f"c{i}": types.get(i, pl.String) for i in range(max(wanted.values()) + 1)},
            has_header=False,
            decimal_comma=has_commas,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        try:
            cells = rows.select(pl.col(f"c{i}").alias(a) for a, i in wanted.items()).collect()
        except pl.exceptions.ComputeError:
            if types:
                return self._parsed(block, wanted, {})
            streams.decoded(block, self.title)
            raise
        return cells[1:] if start else cells

    def _cells(self, line: str) -> list[str]:
        reader = csv.reader([line[:100_000]], delimiter=self.separator, skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]


def _is_empty(alias: str) -> pl.Expr:
    return pl.col(alias).cast(pl.String).str.strip_chars().fill_null("") == ""
