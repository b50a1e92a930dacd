"""Array types for signatures, and helpers for code that takes NumPy or JAX arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]  # with named fields
Array = NDArray[Any]  # only where any type of element will do
Tensor = Any  # a NumPy or JAX array


def namespace(array: Tensor) -> Any:
    """`numpy` or `jax.numpy`, whichever the array belongs to."""
    return np if isinstance(array, np.ndarray | np.generic | float) else array.__array_namespace__()
