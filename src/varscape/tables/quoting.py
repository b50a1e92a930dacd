"""Cutting delimited text into blocks of whole rows, quoted as RFC 4180 has it.

A parser that meets a stray quote may take the rows after it for one cell, and say nothing.
"""

import csv
import io
from collections.abc import Iterator

import numpy as np

from varscape.core.arrays import Ints
from varscape.tables import streams

QUOTE, _RETURN, _NEWLINE = b'"\r\n'


CACHED_BYTES = 2**18


class StrayQuoteError(Exception):
    def __init__(self, position: int) -> None:
        self.position = position  # of its line's start


def whole_rows(block: bytes, lines: streams.Lines, size: int, separator: str) -> Iterator[bytes]:
    """`block` is the first. Each block ends with a line break."""
    while block:
        start = lines.position - len(block)
        block = block if block.endswith(b"\n") else block + b"\n"
        raw = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(raw == QUOTE) if b'"' in block else np.zeros(0, int)
        is_standard, is_open = _is_standard(block, quotes, separator), len(quotes) % 2
        may_go_on = is_standard and is_open and len(block) < streams.LONGEST_LINE
        if may_go_on and (rest := _rest_of_row(lines)):
            block += rest
            continue
        yield block if is_standard and not is_open else _rewritten(block, start, lines, separator)
        block = lines.block(size)


def count(block: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`, and other threads can run meanwhile."""
    raw, starts = np.frombuffer(block, np.uint8), range(0, len(block), CACHED_BYTES)
    return sum(int(np.count_nonzero(raw[i : i + CACHED_BYTES] == ord(character))) for i in starts)


def rows_of(block: bytes, separator: str) -> tuple[Ints, Ints]:
    """Where each row ends, and its number of cells. Polars would let a shifted row pass."""
    whole, has_quotes, is_quoted = np.frombuffer(block, np.uint8), b'"' in block, False
    pieces, separators = [], np.zeros(len(block) // 64 * 8 + 8, np.uint8)
    for start in range(0, len(block), CACHED_BYTES):
        raw = whole[start : start + CACHED_BYTES]
        is_end, is_separator = raw == _NEWLINE, raw == ord(separator)
        if has_quotes:
            is_outside = np.logical_xor.accumulate(raw == QUOTE) == is_quoted
            is_end, is_separator = is_end & is_outside, is_separator & is_outside
            is_quoted = not is_outside[-1]
        pieces.append(is_end.nonzero()[0] + start)
        bits = np.packbits(is_separator, bitorder="little")
        separators[start // 8 :][: len(bits)] = bits
    # Counting 64 bytes at a time is several times as fast as a running sum.
    ends, words = np.concatenate(pieces), separators.view("<u8")
    counts = np.bitwise_count(words).cumsum(dtype=np.int64).take(at := ends >> 6)
    counts -= np.bitwise_count(words.take(at) >> (ends & 63).view(np.uint64))
    return ends, np.diff(counts, prepend=0) + 1


def _rest_of_row(lines: streams.Lines) -> bytes:
    """The lines up to the one that closes an open quote, or nothing at the file's end."""
    rest = bytearray()
    while len(rest) < streams.LONGEST_LINE and (line := lines.block(0)):
        rest += line
        if line.count(b'"') % 2:
            break
    return bytes(rest)


def _is_standard(block: bytes, quotes: Ints, separator: str) -> bool:
    """Whether quotes only open and close cells, and each line ends with a line feed."""
    raw, edges = np.frombuffer(block, np.uint8), np.zeros(256, bool)
    edges[[QUOTE, _RETURN, _NEWLINE, ord(separator)]] = True
    if b"\r" in block and ((raw[:-1] == _RETURN) & (raw[1:] != _NEWLINE)).any():
        return False
    if separator == " " and (b"  " in block or b"\n " in b"\n" + block):
        return False
    return bool(edges[raw[quotes[::2] - 1]].all() and edges[raw[quotes[1::2] + 1]].all())


def _rewritten(block: bytes, position: int, lines: streams.Lines, separator: str) -> bytes:
    """In the standard form. An odd quote is read as text, if that can lose no row."""
    own = io.StringIO(streams.decoded(block, lines.title), "").readlines()

    def with_later_lines() -> Iterator[str]:
        yield from own
        while more := lines.block(0):
            own.extend(later := io.StringIO(streams.decoded(more, lines.title), "").readlines())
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
                raise StrayQuoteError(position + len("".join(own[:start]).encode())) from None
            row = next(csv.reader([own[start]], **dialect))  # type: ignore[arg-type]
        writer.writerow(row)
    return text.getvalue().encode()
