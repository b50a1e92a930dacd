"""Which learned policies a user's function asks, so that none is judged on its own rows unseen."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ASKED: ContextVar[set[object] | None] = ContextVar("asked", default=None)


def note(policy: object) -> None:
    if (asked := _ASKED.get()) is not None:
        asked.add(policy)


@contextmanager
def watching() -> Iterator[set[object]]:
    asked: set[object] = set()
    with _ASKED.set(asked):
        yield asked
