"""Curves for TensorBoard, written by whichever process trains a run, as it goes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from varscape.core.arrays import Array, Ints

EVERY_SECONDS = 2.0
type Curves = Mapping[str, Array]


class Board:
    """One run's folder of events."""

    def __init__(self, folder: Path, marks: Ints) -> None:
        self._folder, self._marks, self._written = folder, marks, 0
        self.due = time.monotonic() + EVERY_SECONDS

    def write(self, curves: Curves, progress: float = np.inf) -> None:
        """The points up to `progress` that it has not written yet."""
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.record_writer import RecordWriter
        from tensorboardX.summary import scalar

        first, self._written = self._written, int(self._marks.searchsorted(progress, "right"))
        self.due, now = time.monotonic() + EVERY_SECONDS, time.time()
        if first == self._written:
            return
        if not first:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = RecordWriter(str(self._folder / f"events.out.tfevents.{now:.6f}.varscape"))
            self._file.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
            # TensorBoard then drops what an earlier try of this run wrote.
            start = Event(wall_time=now, step=0, session_log={"status": "START"})
            self._file.write(start.SerializeToString())
        for name, values in curves.items():
            for x, value in zip(self._marks[first : self._written], values[first:], strict=False):
                if np.isfinite(value):
                    event = Event(wall_time=now, step=int(x), summary=scalar(name, float(value)))
                    self._file.write(event.SerializeToString())
        self._file.flush()
        if self._written == len(self._marks):
            self._file.close()


_BOARDS: ContextVar[Sequence[Board]] = ContextVar("boards", default=())


@contextmanager
def watching(boards: Sequence[Board]) -> Iterator[None]:
    """One for each of the runs that advance together."""
    with _BOARDS.set(boards):
        yield


def show(member: int, curves: Callable[[], Curves], progress: int) -> None:
    """Training calls it now and then. It does nothing unless that run is watched."""
    for board in _BOARDS.get()[member : member + 1]:
        if time.monotonic() > board.due:
            board.write(curves(), progress)
