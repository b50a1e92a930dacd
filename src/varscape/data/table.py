"""The one reader of users' tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from varscape.core.checks import LARGEST_NUMBER
from varscape.core.errors import InputError
from varscape.data import cells, quick_pass, thorough_pass
from varscape.data.cells import Column
from varscape.data.table_file import TableFile, TableSource

__all__ = ["Column", "Table", "TableSource"]
CELLS_SAMPLED = 2_000
MOST_VECTOR_LABELS = 20


class Table(TableFile):
    """Queries see `rows`: the chosen columns, cleaned and checked. The file is streamed.

    A first pass assumes a file as programs write it. If any cell does not fit, a second one
    allows for how people and spreadsheets write, or names the cell.
    """

    def __init__(
        self,
        source: TableSource,
        expected: Sequence[str],
        drop_invalid: bool = False,
        exact_labels: bool | None = None,
    ) -> None:
        super().__init__(source, expected)
        self.dropped = 0
        self._drop_invalid, self._exact_labels = drop_invalid, exact_labels

    def kind_of(
        self, name: str, flags: cells.Kind = "number", na_is_label: bool = False
    ) -> cells.Kind:
        """What a column's first cells are, allowing for typos. Codes such as 007 are labels."""
        patterns = cells.NUMERIC, cells.FLAG_WORDS, r"0\d+|\d{16,}", cells.MISSING_WORDS
        shares = ", ".join(["avg(regexp_full_match(lower(cell), ?)::INT)"] * len(patterns))
        numbers, words, codes, missing, distinct = self._sampled(
            name, f"{shares}, count(DISTINCT cell)", *patterns
        )
        if words and words + numbers > 0.999:
            return flags
        known = 1 if na_is_label else 1 - (missing or 0)
        is_numeric = numbers is None or numbers > known * (0.5 if distinct > 20 else 0.95)
        return "number" if is_numeric and not codes else "label"

    def holds_vectors(self, name: str) -> bool:
        """Whether its first cells are many different lists of numbers, such as [0.1, 0.2]."""
        share, distinct = self._sampled(
            name, "avg(regexp_full_match(cell, ?)::INT), count(DISTINCT cell)", cells.VECTOR
        )
        return bool(distinct > MOST_VECTOR_LABELS and share > 0.9)

    def typical(self, name: str) -> float:
        """A number near most of a column's."""
        (median,) = self._sampled(name, "median(try_cast(replace(cell, ',', '.') AS DOUBLE))")
        return float(median) if median and abs(median) <= LARGEST_NUMBER else 0.0

    def has_more_groups(self, names: Sequence[str], limit: int) -> bool:
        """Whether the first rows alone hold over `limit` combinations of these columns' cells."""
        chosen = ", ".join(map(self.cell, names))
        for most in (CELLS_SAMPLED, limit):  # most tables are cleared by the small sample
            sample = f"SELECT DISTINCT * FROM (SELECT {chosen} FROM lenient LIMIT {2 * most})"
            with self.explaining_errors():
                if self.first(f"SELECT count(*) FROM ({sample})")[0] <= most:
                    return False
        return True

    @property
    def notes(self) -> list[str]:
        return [f"Rows dropped for an invalid cell: {self.dropped:,}."] * bool(self.dropped)

    def _sampled(self, name: str, summary: str, *parameters: str) -> tuple[Any, ...]:
        cell = cells.label(self.cell(name))
        sql = f"SELECT {summary} FROM (SELECT {cell} AS cell FROM lenient LIMIT {CELLS_SAMPLED})"
        with self.explaining_errors():
            return self.first(sql, *parameters)

    def read(self, columns: Mapping[str, Column], keep_holes: bool = False) -> pd.DataFrame:
        """With `keep_holes`, a dropped row stays in its place, with its invalid cells missing."""
        if (ready := quick_pass.ready_numbers(self, columns)) is not None:
            return ready
        frame = self.query(columns, "FROM rows")
        return self.db.execute("FROM all_rows").df() if keep_holes and self.dropped else frame

    def query(self, columns: Mapping[str, Column], sql: str) -> pd.DataFrame:
        """`columns` maps the names that `sql` uses to the user's.

        A label that `sql` uses must be in its result, where it is checked.
        """
        with self.explaining_errors():
            result = quick_pass.query(self, columns, sql)
            if result is None:
                result, self.dropped = thorough_pass.query(self, columns, sql, self._drop_invalid)
        if result.empty:
            raise InputError(f"{self.title} has no {'valid ' * bool(self.dropped)}rows.")
        for alias in (a for a in result if a in columns and columns[str(a)].kind == "label"):
            if not self._exact_labels and (pair := cells.lookalikes(result[alias].unique())):
                mend = "rename one" if self._exact_labels is None else "give --exact-labels"
                raise InputError(
                    f"{self.title}, column '{columns[str(alias)].name}' has both {pair[0]!r} and "
                    f"{pair[1]!r}. Spell them alike or, if they differ, {mend}."
                )
        return result
