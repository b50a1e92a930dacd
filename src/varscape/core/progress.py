"""Progress and messages, on standard error."""

import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TextIO, cast

LINE_SECONDS = 30  # between lines of progress, where no terminal can redraw a bar


class _BestEffort:
    """A stream whose failures are ignored, so that a closed pipe or a full log stops no work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


def tell(message: str, quiet: bool = False) -> None:
    if not quiet:
        print(message, file=_standard_error(), flush=True)


def _standard_error() -> TextIO:
    return cast(TextIO, _BestEffort(sys.stderr or io.StringIO()))


@contextmanager
def progress_bar(title: str, total: int, done: int, quiet: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar."""
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(file=_standard_error()),
        disable=quiet,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(f"{title} ({done:,} already stored)" if done else title, total=total)
        bar.update(task, completed=done)
        started = told = time.monotonic()

        def advance(count: int) -> None:
            nonlocal told
            bar.advance(task, count)
            if not bar.console.is_terminal and (now := time.monotonic()) > told + LINE_SECONDS:
                told, elapsed = now, timedelta(seconds=round(now - started))
                tell(f"{title}: {bar.tasks[0].completed:,.0f} of {total:,} after {elapsed}", quiet)

        yield advance
