"""Row-wise NumPy work on large arrays, in pieces that fit a processor's cache."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from varscape.core.arrays import Array

CHUNK_ROWS, CHUNK_NUMBERS = 2_048, 2**21
FEWEST_SHARED = 3  # chunks; fewer are done before threads have started
MOST_THREADS = 8  # more only queue for the interpreter
_BLAS_LIMIT = threading.Lock()  # the limit is the whole process's, so callers take turns


def in_chunks(function: Callable[..., Array], *arrays: Array, width: int = 1) -> Array:
    """Takes over BLAS's threads, which would speed up the matrix products alone.

    `width` is the most numbers that the function holds for one row.
    """
    rows = min(CHUNK_ROWS, CHUNK_NUMBERS // width + 1)
    starts = range(0, max(len(arrays[0]), 1), rows)

    def chunk(start: int) -> Array:
        return function(*(array[start : start + rows] for array in arrays))

    if len(starts) < FEWEST_SHARED:
        return np.concatenate(list(map(chunk, starts)))
    with _BLAS_LIMIT:
        blas = ThreadpoolController().select(user_api="blas")
        threads = min((library["num_threads"] for library in blas.info()), default=1)
        with blas.limit(limits=1), ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
            return np.concatenate(list(pool.map(chunk, starts)))
