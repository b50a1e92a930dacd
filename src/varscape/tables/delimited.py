"""CSV and its kin. Polars parses each block, once it is sure to split it into the right rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from varscape.core.arrays import Array, Ints
from varscape.core.errors import InputError
from varscape.tables import streams
from varscape.tables.header import find_delimited_header
from varscape.tables.parts import IS_SHORT, ROW, Batch, RowError, refuse_totals
from varscape.tables.quoting import QUOTE, whole_rows

HEAD_BYTES = 2**18
BYTES_A_COLUMN = 2**15  # in a block, so that the fixed cost of converting a column stays small
_NEWLINE = ord("\n")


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
        header, self.separator, self._header_lines = found
        self.names, rest = header.names, io.StringIO(text, "")
        self._start = len("".join(islice(rest, self._header_lines)).encode())
        # Some programs end each row with a separator, but not the header.
        first = self._cells(next(filter(str.strip, rest), ""))
        self._width = (
            len(self.names) if any(first[len(self.names) :]) else max(len(first), len(self.names))
        )

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterator[Callable[[], Batch]]:
        size = max(streams.BLOCK_BYTES, BYTES_A_COLUMN * len(wanted))
        with self._open() as lines:
            head = lines.block(self._start + size)[self._start :]
            blocks = whole_rows(head, lines, size, self.separator, self.title, self._header_lines)
            block = next(blocks, b"")
            for following in blocks:
                yield partial(self._batch, block, wanted, keep_blank, is_last=False)
                block = following
            if block := block.rstrip(b"\r\n"):
                yield partial(self._batch, block + b"\n", wanted, keep_blank, is_last=True)

    def _batch(
        self, block: bytes, wanted: Mapping[str, int], keep_blank: bool, is_last: bool
    ) -> Batch:
        width, raw = len(self.names), np.frombuffer(block, np.uint8)
        cells = self._parsed(block, {**wanted, "surplus": width}).with_row_index(ROW)
        separators = np.count_nonzero(raw == ord(self.separator))
        is_regular = separators == len(cells) * (self._width - 1)
        has_surplus = cells["surplus"].null_count() < len(cells)
        first = cells[next(iter(wanted))]
        may_be_blank = first.has_nulls() or str(first.min()) < "!"
        length = len(cells)
        if not is_regular or has_surplus or may_be_blank:
            cells = self._checked(cells, block, wanted, keep_blank)
        if is_last:
            last = block.rstrip(f" \r\n{self.separator}".encode())
            line = streams.decoded(last[last.rfind(b"\n") + 1 :], self.title)
            if len(cells):
                refuse_totals(
                    cells[ROW][-1], self._cells(line), lambda x: block.count(x.encode()) > 1
                )
        # Files that were joined end to end repeat their header.
        if (first == self.names[next(iter(wanted.values()))]).any():
            is_named = (pl.col(alias).eq_missing(self.names[i]) for alias, i in wanted.items())
            cells = cells.filter(~pl.all_horizontal(is_named))
        return Batch(cells.drop("surplus"), length)

    def _parsed(self, block: bytes, wanted: Mapping[str, int]) -> pl.DataFrame:
        width = len(self.names) + 1
        rows = pl.scan_csv(
            self.separator.encode() * (width - 1) + b"\n" + block,  # a header of the full width
            separator=self.separator,
            schema={f"c{i}": pl.String for i in range(width)},
            has_header=False,
            truncate_ragged_lines=True,
        )
        try:
            return rows.select(pl.col(f"c{i}").alias(a) for a, i in wanted.items()).collect()[1:]
        except pl.exceptions.ComputeError:
            streams.decoded(block, self.title)
            raise

    def _checked(
        self, cells: pl.DataFrame, block: bytes, wanted: Mapping[str, int], keep_blank: bool
    ) -> pl.DataFrame:
        """Leaves out blank rows, marks short ones, and refuses long ones."""
        raw = np.frombuffer(block, np.uint8)
        is_outside = ~np.logical_xor.accumulate(raw == QUOTE) if b'"' in block else True
        ends = np.flatnonzero((raw == _NEWLINE) & is_outside)
        widths = _counts((raw == ord(self.separator)) & is_outside, ends) + 1
        is_blank = np.zeros(len(cells), bool)
        nothing = re.compile(rf'[\s"{re.escape(self.separator)}]*'.encode())
        for row in cells.filter(_is_empty(next(iter(wanted)))).filter(*map(_is_empty, wanted))[ROW]:
            is_blank[row] = nothing.fullmatch(block, ends[row - 1] if row else 0, ends[row])
        has_surplus = ~cells.select(_is_empty("surplus")).to_series().to_numpy()
        for row in np.flatnonzero(((widths > self._width) | has_surplus) & ~is_blank)[:1]:
            raise RowError(
                row,
                f"has more cells than the header's {len(self.names)}. "
                "Quote any value that contains the separator.",
            )
        if keep_blank:
            is_blank &= widths != self._width
        is_short = pl.Series(IS_SHORT, widths <= max(wanted.values()))
        return cells.with_columns(is_short).filter(~is_blank)

    def _cells(self, line: str) -> list[str]:
        reader = csv.reader([line[:100_000]], delimiter=self.separator, skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]


def _is_empty(alias: str) -> pl.Expr:
    return pl.col(alias).str.strip_chars().fill_null("") == ""


def _counts(marks: Array, ends: Ints) -> Ints:
    """How many marks each line has. Counting 64 at a time is several times as fast as a sum."""
    packed = np.packbits(marks, bitorder="little")
    words = np.pad(packed, (0, 8 - len(packed) % 8)).view("<u8")
    through = np.bitwise_count(words).cumsum(dtype=np.int64)[ends >> 6]
    later = np.bitwise_count(words[ends >> 6] >> (ends & 63).astype(np.uint64))
    counts: Ints = np.diff(through - later, prepend=0)
    return counts
