"""A tabular agent's state as named arrays, and back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from varscape.core.arrays import Array


def named_arrays(node: Any, name: str = "state") -> Iterator[tuple[str, Array]]:
    """Views of all that can change, so that writing into them restores it."""
    if isinstance(node, np.ndarray):
        for field in node.dtype.names or [""]:
            yield (f"{name}.{field}", node[field]) if field else (name, node)
    elif isinstance(node, tuple):
        for field, part in zip(getattr(node, "_fields", range(len(node))), node, strict=True):
            yield from named_arrays(part, f"{name}.{field}")


def restore(state: Any, saved: Mapping[str, Array]) -> bool:
    """Returns whether the saved arrays fit."""
    targets = dict(named_arrays(state))
    if {k: a.shape for k, a in targets.items()} != {k: a.shape for k, a in saved.items()}:
        return False
    for name, array in targets.items():
        array[...] = saved[name]
    return True
