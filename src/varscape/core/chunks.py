"""Row-wise NumPy work on large arrays, in pieces that fit a processor's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from varscape.core.arrays import Array
from varscape.core.blas import one_blas_thread

CHUNK_ROWS, CHUNK_NUMBERS = 2_048, 2**21
FEWEST_SHARED = 3  # chunks; fewer are done before threads have started
MOST_THREADS = 8  # more only queue for the interpreter


def in_chunks(function: Callable[..., Array], *arrays: Array, width: int = 1) -> Array:
    """Takes over BLAS's threads, which would speed up the matrix products alone.

    `width` is the most numbers that the function holds for one row.
    """
    rows = min(CHUNK_ROWS, CHUNK_NUMBERS // width + 1)
    starts = range(0, max(len(arrays[0]), 1), rows)

    def chunk(start: int) -> Array:
        found = np.asarray(function(*(array[start : start + rows] for array in arrays)))
        return found if found.base is None else found.copy()  # a view would hold all of its base

    if len(starts) < FEWEST_SHARED:
        return np.concatenate(list(map(chunk, starts)))
    with one_blas_thread() as threads, ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
        return np.concatenate(list(pool.map(chunk, starts)))
