"""Finding a table's header, below any title or comments."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from varscape.tables.names import COMMENT_MARK, comparable

SEPARATORS = ",;\t| "
LINES_SEARCHED, CELLS_SEARCHED = 200, 20_000


class Header(NamedTuple):
    merit: tuple[int, int]  # how many expected names it has, and how many names
    row: int
    names: list[str]


def find_header(rows: Iterable[Sequence[str]], expected: Sequence[str]) -> Header | None:
    """The first row that holds the most of the `expected` names."""
    wanted, best, searched = set(map(comparable, expected)), None, 0
    for number, row in enumerate(islice(rows, LINES_SEARCHED)):
        names = [cell.strip() for cell in row]
        merit = len(wanted.intersection(map(comparable, names))), sum(map(bool, names))
        if any(names) and (best is None or merit > best.merit):
            if names[0] not in expected:
                names[0] = COMMENT_MARK.sub("", names[0])
            best = Header(merit, number, names)
        if (searched := searched + len(row)) > CELLS_SEARCHED and number > 10:
            break
    return best


def find_delimited_header(text: str, expected: Sequence[str]) -> tuple[Header, str, int] | None:
    """Also the separator, and the number of lines up to the header's end."""
    found = []
    for separator in SEPARATORS:
        source = text.replace("\n# ", "\n").removeprefix("# ") if separator == " " else text
        ends: list[int] = []
        if header := find_header(_rows(source, separator, ends), expected):
            found.append((header, separator, ends[header.row]))
    # Names and labels hold spaces, so a space separates only where nothing else does as well.
    return max(found, key=lambda x: (x[0].merit[0], x[1] != " ", x[0].merit[1]), default=None)


def _rows(text: str, separator: str, ends: list[int]) -> Iterator[list[str]]:
    """Notes the line that each ends on."""
    reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # at a very long cell, the rows before it still tell
        for row in reader:
            ends.append(reader.line_num)
            yield row
