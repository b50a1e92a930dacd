"""The command line: parse arguments, call the Python API, print."""

import errno
import gc
import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from varscape.cli import logs, studies
from varscape.cli.app import app
from varscape.core.errors import InputError, RunError
from varscape.core.plugins import explained, users_line
from varscape.core.progress import tell

__all__ = ["app", "logs", "main", "studies"]


def main() -> None:
    gc.set_threshold(100_000)  # at the default, collecting takes a tenth of start-up
    _prepare_output()
    try:
        try:
            app(prog_name="varscape")
        finally:
            _flush(sys.stdout, "standard output")
    except (InputError, RunError) as error:
        tell(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        sys.exit(1)  # a reader such as `head` has seen enough
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Check the free space there, then run the command again." * is_full
        place = f"{error.filename}: " if error.filename else ""
        tell(f"Error: {place}{error.strerror or error}.{advice}")
        sys.exit(2)
    except Exception as error:
        if not users_line(error):
            raise
        tell(f"Error: {explained(error)}")
        sys.exit(1)
    finally:
        with suppress(OSError):
            _flush(sys.stderr, "standard error")
        gc.freeze()  # and as long again at exit


def _prepare_output() -> None:
    if isinstance(out := sys.stdout, io.TextIOWrapper):
        if isinstance(out.buffer, io.RawIOBase):  # unbuffered, it would ignore a short write
            buffer = io.BufferedWriter(out.buffer)
            sys.stdout = out = io.TextIOWrapper(buffer, out.encoding, line_buffering=True)
        out.reconfigure(errors="backslashreplace")  # a terminal may lack ρ or a user's label


def _flush(stream: TextIO | None, name: str) -> None:
    """What cannot be written is dropped, or Python would try again at exit and complain."""
    if stream:
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            error.filename = name
            raise
