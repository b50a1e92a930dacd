"""The command line: parse arguments, call the Python API, print."""

import gc
import io
import sys

from varscape.cli import logs, studies
from varscape.cli.app import app
from varscape.core.errors import InputError, RunError

__all__ = ["app", "logs", "main", "studies"]


def main() -> None:
    gc.set_threshold(100_000)  # at the default, collecting takes a tenth of start-up
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack ρ or a user's label
    try:
        app(prog_name="varscape")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"Error: {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # and as long again at exit
