"""The terms on which actions are given: which are allowed, and what they cost."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.checks import checked_number
from varscape.core.errors import InputError, suggest
from varscape.tables.cells import SEPARATOR
from varscape.tables.conversion import as_text
from varscape.tables.labels import Label, Positions, cleaned

MOST_ALLOWED_ENTRIES = 200_000_000  # distinct cells × actions


class Allowed(NamedTuple):
    """Each row's set of actions, as its position among the distinct `sets`."""

    codes: Ints
    sets: Bools

    @classmethod
    def of(cls, cells: pl.Series, labels: Sequence[Label]) -> "Allowed":
        if isinstance(cells.dtype, pl.List | pl.Array):
            cells = cells.cast(pl.List(pl.String)).list.join(SEPARATOR)
        texts = as_text(cells).fill_null("")
        distinct, position = texts.unique(maintain_order=True), Positions(labels)
        if len(distinct) * len(labels) > MOST_ALLOWED_ENTRIES:
            raise InputError(f"{len(distinct):,} different sets of allowed actions are too many.")
        sets = np.array([allowed_set(text, position, len(labels)) for text in distinct], bool)
        codes = texts.replace_strict(distinct, range(len(distinct))).to_numpy()
        return cls(codes, sets.reshape(-1, len(labels)))

    def at(self, rows: Ints | slice) -> Bools:
        return self.sets[self.codes[rows]]

    @property
    def varying(self) -> Ints:
        """The actions that only some rows may get."""
        sets = self.sets[np.unique(self.codes)]
        return np.flatnonzero(sets.any(axis=0) & ~sets.all(axis=0))


def allowed_set(cell: object, position: Positions, n_actions: int) -> Bools:
    """From labels, or their text. Empty text allows all, and new labels are passed over."""
    if cell is None or cell != cell or (isinstance(cell, str) and not cleaned(cell)):
        return np.ones(n_actions, bool)
    if isinstance(cell, str):
        cell = [cell] if position(cell) >= 0 else cell.split(SEPARATOR)
    places = [position(label) for label in (cell if isinstance(cell, Iterable) else [cell])]
    found = np.zeros(n_actions + 1, bool)
    found[places] = True
    return found[:-1]


def amounts_by_label[Key: Label](
    given: Mapping[Key, float] | Iterable[str], flag: str
) -> dict[Label, float]:
    """From a mapping, or from `LABEL=AMOUNT` as the command line has them."""
    texts = [given] if isinstance(given, str) else given
    pairs = (
        given.items()
        if isinstance(given, Mapping)
        else (str(x).rpartition("=")[::2] for x in texts)
    )
    return {label: checked_number(x, f"amount in {flag} LABEL=AMOUNT") for label, x in pairs}


def place_of(label: object, labels: Sequence[Label], flag: str) -> int:
    if (place := Positions(labels)(label)) < 0:
        raise InputError(f"{flag}: the log has no action '{label}'. {suggest(label, labels)}")
    return place


def costs_of(given: Mapping[str, float], labels: Sequence[Label], are_known: bool) -> Floats:
    """Labels that an earlier log made known need not be in this one."""
    costs, position = np.zeros(len(labels) + 1), Positions(labels)
    for label, amount in given.items():
        costs[position(label) if are_known else place_of(label, labels, "--cost")] = amount
    return costs[:-1]
