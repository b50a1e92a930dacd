"""A text file as blocks of whole lines in UTF-8, whatever its compression and encoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from varscape.core.errors import InputError

BLOCK_BYTES = 2**23
LONGEST_LINE = 2**26


class Lines:
    def __init__(self, file: IO[bytes] | IO[str], title: str) -> None:
        self._file, self.title = file, title
        self.position = 0  # the bytes that were handed out

    def block(self, size: int) -> bytes:
        """At least `size` bytes, up to a line's end. Empty at the file's end."""
        try:
            parts = self._file.read(size), self._file.readline(LONGEST_LINE)
        except UnicodeError:
            raise wrong_encoding(self.title) from None
        except MemoryError:
            raise
        except Exception as error:  # each compression has errors of its own
            raise InputError(f"{self.title} is damaged or cut short: {error}") from None
        if len(parts[1]) == LONGEST_LINE:
            raise InputError(f"{self.title} has a line past the limit of {LONGEST_LINE:,} bytes.")
        block = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
        block = block if self.position else block.removeprefix(codecs.BOM_UTF8)
        self.position += len(block)
        return block


@contextmanager
def opened(path: Path, title: str, encoding: str | None) -> Iterator[Lines]:
    from xopen import xopen

    with xopen(path, "rb", threads=0) as file:
        yield Lines(io.TextIOWrapper(file, encoding, newline="") if encoding else file, title)


def line_at(lines: Lines, position: int) -> int:
    """The number of the line that starts there, counted from the file's start."""
    count = 1
    while (left := position - lines.position) > 0 and (block := lines.block(BLOCK_BYTES)):
        count += len(block[:left].splitlines())
    return count


def decoded(block: bytes, title: str) -> str:
    try:
        return block.decode()
    except UnicodeError:
        raise wrong_encoding(title) from None


def wrong_encoding(title: str) -> InputError:
    return InputError(
        f"{title} is not UTF-8 text, or not in the encoding given. Save it as 'CSV UTF-8', or name "
        "its encoding, as in --encoding cp1252 or --encoding utf-16."
    )
