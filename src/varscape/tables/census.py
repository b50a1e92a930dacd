"""Deciding once, from all of a column's cells, what it holds and how it is written."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from varscape.tables import dates
from varscape.tables.cells import MARKS, Cell, CellKind, Spelling, may_stand_in, parse
from varscape.tables.labels import identity
from varscape.tables.options import Reading

Role = Literal[
    "number", "probability", "flag", "step", "observation", "action", "key", "label", "text"
]
GUESSED = ("observation", "action", "key")
FEW_VALUES = 20  # an observation with more is numeric if most of its cells are
MOST_WHOLE_ACTIONS = 100
MOST_TYPOS = 0.05  # of the cells of an observation with few values
MOST_STRAY_CODES = 0.01  # of an observation's cells; with more, it holds codes
MIXED = "mixed"  # the separator of files that differ in it, and so may in their decimal marks
CODE = r"^\s*0\d+\s*$"  # such as 007


class Column(NamedTuple):
    """What is wanted of a column. `text` takes its cells as they are.

    A `step` is a number or a time, and an `observation` may also be a label. A `key` is a label,
    unless numbers spell it without loss. An `action` is a key, unless it has many numbers.
    """

    name: str
    role: Role
    may_be_empty: bool = False
    known: Spelling | None = None  # from the log that a policy was fitted on
    mend: str = ""  # a flag that makes it a label
    na_is_label: bool = False


class Form(NamedTuple):
    """Cells that say the same about their column."""

    kind: CellKind
    unit: str
    conventions: tuple[str, ...]
    is_ambiguous: bool


@dataclass
class Census:
    """It adds up over batches. `distinct` is None once there are too many to matter."""

    counts: Counter[Form] = field(default_factory=Counter)
    examples: dict[Form, str] = field(default_factory=dict)
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # of dates, by order
    distinct: set[str] | None = field(default_factory=set)
    codes: int = 0
    texts: int = 0  # cells that the source holds as text
    zeros: int = 0  # a bare 0 is written among amounts of any unit

    def count(self, text: str, cell: Cell, times: int) -> None:
        is_ambiguous = len(set(cell.values.values())) > 1
        form = Form(cell.kind, cell.unit, tuple(cell.values), is_ambiguous)
        if times:
            self.counts[form] += times
            self.examples.setdefault(form, text)
        if cell.kind == "time" and is_ambiguous:
            self._widen({order: (x, x) for order, x in cell.values.items()})

    def add(self, other: "Census", most_distinct: int) -> None:
        self.counts += other.counts
        self.examples = other.examples | self.examples
        self._widen(other.spans)
        self.codes += other.codes
        self.zeros += other.zeros
        self.texts += other.texts
        if self.distinct is not None and other.distinct is not None:
            self.distinct |= other.distinct
        if other.distinct is None or len(self.distinct or ()) > most_distinct:
            self.distinct = None

    def total(self, *kinds: CellKind, unit: str | None = None) -> int:
        return sum(n for f, n in self.counts.items() if f.kind in kinds and unit in (None, f.unit))

    def _widen(self, spans: dict[str, tuple[float, float]]) -> None:
        for order, (low, high) in spans.items():
            least, most = self.spans.get(order, (low, high))
            self.spans[order] = min(low, least), max(high, most)


class Verdict(NamedTuple):
    """`rivals` are other conventions that fit as well, and read `example` differently."""

    spelling: Spelling
    rivals: tuple[str, ...] = ()
    example: str = ""


def verdicts(
    columns: dict[str, Column], censuses: dict[str, Census], reading: Reading, separator: str
) -> dict[str, Verdict]:
    """A column whose own cells cannot tell its convention follows the rest of the table."""
    spellings = {a: _spelling(column, censuses[a], reading) for a, column in columns.items()}
    fits = {a: _best_fits(censuses[a], spellings[a], column.known) for a, column in columns.items()}
    shown = {fit[0] for fit in fits.values() if len(fit) == 1}
    return {
        a: _settled(column, censuses[a], spellings[a], fits[a], shown, reading, separator)
        for a, column in columns.items()
    }


def _spelling(column: Column, census: Census, reading: Reading) -> Spelling:
    """All but the convention."""
    kind = _kind(column, census)
    if kind == "label":
        return Spelling("label")
    known = column.known or Spelling(kind)
    unit = _commonest_unit(census, kind)
    if column.known and not may_stand_in(kind, unit, known):
        unit = known.unit
    date_format = (reading.date_format or known.date_format) if kind == "time" else ""
    return Spelling(kind, "", unit, date_format)


def _kind(column: Column, census: Census) -> Literal["number", "time", "label"]:
    role = column.role
    if role in ("label", "text"):
        return "label"
    numbers, times = census.total("number", "flag"), census.total("time")
    if role == "step" or (column.known and column.known.kind == "time"):
        return "time" if times > numbers else "number"
    if role not in GUESSED:
        return "number"
    filled, distinct = numbers + times + census.total("word"), census.distinct
    filled += census.total("absent", unit="word") * column.na_is_label
    if census.codes > MOST_STRAY_CODES * filled * (role == "observation") and not times:
        return "label"
    if role == "observation":
        kind: Literal["number", "time"] = "time" if times > numbers else "number"
        if distinct is None or len(distinct) > FEW_VALUES:
            fits = max(numbers, times) > filled / 2
        else:
            unit = _commonest_unit(census, kind)
            alike = census.total(kind, "flag", unit=unit) + census.zeros * bool(unit)
            fits = alike >= filled * (1 - MOST_TYPOS)
        return kind if fits and not _merges(distinct or ()) else "label"
    if distinct is None:
        return "number" if role == "action" and numbers > filled / 2 else "label"
    is_plain = 0 < census.total("number", unit="") == filled
    return "number" if is_plain and not _loses_digits(distinct) else "label"


def _commonest_unit(census: Census, kind: CellKind) -> str:
    units = Counter({"": -census.zeros * (kind == "number")})
    for form, count in census.counts.items():
        units[form.unit] += count * (form.kind == kind)
    return units.most_common(1)[0][0]


def _merges(texts: Iterable[str]) -> bool:
    """Whether different labels, such as the versions 1.1 and 1.10, would be one number."""
    decimals = {identity(text) for text in texts if re.fullmatch(r"\s*\d+\.\d+\s*", text)}
    return len({float(text) for text in decimals}) < len(decimals)


def _loses_digits(texts: set[str]) -> bool:
    """Programs write all decimals alike or drop final zeros, so 1.10 beside 1.9 is a label."""
    endings = {m[1] for text in texts if (m := re.fullmatch(r"\s*\d+\.(\d+)\s*", text))}
    is_padded = any(ending.rstrip("0") not in ("", ending) for ending in endings)
    is_long = any(re.fullmatch(r"\s*-?\d{16,}\s*", text) for text in texts)
    return is_long or (is_padded and len(set(map(len, endings))) > 1)


def _best_fits(census: Census, spelling: Spelling, known: Spelling | None) -> list[str]:
    """The conventions that fit the most cells."""
    if spelling.kind == "label":
        return []
    counts = dict.fromkeys(MARKS if spelling.kind == "number" else dates.ORDERS, 0)
    for form, count in census.counts.items():
        for convention in form.conventions if form.kind == spelling.kind else ():
            counts[convention] += count
    best = [convention for convention, count in counts.items() if count == max(counts.values())]
    # Most dates with short years could start with the year. Few do, and those then lie closest.
    widths = {order: high - low for order, (low, high) in census.spans.items() if order in best}
    year_first = dates.ORDERS[-1]
    if known and known.convention == year_first:
        return best
    if len(widths) > 1 and widths.pop(year_first, float("inf")) >= min(widths.values()):
        return [order for order in best if order != year_first]
    return best


def _settled(
    column: Column,
    census: Census,
    spelling: Spelling,
    fits: list[str],
    shown: set[str],
    reading: Reading,
    separator: str,
) -> Verdict:
    stated = {"number": reading.decimal, "time": dates.order_of(spelling.date_format)}
    is_needed = len(fits) > 1 or any(form.is_ambiguous for form in census.counts)
    if separator == MIXED and spelling.kind == "number" and not reading.decimal:
        for form in (form for form in census.counts if form.is_ambiguous):
            return Verdict(spelling, MARKS, census.examples[form])
    if convention := (is_needed and stated.get(spelling.kind)) or (len(fits) == 1 and fits[0]):
        return Verdict(spelling._replace(convention=convention))
    forms = (form for form in census.counts if form.kind == spelling.kind)
    doubtful = [census.examples[f] for f in forms if f.is_ambiguous or {*fits} - {*f.conventions}]
    if not doubtful or not fits:
        return Verdict(spelling)
    example, known = doubtful[0], column.known.convention if column.known else ""
    # Beside semicolons, 1.250 is often a thousand and more, whatever an earlier file had.
    hints = [shown, {known} - ({"."} if separator == ";" else set())]
    if "," not in example and separator in ("", ",") and not _may_group(census, example):
        hints.insert(1 if separator else 2, {"."})
    for hint in hints:
        if len(agreed := hint.intersection(fits)) == 1:
            return Verdict(spelling._replace(convention=agreed.pop()))
    return Verdict(spelling._replace(convention=fits[0]), tuple(fits[1:]), example)


def _may_group(census: Census, example: str) -> bool:
    """What writes 2.100 for 2.1 does not write 950 for 950.000."""
    bare = Form("number", parse(example).unit, MARKS, False)
    return bool(re.search(r"\.\d\d0", example)) and bare in census.counts
