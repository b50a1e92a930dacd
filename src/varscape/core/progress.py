"""Progress and messages, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def tell(message: str, quiet: bool = False) -> None:
    if not quiet:
        print(message, file=sys.stderr, flush=True)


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
        console=console.Console(stderr=True),
        disable=quiet,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(f"{title} ({done:,} already stored)" if done else title, total=total)
        bar.update(task, completed=done)
        yield lambda count: bar.advance(task, count)
