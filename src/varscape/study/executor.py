"""Carrying out runs, here or on one process per core."""

import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

import loky

from varscape.study.families import family_name
from varscape.study.runs import Finished, Run, carry_out

BATCH_RUNS = 128
BATCH_SECONDS = 0.25
# Starting workers takes about a second, which a study this short would not win back.
STEPS_WITHOUT_WORKERS = 30_000_000
STEPS_PER_SET_UP = 30_000
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1"
)


class Executor:
    """Each worker is a pool of its own, so a crash is traced to its runs and costs no others."""

    def __init__(self, workers: int | None) -> None:
        self._size = workers or loky.cpu_count()
        self._pools: dict[int, Any] = {}

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(kill_workers=True)

    def execute(self, runs: Sequence[Run]) -> Iterator[list[Finished]]:
        queue = deque(runs)
        if not self._pools and _is_short(runs):
            while queue:
                batch = self._take(queue, set())
                finished = work_through(batch)
                queue.extendleft(reversed(batch[len(finished) :]))
                yield finished
        suspects: set[str] = set()
        busy: dict[Future[list[Finished]], tuple[int, list[Run]]] = {}
        while queue or busy:
            for slot in set(range(self._size)) - {slot for slot, _ in busy.values()}:
                if batch := self._take(queue, suspects):
                    busy[self._pool(slot).submit(work_through, batch)] = slot, batch
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                slot, batch = busy.pop(future)
                try:
                    finished = future.result()
                except BrokenExecutor:
                    self._pools.pop(slot).shutdown(kill_workers=True)
                    lost = "Its worker process died twice, perhaps for lack of memory."
                    finished = [Finished(r.key, None, lost) for r in batch if r.key in suspects]
                    suspects.update(run.key for run in batch)
                queue.extendleft(reversed(batch[len(finished) :]))
                yield finished

    def _take(self, queue: deque[Run], suspects: set[str]) -> list[Run]:
        """A run whose worker died goes alone, to learn whether it was the cause."""
        size = min(BATCH_RUNS, -(-len(queue) // (2 * self._size)))
        batch = [queue.popleft()] if queue else []
        while 0 < len(batch) < size and not {batch[0].key, queue[0].key} & suspects:
            batch.append(queue.popleft())
        return batch

    def _pool(self, slot: int) -> Any:
        if slot not in self._pools:
            self._pools[slot] = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
            )
        return self._pools[slot]


def work_through(batch: Sequence[Run]) -> list[Finished]:
    """Does the first runs of a batch, for as long as their results can wait to be stored."""
    deadline, finished = time.monotonic() + BATCH_SECONDS, []
    for run in batch:
        finished.append(carry_out(run))
        if time.monotonic() > deadline:
            break
    return finished


def _is_short(runs: Sequence[Run]) -> bool:
    """Users' own code always goes to a worker, where a crash cannot take the study with it."""
    recipes = Counter(run.recipe for run in runs)
    if any(r.code or family_name(r.agent) != "tabular" or not r.task.is_finite for r in recipes):
        return False
    steps = 0
    for recipe, count in recipes.items():
        per_unit = recipe.task.mdp().horizon if recipe.budget.unit == "episodes" else 1
        steps += count * (recipe.budget.total * per_unit + STEPS_PER_SET_UP)
    return steps <= STEPS_WITHOUT_WORKERS


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    threading.Thread(target=leave_with_parent, daemon=True).start()
