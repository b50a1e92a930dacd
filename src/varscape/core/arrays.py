"""Array types for signatures, and helpers for code that takes NumPy or JAX arrays."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]  # with named fields
Array = NDArray[Any]  # only where any type of element will do
if TYPE_CHECKING:
    import jax

type Tensor = jax.Array | Array  # for code that runs in training and in acting alike


class ArrayLibrary(Protocol):
    def __getattr__(self, function: str) -> Callable[..., Tensor]: ...


def namespace(array: Tensor | float) -> ArrayLibrary:
    """`numpy` or `jax.numpy`, whichever the array belongs to."""
    is_numpy = isinstance(array, np.ndarray | np.generic | float | int)
    return sys.modules["numpy" if is_numpy else "jax.numpy"]
