"""What one cell can mean. Files, DataFrames and single observations are all read by this.

`1.250` and `01/02/27` mean different things under different conventions, so a cell has a value
for each convention that fits it. `tables.census` chooses one for a whole column.
"""

import math
import re
from collections.abc import Mapping
from datetime import date, time, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from varscape.core.checks import LARGEST_NUMBER
from varscape.tables import dates

SEPARATOR = "|"  # between the labels of a cell that holds several
MARKS = (".", ",")
YES_OR_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
LETTERS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0}  # among numbers, they are likelier a slip
# How programs write an empty cell. These are never a label.
EMPTY = frozenset(["", "nan", "NaN", "NaT", "<NA>", "#N/A", "\\N"])
# Among numbers these are empty too, but among labels they may mean something: NA is a region.
_ABSENT = re.compile(r"(?i:na|n/a|n\.a\.|null|nan)|None|[-–—?.]|#[A-Z/0]+[!?]|#N[VD]|Err:\d+")
_PLAIN_SIGNS = str.maketrans("−–－．，\u00a0\u202f\u2009", "---.,   ")
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|Rs\.?|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
_NUMBER = re.compile(
    rf"""(?P<bracket>\()?(?P<sign>[-+])?(?P<before>{_CURRENCY})?\ ?(?P<inner>[-(])?
    (?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{{3}}))*)(?P<exponent>[eE][-+]?\d+)?(?P<minus>-)?
    \ ?(?P<after>[%‰$€£¥₹₩₽]|°?[^\W\d_]{{1,12}}(?:/[^\W\d_]{{1,8}})?\.?|°)?(?P<closed>\))?""",
    re.VERBOSE,
)
# In prices, a dash stands for zeros: 12,- is 12,00, and $ - is $ 0.
_NO_CENTS = re.compile(r"(?<=\d[.,])--?(?!\d)")
_NO_AMOUNT = re.compile(rf"({_CURRENCY}) *-|- *([$€£])")
_GROUPS = r"(G\d\d)*G\d{3}|(G\d{3})+|([ '’]\d{3})+"  # the first as in India
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d?\d?({_GROUPS}))([{mark}]\d*)?".replace("G", f"[{group}]"))
    for mark, group in (".,", ",.")
}
_GROUPING = {mark: str.maketrans(mark, ".", f"{group} '’") for mark, group in (".,", ",.")}
SECONDS_SINCE_1970 = (1e8, 1e11)  # from 1973 on
_SHARES = {"%": 100, "‰": 1_000}

CellKind = Literal["number", "time", "flag", "absent", "word"]


class Cell(NamedTuple):
    """`values` has one for each decimal mark, or order of a date, that fits."""

    kind: CellKind
    unit: str
    values: Mapping[str, float]


class Spelling(NamedTuple):
    """What a column holds, and how it is written. A policy keeps one for each observation."""

    kind: Literal["number", "time", "label"] = "number"
    convention: str = ""  # the decimal mark or the order of a date, if any cell depends on one
    unit: str = ""
    date_format: str = ""


@lru_cache(maxsize=2**17)
def parse(text: str, date_format: str = "") -> Cell:
    text = text.strip(" \t\r\n\0\u00a0")
    if text in EMPTY or _ABSENT.fullmatch(text):
        return Cell("absent", "" if text in EMPTY else "word", {})
    if text.lower() in YES_OR_NO:
        return Cell("flag", "", dict.fromkeys(MARKS, YES_OR_NO[text.lower()]))
    text = text if text.isascii() else text.translate(_PLAIN_SIGNS)
    if date_format and (found := dates.read_formatted(text, date_format)):
        return Cell("time", *found)
    if ":" not in text and (number := _number(text)):
        return number
    found = dates.read_time(text) if len(text) < 80 else None
    return Cell("time", *found) if found else Cell("word", "", {})


def _number(text: str) -> Cell | None:
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return Cell("number", "", dict.fromkeys(MARKS, math.inf))
    if nothing := _NO_AMOUNT.fullmatch(text):
        return Cell("number", nothing[1] or nothing[2], dict.fromkeys(MARKS, 0.0))
    text = " ".join(_NO_CENTS.sub("00", text).split())
    found = _NUMBER.fullmatch(text) if len(text) < 400 else None
    if not found or bool(found["closed"]) != ("(" in text):
        return None
    # Accounts write a loss as (12.50) or 12.50-.
    is_negative = found["sign"] == "-" or found["inner"] or found["minus"] or found["closed"]
    unit = " ".join(filter(None, found.group("before", "after"))).rstrip(".")
    values = {
        mark: float(found["digits"].translate(_GROUPING[mark]) + (found["exponent"] or ""))
        / _SHARES.get(unit, 1)
        * (-1 if is_negative else 1)
        for mark in MARKS
        if _DIGITS[mark].fullmatch(found["digits"])
    }
    if found["exponent"] and "." in values and found["digits"].count(".") == 1:
        values.pop(",", None)  # nobody groups the digits before an exponent
    return Cell("number", unit, values) if values else None


def value_of(text: str, spelling: Spelling) -> float | None:
    """NaN if the cell is empty, and None if it does not fit the spelling."""
    kind, unit, values = parse(text, spelling.date_format)
    if kind == "absent":
        return math.nan
    if (kind == "time") != (spelling.kind == "time") or kind == "word":
        return None
    value = values.get(spelling.convention or (dates.ORDERS[0] if kind == "time" else "."))
    if value is None or abs(value) > LARGEST_NUMBER:
        return None
    return value if unit == spelling.unit or (kind, unit, value) == ("number", "", 0) else None


def number_of(cell: object, spelling: Spelling) -> float | None:
    """As `value_of`, for one cell from Python, which has no column to show its spelling."""
    if isinstance(cell, (float, int, np.integer, np.floating, np.bool_)):  # a union takes 2 µs
        number, (low, high) = float(cell), plain_range(spelling)
        return None if number < low or number > high else number
    text = text_of(cell)
    kind, unit, values = parse(text, spelling.date_format)
    usual = [spelling.convention, "." * ("," not in text)]
    fitting = [c for c in usual if c in values] or [c for c in values if c != dates.ORDERS[-1]]
    if not set(usual) & set(fitting) and len({values[c] for c in fitting}) > 1:
        return None
    own = spelling._replace(convention=next(iter(fitting or values), ""))
    if kind == "number" and not unit:
        value = value_of(text, Spelling("number", own.convention))
        return None if value is None else number_of(value, spelling)
    return value_of(text, own._replace(unit=unit) if may_stand_in(kind, unit, spelling) else own)


def may_stand_in(kind: str, unit: str, known: Spelling) -> bool:
    """Whether cells in this unit serve a policy that was fitted on the `known` one."""
    return dates.TIME_OF_DAY not in (unit, known.unit) if kind == "time" else not unit


def plain_range(known: Spelling | None) -> tuple[float, float]:
    """Of plain numbers in such a column. Days and milliseconds must not pass for seconds."""
    is_dated = known and known.kind == "time" and known.unit != dates.TIME_OF_DAY
    return SECONDS_SINCE_1970 if is_dated else (-LARGEST_NUMBER, LARGEST_NUMBER)


def text_of(cell: object) -> str:
    """A value from Python, as a file would hold it."""
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, timedelta | np.timedelta64):
        return text_of(np.timedelta64(cell) / np.timedelta64(1, "s"))
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    if isinstance(cell, date | time | np.datetime64):
        text = re.sub(r"(\.\d*[1-9])0+$|\.0+$", r"\1", re.sub(r"(?<=\d)T", " ", str(cell)))
        return text.removesuffix(" 00:00:00")
    if isinstance(cell, list) or (isinstance(cell, np.ndarray) and cell.ndim):
        return f"[{', '.join(map(str, cell))}]"
    return str(cell)
