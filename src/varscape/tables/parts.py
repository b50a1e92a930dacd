"""What every kind of source gives the reader."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple, Protocol

import polars as pl

ROW = "row"  # in a batch, its place among the rows of its source
IS_SHORT = "is_short"  # the row ends before a wanted column
CELLS_AT_ONCE, FEWEST_ROWS_AT_ONCE = 2**21, 2**13
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)


class Batch(NamedTuple):
    """`cells` has `ROW`, counted from the batch's start, and perhaps `IS_SHORT`."""

    cells: pl.DataFrame
    length: int  # with the blank rows that were left out


# It may take the decimal marks of columns that hold plain numbers, to parse faster.
# An empty mark stands for whole numbers.
Load = Callable[[Mapping[str, str]], Batch]


class Part(Protocol):
    """One file, sheet or DataFrame. `separator` is empty unless it is delimited text."""

    title: str
    names: list[str]
    separator: str

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterable[Load]:
        """`wanted` maps aliases to positions. Each batch is parsed when called, on any thread."""


class RowError(Exception):
    """A fault in a row of a batch. The table knows where that row lies."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


def ready(batch: Batch) -> Load:
    return lambda _: batch


def rows_at_once(columns: int) -> int:
    return max(CELLS_AT_ONCE // max(columns, 1), FEWEST_ROWS_AT_ONCE)


def refuse_totals(row: int, cells: Iterable[object], is_label: Callable[[str], bool]) -> None:
    """A spreadsheet's last row may sum the others. `is_label` says if other rows have a word."""
    filled = [text for cell in cells if (text := str(cell).strip())]
    if len(filled) > 1 and _TOTAL.fullmatch(filled[0]) and not is_label(filled[0]):
        raise RowError(row, f"starts with '{filled[0]}', so it seems to sum the others. Remove it.")


class Widened:
    """A part with more columns, each the same in all its rows."""

    def __init__(self, part: Part, constants: Mapping[str, str | None]) -> None:
        self.title, self.separator = part.title, part.separator
        self.names = [*part.names, *constants]
        self._part, self._constants = part, dict(enumerate(constants.values(), len(part.names)))

    def batches(self, wanted: Mapping[str, int], keep_blank: bool) -> Iterable[Load]:
        constants = self._constants
        added = {a: pl.lit(constants[i], pl.String) for a, i in wanted.items() if i in constants}
        own = {alias: i for alias, i in wanted.items() if alias not in added} or {"any": 0}

        def widened(load: Load, marks: Mapping[str, str]) -> Batch:
            cells, length = load({alias: marks[alias] for alias in marks.keys() & own})
            return Batch(cells.with_columns(**added), length)

        return (partial(widened, load) for load in self._part.batches(own, keep_blank))
