"""SQL that turns a table's cells into numbers, flags and labels. An unusable cell is NULL."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

from varscape.core.settings import LARGEST_NUMBER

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
FLAG_WORDS = "true|false|yes|no"
# Cells that are meant as numbers, even if a unit or a stray mark will have them refused.
NUMERIC = r"[-+−(]?[$€£]?[.,]?\d[\d.,'’ \x{00A0}\x{202F}]*([eE][-+]?\d+)?[-%$€£)]?"
_GAP = r"[ \x{00A0}\x{202F}''’]"
# Spellings that settle which mark is the decimal one, and those that fit both readings.
_SETTLES = r"[-+]?(\d*M(\d{1,2}|\d{4,})|(0|\d{4,})?M\d+|\d+(G\d{3})+M\d+|\d+(G\d{3}){2,})([eE].+)?"
POINT_ONLY = _SETTLES.replace("M", "[.]").replace("G", ",")
COMMA_ONLY = _SETTLES.replace("M", ",").replace("G", "[.]")
EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def text(cell: str) -> str:
    return f"nullif(trim({cell}::VARCHAR), '')"


def digits(cell: str) -> str:
    """The cell with a plain minus sign, and no spaces between its groups of digits."""
    plain = f"replace({text(cell)}, '−', '-')"
    plain = rf"regexp_replace({plain}, '^\((.+)\)$|^(.+)-$', '-\1\2')"  # as accounts write it
    return rf"regexp_replace({plain}, '{_GAP}(\d{{3}})\b', '\1', 'g')"


def scanned(cell: str, kind: Kind, is_flag: bool) -> str:
    """For cells that the scan has parsed. A cast of a flag would be pushed into it, and fail."""
    as_number = f"CASE {cell} WHEN true THEN 1::DOUBLE WHEN false THEN 0 END"
    return _checked(as_number if is_flag else cell, kind)


def plain(cell: str, kind: Kind) -> str:
    """The quick reading, for cells as programs write them."""
    if kind in ("label", "id"):  # ids may differ by letter case alone
        return f"nullif(nullif(nullif(nullif({text(cell)}, 'nan'), 'NaN'), '#N/A'), 'inf')"
    if kind == "text":
        return f"coalesce({cell}::VARCHAR, '')"
    if kind == "time":
        return f"epoch(try_cast({text(cell)} AS TIMESTAMP))"
    word = f"CASE lower({cell}::VARCHAR) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    return _checked(f"coalesce(try_cast({cell} AS DOUBLE), {word})", kind)


def spelled(cell: str, kind: Kind, decimal_mark: str) -> str:
    """The thorough reading, for cells as people and spreadsheets write them."""
    if kind in TEXTUAL:
        return plain(cell, kind)
    group = {".": ",", ",": "."}[decimal_mark]
    value = digits(cell)
    grouped = rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal_mark}]\d*)?"
    ungrouped = f"""CASE WHEN NOT contains({value}, '{group}') THEN {value}
        WHEN regexp_full_match({value}, '{grouped}') THEN replace({value}, '{group}', '') END"""
    number = f"""CASE WHEN lower({value}) IN ('true', 'yes') THEN 1
        WHEN lower({value}) IN ('false', 'no') THEN 0
        ELSE try_cast(replace({ungrouped}, ',', '.') AS DOUBLE) END"""
    return _checked(number, kind)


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
