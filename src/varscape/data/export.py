"""Writing CSV that a spreadsheet opens safely."""

import csv
import errno
import io
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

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
    """DuckDB writes numbers many times as fast as pandas does. What is missing is left empty."""
    import duckdb
    import pandas as pd

    header = rows_as_csv([], list(frame.columns))
    frame = frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        codes, labels = pd.factorize(frame[name])  # a missing cell's code is -1
        cells = [*(str(inert(label)) or None for label in labels), None]
        frame[name] = pd.Series(np.array(cells, object)[codes], frame.index, object)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        try:
            db.from_df(frame).write_csv(f"{folder}/rows.csv", header=False)
        except duckdb.IOException as error:
            problem = (
                "A temporary file could not be written. "
                "Check the free space there, or set TMPDIR to another folder"
            )
            raise OSError(errno.EIO, problem, tempfile.gettempdir()) from error
        yield header
        with Path(folder, "rows.csv").open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def rows_as_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> bytes:
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, columns))
    writer.writerows([inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()
