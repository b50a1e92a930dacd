"""Cutting delimited text into blocks of whole rows, quoted as RFC 4180 has it.

A parser that meets a stray quote may take the rows after it for one cell, and say nothing.
"""

import csv
import io
from collections.abc import Iterator

import numpy as np

from varscape.core.errors import InputError
from varscape.tables import streams

QUOTE, _RETURN, _NEWLINE = b'"\r\n'


def whole_rows(
    block: bytes, lines: streams.Lines, size: int, separator: str, title: str, line: int
) -> Iterator[bytes]:
    """`block` is the first, and comes after `line` lines. Each block ends with a line break."""
    while block:
        block = block if block.endswith(b"\n") else block + b"\n"
        raw = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(raw == QUOTE) if b'"' in block else np.zeros(0, int)
        is_standard = _is_standard(block, quotes, separator)
        if is_standard and len(quotes) % 2 and len(block) < streams.LONGEST_LINE:
            if rest := _rest_of_row(lines):
                block += rest
                continue
            is_standard = False
        if is_standard and not len(quotes) % 2:
            line += int(np.count_nonzero(raw == _NEWLINE))
        else:
            block, line = _rewritten(block, lines, separator, title, line)
        yield block
        block = lines.block(size)


def _rest_of_row(lines: streams.Lines) -> bytes:
    """The lines up to the one that closes an open quote, or nothing at the file's end."""
    rest = bytearray()
    while len(rest) < streams.LONGEST_LINE and (line := lines.block(0)):
        rest += line
        if line.count(b'"') % 2:
            break
    return bytes(rest)


def _is_standard(block: bytes, quotes: np.ndarray, separator: str) -> bool:
    """Whether quotes only open and close cells, and each line ends with a line feed."""
    raw, edges = np.frombuffer(block, np.uint8), np.zeros(256, bool)
    edges[[QUOTE, _RETURN, _NEWLINE, ord(separator)]] = True
    if b"\r" in block and ((raw[:-1] == _RETURN) & (raw[1:] != _NEWLINE)).any():
        return False
    if separator == " " and (b"  " in block or b"\n " in b"\n" + block):
        return False
    return bool(edges[raw[quotes[::2] - 1]].all() and edges[raw[quotes[1::2] + 1]].all())


def _rewritten(
    block: bytes, lines: streams.Lines, separator: str, title: str, line: int
) -> tuple[bytes, int]:
    """In the standard form, with the number of its last line. An odd quote must lose no row."""
    own = io.StringIO(streams.decoded(block, title), "").readlines()

    def with_later_lines() -> Iterator[str]:
        yield from own
        while more := lines.block(0):
            own.extend(later := io.StringIO(streams.decoded(more, title), "").readlines())
            yield from later

    dialect = {"delimiter": separator, "skipinitialspace": True}
    csv.field_size_limit(streams.LONGEST_LINE)
    reader, text = csv.reader(with_later_lines(), strict=True, **dialect), io.StringIO()  # type: ignore[arg-type]
    writer = csv.writer(text, delimiter=separator)
    while (start := reader.line_num) < len(own):
        try:
            row = next(reader)
        except csv.Error:
            if reader.line_num > start + 1 or own[start].count('"') % 2:
                raise InputError(
                    f"{title}, line {line + start + 1} has a quote that is not closed at its "
                    'cell\'s end. Remove it, or write each quote within a quoted cell as "".'
                ) from None
            row = next(csv.reader([own[start]], **dialect))  # type: ignore[arg-type]
        writer.writerow(row)
    return text.getvalue().encode(), line + len(own)
