"""Array types for signatures, and helpers for code that takes NumPy or JAX arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
CHUNK_ROWS = 96
Tensor = Any  # a NumPy or JAX array


def in_chunks(function: Callable[..., Array], *arrays: Array) -> Array:
    """Row by row, a few at a time, so that a network's layers stay in the processor's cache."""
    starts = range(0, max(len(arrays[0]), 1), CHUNK_ROWS)
    return np.concatenate([function(*(a[i : i + CHUNK_ROWS] for a in arrays)) for i in starts])


def namespace(array: Tensor) -> Any:
    """`numpy` or `jax.numpy`, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray | np.generic | float) else array.__array_namespace__()
