"""Finding the separator and the header of a delimited text file."""

import csv
import gzip
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, tee
from pathlib import Path
from typing import IO, Any, NamedTuple

from varscape.core.errors import InputError

SEPARATORS = ",;\t|"
LINES_SEARCHED = 200
MAX_LINE_LENGTH = 2_000_000


class Header(NamedTuple):
    path: Path
    separator: str
    names: list[str]
    lines: int  # up to and including the header
    sample: list[list[str]]

    def first_stray_quote(self) -> int | None:
        """The first line that leaves a quote open, in a row that breaks the rules of quoting."""
        with _opened(self.path) as file:
            lines, copies = tee(islice(file, self.lines, None))
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            while True:
                start, is_broken = reader.line_num, False
                try:
                    next(reader)
                except StopIteration:
                    return None
                except csv.Error:
                    is_broken = True
                first, *more = islice(copies, reader.line_num - start)
                if is_broken and (more or first.count('"') % 2):
                    return self.lines + start + 1


def comparable(name: object) -> str:
    """Letter case and spacing do not tell column names apart."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip('"').casefold())


def split_names(names: Any) -> Any:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return names


def find_header(path: Path, expected: Sequence[str]) -> Header:
    """The first line, under any separator, that holds the most of the `expected` names."""
    lines = _first_lines(path)
    wanted = {comparable(name) for name in expected}
    best: tuple[tuple[int, int], Header] | None = None
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows: list[tuple[list[str], int]] = []
        with suppress(csv.Error):  # at a very long cell, the rows before it still tell
            rows.extend(([cell.strip() for cell in row], reader.line_num) for row in reader)
        for number, (cells, line) in enumerate(rows):
            found = len(wanted & {comparable(cell) for cell in cells})
            merit = (found, sum(map(bool, cells)))
            if any(cells) and (best is None or merit > best[0]):
                best = (
                    merit,
                    Header(path, separator, cells, line, [r for r, _ in rows[number + 1 :]]),
                )
    if best is None:
        raise InputError(f"{path} is empty.")
    return best[1]


def _opened(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", newline="")


def _first_lines(path: Path) -> list[str]:
    try:
        with _opened(path) as file:
            return list(islice(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), LINES_SEARCHED))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None
