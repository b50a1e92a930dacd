"""One pass over a table's batches, on all cores, and again if its census says so."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from varscape.tables.cells import Spelling, text_of
from varscape.tables.census import GUESSED, MIXED, Census, Column, Verdict, verdicts
from varscape.tables.conversion import converted, most_distinct
from varscape.tables.options import Reading
from varscape.tables.parts import IS_SHORT, ROW, Batch, Load, ready

VALID = "valid"
FIRST_ROWS = 1_000
MOST_THREADS = 8  # each holds a block in memory
MERGED_ROWS = 2**17  # fewer are not worth merging before the end

Reduce = Callable[[pl.DataFrame], pl.DataFrame]
Loads = Iterable[tuple[int, Load]]  # each with the number of its part


class Fault(NamedTuple):
    row: int
    alias: str
    cell: str | None  # None if the row ends before it


@dataclass
class Pass:
    """Rows are numbered through all parts, and `starts` has each part's first."""

    spellings: dict[str, Spelling]
    censuses: dict[str, Census]
    frames: list[pl.DataFrame] = field(default_factory=list)
    fault: Fault | None = None
    length: int = 0
    starts: dict[int, int] = field(default_factory=dict)


@dataclass
class Scan:
    """Batches are converted as the first rows suggest, while every cell is counted.

    If the count says otherwise, all are read again. So no result depends on the rows' order.
    """

    columns: Mapping[str, Column]
    reading: Reading
    separator: str
    reduce: Reduce | None = None
    merge: Reduce | None = None
    whole: Pass = field(default_factory=lambda: Pass({}, {}))

    def run(self, loads: Callable[[], Loads]) -> dict[str, Verdict]:
        """Leaves the values in `whole`."""
        remaining = iter(loads())
        self.whole.starts[0] = 0
        part, load = next(remaining, (0, None))
        self.whole.starts[part] = 0
        if load is None:
            return {}
        first = load({})
        spellings, marks = self._suggested(first.cells)
        batches = chain([(part, ready(first))], remaining)
        while True:
            self._add_up(batches, spellings, marks)
            found = self._verdicts(self.whole)
            if all(_read_alike(spellings[a], found[a].spelling) for a in spellings):
                return found
            spellings = {alias: verdict.spelling for alias, verdict in found.items()}
            batches, marks = chain(loads()), {}

    def _suggested(self, cells: pl.DataFrame) -> tuple[dict[str, Spelling], dict[str, str]]:
        """Spellings by the first rows, and the decimal marks of columns that are plain numbers."""
        spellings = {
            a: Spelling("label") if c.role in ("label", "text") else c.known or Spelling()
            for a, c in self.columns.items()
        }
        if len(cells) < 10 * FIRST_ROWS:  # quicker to read as numbers, and again if need be
            return spellings, {}
        head = self.convert(Batch(cells.head(FIRST_ROWS), 0), spellings)
        found = self._verdicts(head)
        marks = {}
        for alias, (spelling, rivals, _) in found.items():
            # A guess may yet turn to labels, unless its first cells are many and have decimals.
            is_sure = self.columns[alias].role not in GUESSED or (
                spelling.convention and head.censuses[alias].distinct is None
            )
            is_sure = is_sure and not rivals and self.separator != MIXED
            if is_sure and spelling == Spelling("number", spelling.convention):
                marks[alias] = spelling.convention
        return {alias: verdict.spelling for alias, verdict in found.items()}, marks

    def convert(self, batch: Batch, spellings: dict[str, Spelling]) -> Pass:
        cells, values, done = batch.cells, {}, Pass(spellings, {}, length=batch.length)
        invalid = {IS_SHORT: cells[IS_SHORT]} if IS_SHORT in cells.columns else {}
        for alias, column in self.columns.items():
            date_format = self.reading.date_format or (column.known or Spelling()).date_format
            values[alias], done.censuses[alias] = converted(
                cells[alias], column, spellings[alias], date_format
            )
            if column.role != "text" and values[alias].has_nulls():
                invalid[alias] = values[alias].is_null()
        is_valid = pl.Series(np.ones(len(cells), bool))
        for alias, mask in invalid.items():
            if mask.any():
                is_valid &= ~mask
                at = int(mask.arg_max() or 0)
                if done.fault is None or cells[ROW][at] < done.fault.row:
                    cell = None if alias == IS_SHORT else text_of(cells[alias][at])
                    done.fault = Fault(cells[ROW][at], alias, cell)
        done.frames = [pl.DataFrame({ROW: cells[ROW], VALID: is_valid} | values)]
        return done

    def _add_up(
        self, batches: Loads, spellings: dict[str, Spelling], marks: dict[str, str]
    ) -> None:
        def work(load: Load) -> Pass:
            done = self.convert(load(marks), spellings)
            done.frames = list(map(self.reduce, done.frames)) if self.reduce else done.frames
            return done

        whole = self.whole = Pass(spellings, {alias: Census() for alias in self.columns})
        for part, result in _ahead((part, partial(work, load)) for part, load in batches):
            whole.starts.setdefault(part, whole.length)
            done = result()
            for alias, census in done.censuses.items():
                whole.censuses[alias].add(census, most_distinct(self.columns[alias]))
            if done.fault and not whole.fault:
                whole.fault = done.fault._replace(row=done.fault.row + whole.length)
            (frame,) = done.frames
            whole.frames.append(frame.with_columns(frame[ROW].cast(pl.Int64) + whole.length))
            whole.length += done.length
            if self.merge and sum(map(len, whole.frames)) > max(
                MERGED_ROWS, 2 * len(whole.frames[0])
            ):
                whole.frames = [self.values()]

    def values(self) -> pl.DataFrame:
        frame = pl.concat(self.whole.frames, how="vertical_relaxed")
        return self.merge(frame) if self.merge else frame

    def _verdicts(self, done: Pass) -> dict[str, Verdict]:
        return verdicts(dict(self.columns), done.censuses, self.reading, self.separator)


def _read_alike(used: Spelling, found: Spelling) -> bool:
    """No convention is found where none matters, and numbers with none are read with a point."""
    plain = used._replace(convention=used.convention or "." * (used.kind == "number"))
    return plain == found._replace(convention=found.convention or plain.convention)


def _ahead[Result](
    jobs: Iterable[tuple[int, Callable[[], Result]]],
) -> Iterator[tuple[int, Callable[[], Result]]]:
    """The same jobs in the same order, with the next few already running."""
    threads = min(pl.thread_pool_size() + 2, MOST_THREADS)  # spare ones fill the others' waits
    running: deque[tuple[int, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for key, job in jobs:
            running.append((key, pool.submit(job)))
            if len(running) > threads:
                key, future = running.popleft()
                yield key, future.result
        yield from ((key, future.result) for key, future in running)
