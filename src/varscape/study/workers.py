"""Worker processes on this machine."""

import importlib.util
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Protocol

import loky

from varscape.study.recipes import Recipe

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1"
)
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # loky would take a dataset for a leak
ACCELERATOR = -1  # the slot of the only process that may open a GPU
ON_THE_CPU = {"JAX_PLATFORMS": "cpu"}
PARENT_POLL_SECONDS = 0.2


class Workers(Protocol):
    """A slot runs one job at a time."""

    lost: type[BaseException]  # what a job raises when its worker has died

    @property
    def size(self) -> int: ...

    def prepare(self, recipes: Iterable[Recipe]) -> None: ...

    def submit[T](self, slot: int, function: Callable[..., T], *arguments: object) -> Future[T]: ...

    def first_done[T](self, jobs: Iterable[Future[T]]) -> Iterable[Future[T]]: ...

    def replace(self, slot: int) -> None: ...

    def cause(self, lost: BaseException) -> str:
        """What to report of a run that has lost its worker again."""

    def has_accelerator(self) -> bool: ...

    def prepare_data(self, work: Callable[[], None]) -> None:
        """Does `work` on this machine's CPU."""

    def close(self) -> None: ...


class LocalWorkers:
    """Each worker is a pool of its own, so a crash is traced to its runs and costs no others."""

    lost: type[BaseException] = BrokenExecutor

    def __init__(self, size: int | None) -> None:
        self.size: int = size or loky.cpu_count()
        self._pools: dict[int, loky.ProcessPoolExecutor] = {}
        self._has_accelerator: bool | None = None

    def prepare(self, recipes: Iterable[Recipe]) -> None:
        """These workers see the same files as the study."""

    def submit[T](self, slot: int, function: Callable[..., T], *arguments: object) -> Future[T]:
        if slot not in self._pools:
            variables = ONE_THREAD | NO_RESTARTS | ({} if slot == ACCELERATOR else ON_THE_CPU)
            self._pools[slot] = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=variables
            )
        try:
            pool: Executor = self._pools[slot]
            return pool.submit(function, *arguments)
        except BrokenExecutor:  # it died while idle
            self.replace(slot)
            return self.submit(slot, function, *arguments)

    def first_done[T](self, jobs: Iterable[Future[T]]) -> Iterable[Future[T]]:
        return wait(jobs, return_when=FIRST_COMPLETED).done

    def replace(self, slot: int) -> None:
        self._pools.pop(slot).shutdown(kill_workers=True)

    def cause(self, lost: BaseException) -> str:
        match re.findall(r"\{(\w+)\((-?\d+)\)\}", str(lost)):  # as in {SIGSEGV(-11)}
            case [("SIGKILL", _)]:
                how = ", from SIGKILL, which the system sends when memory runs out"
            case [(name, code)] if int(code) < 0:
                how = f", from {name} ({signal.strsignal(-int(code))})"
            case [(_, code)]:
                how = f", with exit status {code}"
            case _:
                how = ""
        return f"Its worker process died twice{how}."

    def has_accelerator(self) -> bool:
        """Its own worker is asked, because whoever asks takes hold of the device."""
        if self._has_accelerator is None:
            self._has_accelerator = _has_plugin() and self.submit(ACCELERATOR, _is_fast).result()
        return self._has_accelerator

    def prepare_data(self, work: Callable[[], None]) -> None:
        if _has_plugin():
            self.submit(0, work).result()
        else:
            work()

    def close(self) -> None:
        for slot in list(self._pools):
            self.replace(slot)


def _has_plugin() -> bool:
    return importlib.util.find_spec("jax_plugins") is not None


def _is_fast() -> bool:
    import jax

    return jax.default_backend() != "cpu"


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    threading.Thread(target=leave_with_parent, daemon=True).start()
