"""Writing CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_ONCE = 2**16
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def inert(value: object) -> object:
    """Text that would run as a formula gets a leading apostrophe. Flags are `true` or `false`."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def frame_as_csv(frame: "pd.DataFrame") -> Iterator[bytes]:
    """Polars writes numbers many times as fast as pandas does. What is missing is left empty."""
    import pandas as pd
    import polars as pl

    def written(column: "pd.Series[float]") -> pl.Series:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return pl.Series(column.to_numpy(), nan_to_null=True)
        codes, labels = pd.factorize(column)  # a missing cell's code is -1
        cells = [*(str(inert(label)) or None for label in labels), None]
        return pl.Series(cells, dtype=pl.String).gather(codes)

    yield rows_as_csv([], list(frame.columns))
    columns = {f"c{i}": written(column) for i, (_, column) in enumerate(frame.items())}
    for rows in pl.DataFrame(columns).iter_slices(ROWS_AT_ONCE):
        rows.write_csv(text := io.BytesIO(), include_header=False)
        yield text.getvalue()


def rows_as_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> bytes:
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, columns))
    writer.writerows([inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()
