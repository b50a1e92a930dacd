"""A user's table: its columns by name, and their values."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from varscape.core.errors import InputError, suggest
from varscape.tables import labels
from varscape.tables.cells import Spelling, parse
from varscape.tables.census import GUESSED, MIXED, Column, Verdict
from varscape.tables.conversion import NEEDS
from varscape.tables.names import comparable
from varscape.tables.options import Reading
from varscape.tables.parts import ROW, Batch, Part, RowError, ready
from varscape.tables.scanning import FIRST_ROWS, Fault, Loads, Reduce, Scan
from varscape.tables.sources import TableSource, parts_of, title_of
from varscape.tables.typed import Sheet

HEAD_ROWS = 20_000  # at least; enough to show a few hundred repeats among a million users


class Table:
    """After a read, `verdicts` says what each of its columns was found to hold."""

    def __init__(
        self, source: TableSource, expected: Sequence[str], reading: Reading | None = None
    ) -> None:
        self.source, self.title, self.reading = source, title_of(source), reading or Reading()
        with _explained(self.title):
            self._parts = parts_of(source, expected, self.reading)
        self.columns = self._parts[0].names
        self._positions = [_positions(part) for part in self._parts]
        separators = {part.separator for part in self._parts}
        self._separator = MIXED if len(separators - {""}) > 1 else max(separators)
        self._has_types = separators == {""} and not isinstance(self._parts[0], Sheet)
        self._starts: dict[int, int] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.held_text: set[str] = set()  # aliases of columns that a typed source holds as text
        for part, positions in zip(self._parts, self._positions, strict=True):
            if odd := (positions.keys() ^ self._positions[0].keys()) - {""}:
                raise InputError(
                    f"{part.title} and {self._parts[0].title} do not have the same columns: only "
                    f"one has '{min(odd)}'. Choose files by a pattern, as in 'logs/day*.csv'."
                )

    def has(self, name: str) -> bool:
        return bool(name) and comparable(name) in self._positions[0]

    def position(self, name: str, flag: str = "", part: int = 0) -> int:
        names, title = self._parts[part].names, self._parts[part].title
        alike = self._positions[part].get(comparable(name), [])
        found = [i for i in alike if names[i] == name] or alike
        if not found:
            mend = f" Name it with {flag}." if flag else ""
            raise InputError(
                f"{title} has no column '{name}'.{mend} {suggest(name, filter(None, names))}"
            )
        if len(found) > 1:
            raise InputError(f"{title} has {len(found)} columns named '{name}'. Rename one.")
        return found[0]

    def own_name(self, name: str) -> str:
        return self.columns[self.position(name)]

    def matching(self, names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
        """With each wildcard's columns in its place, apart from those that are `taken`."""
        taken, found = set(map(comparable, taken)), []
        for name in names:
            if self.has(name) or not set(name) & set("*?["):
                found.append(name)
                continue
            pattern = "".join(comparable(x) if x in " _" else x.casefold() for x in name)
            free = [x for x in self.columns if x and comparable(x) not in taken]
            matches = [
                x for x in free if fnmatchcase(comparable(x), pattern) or fnmatchcase(x, name)
            ]
            if not matches:
                raise InputError(
                    f"{self.title} has no column like '{name}'. {suggest(name, self.columns)}"
                )
            found += matches
        return list(dict.fromkeys(found))

    def read(
        self,
        columns: Mapping[str, Column],
        reduce: Reduce | None = None,
        merge: Reduce | None = None,
        keep_blank: bool = False,
        restart: Callable[[], None] = lambda: None,
    ) -> pl.DataFrame:
        """The columns under their aliases, with `ROW` and `VALID`. An invalid cell is null.

        It is an error too, unless the reading drops invalid rows. To stream, give `reduce`, which
        sums up a batch, and `merge`, which sums up such sums. Both keep a `ROW`. `restart` is
        called before each pass, for a `reduce` that keeps more on the side.
        """

        def loads() -> Loads:
            restart()
            for i, part in enumerate(self._parts):
                wanted = {alias: self.position(c.name, part=i) for alias, c in columns.items()}
                with _explained(part.title):
                    for load in part.batches(wanted, keep_blank):
                        yield i, _explained(part.title)(load)

        return self._scanned(
            Scan(columns, self.reading, self._separator, reduce, merge), loads, True
        )

    def interpret(self, cells: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
        """As `read`, for `text` columns that were read and grouped, in the order of `ROW`."""
        load = ready(Batch(cells, 0))
        scan = Scan(columns, self.reading, self._separator)
        return self._scanned(scan, lambda: [(0, load)], False)

    def head(self, names: Sequence[str]) -> tuple[dict[str, pl.Series], bool]:
        """The first cells of these columns as they are, and whether those are all."""
        frames: list[pl.DataFrame] = []
        for i, part in enumerate(self._parts):
            wanted = {f"c{at}": self.position(name, part=i) for at, name in enumerate(names)}
            with _explained(part.title), suppress(RowError):  # a full read will name it
                for load in part.batches(wanted, False):
                    if sum(map(len, frames)) >= HEAD_ROWS:
                        return _by_name(frames, names), False
                    frames.append(load({}).cells.select(*wanted))
        return _by_name(frames, names), True

    def times_or_nothing(self, cells: pl.Series, name: str) -> pl.Series:
        """Some cells of a column as steps. Each that cannot be read so is null."""
        scan = Scan({"x": Column(name, "step")}, self.reading, self._separator)
        scan.run(lambda: [(0, ready(Batch(pl.DataFrame({"x": cells}).with_row_index(ROW), 0)))])
        return scan.values()["x"]

    def typical(self, column: Column) -> float:
        """A number near most of a column's first ones."""
        cells = self.head([column.name])[0][column.name].head(FIRST_ROWS)
        values = self.times_or_nothing(cells, column.name).drop_nulls()
        return float(np.median(values)) if len(values) else 0.0

    def distinct_labels(
        self, texts: pl.Series, name: str, limit: float = math.inf
    ) -> tuple[pl.Series, list[str]]:
        """Each cell's position among the labels, and those in order. Ids have no `name`."""
        distinct = texts.unique().drop_nulls()
        if len(distinct) > limit:
            raise InputError(
                f"{self.title}, column '{self.own_name(name)}' has {len(distinct):,} distinct "
                f"labels, past the limit of {limit:,}. Leave it out, or group its values."
            )
        merged = labels.merged(distinct.to_list())
        known = sorted(set(merged))
        if name and not self.reading.exact_labels and (pair := labels.lookalikes(known)):
            raise InputError(
                f"{self.title}, column '{self.own_name(name)}' has both {pair[0]!r} and "
                f"{pair[1]!r}. Spell them alike or, if they differ, give --exact-labels."
            )
        places = {label: i for i, label in enumerate(known)}
        codes = pl.Series([places[label] for label in merged], dtype=pl.Int64)
        return texts.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int64), known

    def places(self, first: int, second: int) -> str:
        one, other = (re.split(r", row (?=\d+[a-z ]*$)", self.place(x)) for x in (first, second))
        if one[0] != other[0]:
            return f"{self.place(first)} and {self.place(second)}"
        return f"{one[0]}: rows {one[1].split()[0]} and {other[1]}"

    def place(self, row: int) -> str:
        i = max(part for part, start in self._starts.items() if start <= row)
        below = " below the header" * bool(self._parts[i].separator)
        return f"{self._parts[i].title}, row {row - self._starts[i] + 1}{below}"

    def ambiguity(self, column: Column, verdict: Verdict) -> InputError:
        fault = (
            "may have a decimal mark or a thousands separator. Say which mark is the decimal "
            "one, with --decimal '.' or --decimal ','."
        )
        if verdict.spelling.kind == "time":
            orders = " or the ".join([verdict.spelling.convention, *verdict.rivals])
            gap, year = re.findall(r"\d([-/.])", verdict.example)[0], "%y"
            year = "%Y" if re.search(r"\d[-/.] ?\d{4}", verdict.example) else year
            formats = [gap.join([*first, year]) for first in (("%d", "%m"), ("%m", "%d"))]
            fault = f"may have the {orders}. Say which, as in --date-format {' or '.join(formats)}"
        return InputError(
            f"{self.title}, column '{self.own_name(column.name)}': '{verdict.example}' {fault}"
        )

    def _scanned(self, scan: Scan, loads: Callable[[], Loads], is_whole: bool) -> pl.DataFrame:
        try:
            found = scan.run(loads)
        except RowError as error:
            self._starts = scan.whole.starts
            raise InputError(f"{self.place(scan.whole.length + error.row)} {error.fault}") from None
        self._starts = scan.whole.starts if is_whole else self._starts
        self.verdicts |= found
        for alias, verdict in found.items():
            column = scan.columns[alias]
            # Steps only give an order, which may be the same either way.
            if verdict.rivals and (column.role, verdict.spelling.kind) != ("step", "time"):
                raise self.ambiguity(column, verdict)
            if scan.whole.censuses[alias].texts and self._has_types:
                self.held_text.add(alias)
        if (fault := scan.whole.fault) and not self.reading.drop_invalid:
            raise self._invalid(fault, scan.columns, found)
        if not any(map(len, scan.whole.frames)):
            raise InputError(f"{self.title} has no rows.")
        return scan.values()

    def _invalid(
        self, fault: Fault, columns: Mapping[str, Column], found: Mapping[str, Verdict]
    ) -> InputError:
        mend = "Mend or remove that row, or give --drop-invalid"
        if fault.cell is None:
            short = f"has fewer cells than the header's {len(self.columns)}"
            short = short if self._separator else "is not a whole JSON object"
            return InputError(f"{self.place(fault.row)} {short}. {mend}.")
        column, spelling = columns[fault.alias], found[fault.alias].spelling
        holds = f"holds '{fault.cell:.60}'" if fault.cell.strip() else "is empty or NaN"
        as_labels = column.mend and column.role in GUESSED and spelling.kind != "label"
        return InputError(
            f"{self.place(fault.row)}, column '{self.own_name(column.name)}' {holds}, but needs "
            f"{_needs(column, spelling, fault.cell)}. {mend}."
            + f" If the column holds labels, give {column.mend}."
            * bool(as_labels)
        )


def _by_name(frames: list[pl.DataFrame], names: Sequence[str]) -> dict[str, pl.Series]:
    empty = [pl.Series(dtype=pl.String)] * len(names)
    columns = pl.concat(frames, how="vertical_relaxed").get_columns() if frames else empty
    return dict(zip(names, columns, strict=True))


def dropped_note(count: int) -> list[str]:
    return [f"Rows dropped for an invalid cell: {count:,}."] * bool(count)


def _needs(column: Column, spelling: Spelling, text: str) -> str:
    cell = parse(text, spelling.date_format)
    if column.known and column.known.kind == "time" and spelling.kind == "number":
        return f"{NEEDS['time']}, or seconds since 1970"
    if cell.kind == spelling.kind and cell.unit != spelling.unit:
        unit = spelling.unit or ("no unit" if cell.kind == "number" else "no time zone")
        return f"a {cell.kind} with {unit}, as the rest of the column has"
    if cell.kind == spelling.kind and spelling.convention not in (*cell.values, ""):
        way = "the" if cell.kind == "time" else "the decimal mark"
        return f"a {cell.kind} with {way} '{spelling.convention}', as the rest of the column has"
    return NEEDS.get(column.role if column.role != "number" else "", NEEDS[spelling.kind])


def _positions(part: Part) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for i, name in enumerate(part.names):
        positions[comparable(name)].append(i)
    return dict(positions)


@contextmanager
def _explained(title: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{title} cannot be read: {str(error).splitlines()[0]:.400}") from None
