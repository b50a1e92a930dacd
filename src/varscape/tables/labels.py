"""When two labels are the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from varscape.tables.cells import EMPTY, parse, text_of

Label = str | int | float | bool
MISSING = ""  # the label of an empty cell
_WHOLE = re.compile(r"(-?\d+)\.0+")


def cleaned(text: str) -> str:
    text = text.strip().strip("\0")
    if text in EMPTY:
        return MISSING
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def identity(label: object) -> str:
    """The same for 2, 2.0 and '2.0', and for True and 'TRUE'. But '1.1' is not '1.10'."""
    text = cleaned(label if isinstance(label, str) else text_of(label))
    if text.endswith("0") and (whole := _WHOLE.fullmatch(text)):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def merged(texts: Sequence[str]) -> list[str]:
    """Each of a column's distinct texts, in one spelling for each label."""
    identities = list(map(identity, texts))
    if all(x == MISSING or x.lstrip("-").isdigit() for x in identities):
        return identities
    shortest: dict[str, str] = {}
    for same, text in sorted(zip(identities, map(cleaned, texts), strict=True), reverse=True):
        shortest[same] = text
    return [shortest[same] for same in identities]


def typed(labels: Sequence[str]) -> Sequence[Label]:
    """Flags and long whole numbers, which were read as text, in their own type."""
    if set(map(str.lower, labels)) <= {"true", "false", MISSING}:
        return [label and label.lower() == "true" for label in labels]
    if all(re.fullmatch(r"0|-?[1-9]\d{0,18}|", x) and abs(int(x or 0)) < 2**63 for x in labels):
        return [label and int(label) for label in labels]
    return labels


class Positions:
    """Finds a label among known ones, however a file or a program has spelled it."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._exact = {label: i for i, label in enumerate(labels) if isinstance(label, str)}
        self._same = {identity(label): i for i, label in enumerate(labels)}
        cells = [parse(text_of(label)) for label in labels]
        self._absent = next((i for i, cell in enumerate(cells) if cell.kind == "absent"), -1)
        numeric = "number", "flag"
        values = [c.values.get(".") if c.kind in numeric and not c.unit else None for c in cells]
        counts = Counter(values)
        self._numbers = {x: i for i, x in enumerate(values) if x is not None and counts[x] == 1}

    def __call__(self, label: object) -> int:
        """−1 if it is new."""
        if isinstance(label, str) and label in self._exact:
            return self._exact[label]
        if (same := identity(label)) in self._same:
            return self._same[same]
        if isinstance(label, int | float | np.number | np.bool_) and abs(float(label)) < 2**53:
            return self._numbers.get(float(label), -1)  # a number has lost the zeros of 007 or 1.50
        return self._absent if parse(same).kind == "absent" else -1


def lookalikes(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two labels that are probably one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels:
        bare = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(". ")
        if (other := seen.setdefault(bare or label, label)) != label:
            return other, label
    return None
