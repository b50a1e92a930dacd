"""SQL that turns a table's cells into numbers, flags and labels. An unusable cell is NULL."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from varscape.core.checks import LARGEST_NUMBER

Kind = Literal["number", "flag", "label", "id", "probability", "time", "text"]
NEEDS = {
    "number": "a finite number within ±1e100",
    "flag": "0, 1, true or false",
    "label": "a value",
    "id": "a value",
    "probability": "a probability above 0, and at most 1",
    "time": "a number, or a date and time such as 2027-01-31 09:30:00",
}
TEXTUAL = ("label", "id", "time", "text")
MISSING_WORDS = r"na|n/a|null|<na>|\\n"  # as R, pandas and databases write an empty cell
FLAG_WORDS = "true|false|yes|no"
# Cells that are meant as numbers, even if a unit or a stray mark will have them refused.
NUMERIC = r"[-+−(]?[$€£]?[.,]?\d[\d.,'’ \x{00A0}\x{202F}]*([eE][-+]?\d+)?[-%$€£)]?"
VECTOR = r"\[[-+\d.,eE\s]*\d\.\d[-+\d.,eE\s]*\]|\([-+\d.,eE\s]*\d\.\d[-+\d.,eE\s]*\)"
_OFFSET = r":\d\d(\.\d+)?[-+]\d\d(:?\d\d)?$"
_GAP = r"[ \x{00A0}\x{202F}''’]"
# Spellings that settle which mark is the decimal one, and those that fit both readings.
_SETTLES = r"[-+]?(\d*M(\d{1,2}|\d{4,})|(0|\d{4,})?M\d+|\d+(G\d{3})+M\d+|\d+(G\d{3}){2,})([eE].+)?"
POINT_ONLY = _SETTLES.replace("M", "[.]").replace("G", ",")
COMMA_ONLY = _SETTLES.replace("M", ",").replace("G", "[.]")
EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


class Column(NamedTuple):
    """Unlike labels, ids may differ by letter case alone."""

    name: str
    kind: Kind


def text(cell: str) -> str:
    return f"nullif(trim({cell}::VARCHAR), '')"


def digits(cell: str) -> str:
    """The cell with a plain minus sign, and no spaces between its groups of digits."""
    plain = f"replace({text(cell)}, '−', '-')"
    plain = rf"regexp_replace({plain}, '^\((.+)\)$|^(.+)-$', '-\1\2')"  # as accounts write it
    return rf"regexp_replace({plain}, '{_GAP}(\d{{3}})\b', '\1', 'g')"


def label(cell: str) -> str:
    return f"nullif(nullif(nullif(nullif({text(cell)}, 'nan'), 'NaN'), '#N/A'), 'inf')"


def required(values: Mapping[str, str]) -> str:
    """A select list that fails at an unusable cell."""
    return ", ".join(f"coalesce({x}, error('unusual')) AS {alias}" for alias, x in values.items())


def hasty(cell: str, kind: Kind, parsed_as: str | None, decimal_mark: str) -> str:
    """The quick reading, for cells as programs write them. Labels are left to check later."""
    if kind in TEXTUAL:
        return f"{cell}::VARCHAR" if kind == "label" else _textual(cell, kind)
    if parsed_as == "BOOLEAN":  # DuckDB would push a cast into the scan, where it fails
        return _checked(f"CASE {cell} WHEN true THEN 1::DOUBLE WHEN false THEN 0 END", kind)
    return _checked(cell if parsed_as else _plain_number(cell, decimal_mark), kind)


def spelled(cell: str, kind: Kind, decimal_mark: str) -> str:
    """The thorough reading, for cells as people and spreadsheets write them."""
    if kind in TEXTUAL:
        return _textual(cell, kind)
    group = {".": ",", ",": "."}[decimal_mark]
    value = digits(cell)
    grouped = rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal_mark}]\d*)?"
    ungrouped = f"""CASE WHEN NOT contains({value}, '{group}') THEN {value}
        WHEN regexp_full_match({value}, '{grouped}') THEN replace({value}, '{group}', '') END"""
    last = f"try_cast(replace({ungrouped}, ',', '.') AS DOUBLE)"
    plain, rest = _plain_number(cell, decimal_mark), f"coalesce({_word(text(cell))}, {last})"
    if kind == "flag":  # among numbers, such a letter is likelier a slip
        rest = f"coalesce({_word(text(cell), ('t', 'y'), ('f', 'n'))}, {rest})"
    # With coalesce, DuckDB would run the slow patterns on every cell.
    return _checked(f"CASE WHEN {plain} IS NULL THEN {rest} ELSE {plain} END", kind)


def _textual(cell: str, kind: Kind) -> str:
    if kind == "text":
        return f"coalesce({cell}::VARCHAR, '')"
    return _seconds(text(cell)) if kind == "time" else label(cell)


def _seconds(time: str) -> str:
    """A cast to TIMESTAMP ignores an offset or PM. One to TIMESTAMPTZ assumes the local zone."""
    zoned, bare = (f"epoch(try_cast({time} AS {kind}))" for kind in ("TIMESTAMPTZ", "TIMESTAMP"))
    return rf"""CASE WHEN regexp_matches({time}, '{_OFFSET}') THEN {zoned}
        WHEN NOT regexp_matches({time}, '(?i)[\d ][ap]m$') THEN {bare} END"""


def _plain_number(cell: str, decimal_mark: str) -> str:
    pointed = (
        cell if decimal_mark == "." else f"replace(replace({cell}::VARCHAR, '.', '?'), ',', '.')"
    )
    return f"coalesce(try_cast({pointed} AS DOUBLE), {_word(f'{cell}::VARCHAR')})"


def _word(
    cell: str, yes: tuple[str, str] = ("true", "yes"), no: tuple[str, str] = ("false", "no")
) -> str:
    return f"CASE WHEN lower({cell}) IN {yes} THEN 1 WHEN lower({cell}) IN {no} THEN 0 END"


def _checked(number: str, kind: Kind) -> str:
    if kind == "flag":
        return f"CASE {number} WHEN 1 THEN true WHEN 0 THEN false END"
    if kind == "probability":
        return f"CASE WHEN {number} BETWEEN 1e-100 AND 1 THEN {number} END"
    return f"CASE WHEN abs({number}) <= {LARGEST_NUMBER} THEN {number} END"


def lookalikes(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two labels that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels:
        bare = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(". \0")
        if (other := seen.setdefault(bare or label, label)) != label:
            return other, label
    return None
