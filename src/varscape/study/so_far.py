"""A running study's finished runs, as results in a folder of their own that others may read."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from varscape.core.errors import InputError
from varscape.core.folders import output_folder, remove_ours
from varscape.study.results import Results

FOLDER = "so-far"
FIRST_SECONDS, TIME_SHARE = 3.0, 0.05  # before the first; and of the study's time, at the most


class SoFar:
    def __init__(self, study_folder: Path) -> None:
        self._path, self._due = study_folder / FOLDER, time.monotonic() + FIRST_SECONDS

    def update(self, results: Callable[[], Results], now: bool = False) -> None:
        """A reader that holds the folder only puts it off."""
        if (started := time.monotonic()) < self._due and not now:
            return
        with suppress(InputError, OSError), output_folder(self._path, quiet=True) as folder:
            folder.write(results().files())
        ended = time.monotonic()
        self._due = ended + max(FIRST_SECONDS, (ended - started) / TIME_SHARE)

    def remove(self) -> None:
        remove_ours(self._path)


def latest(path: Path) -> Path:
    """In place of a study's folder, while that study is unfinished."""
    return path / FOLDER if any((path / FOLDER).glob("*.json")) else path
