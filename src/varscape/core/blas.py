"""Holding BLAS to one thread. Its threads gain little on small products, and where other processes
are busy, they wait for each other many times as long as the work takes."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _Limit:
    """It is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._undo = threading.Lock(), ExitStack()
        self._callers = self._threads = 0

    @cached_property
    def _blas(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[int]:
        """Gives the number of threads that BLAS had."""
        with self._lock:
            if not self._callers:
                self._threads = min((x["num_threads"] for x in self._blas.info()), default=1)
                self._undo.enter_context(self._blas.limit(limits=1))
            self._callers += 1
        try:
            yield self._threads
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._undo.close()


one_blas_thread = _Limit().held
