"""A tabular agent's state as named arrays, and back."""

from collections.abc import Iterator, Mapping

import numpy as np

from varscape.core.arrays import Array

# Fields that older files hold under another name.
RENAMED = {"surprise": "prior_chance", "surprise_state": "prior_state"}
# Older files of vlm_plus have another planner. The next update plans again from their model.
EARLIER_PLANNER = "state.planner.status.untried"


def named_arrays(node: object, name: str = "state") -> Iterator[tuple[str, Array]]:
    """Views of all that can change, so that writing into them restores it."""
    if isinstance(node, np.ndarray):
        for field in node.dtype.names or [""]:
            yield (f"{name}.{field}", node[field]) if field else (name, node)
    elif isinstance(node, tuple):
        for field, part in zip(getattr(node, "_fields", range(len(node))), node, strict=True):
            yield from named_arrays(part, f"{name}.{field}")


def restore(state: object, saved: Mapping[str, Array]) -> bool:
    """Returns whether the saved arrays fit."""
    targets = dict(named_arrays(state))
    saved = {name if name in targets else _renamed(name): array for name, array in saved.items()}
    if EARLIER_PLANNER in saved:
        kept = (k for k, a in targets.items() if k in saved and saved[k].ndim == a.ndim)
        saved = targets | {k: saved[k] for k in kept}
    if {k: a.shape for k, a in targets.items()} != {k: a.shape for k, a in saved.items()}:
        return False
    for name, array in targets.items():
        array[...] = saved[name]
    return True


def _renamed(name: str) -> str:
    return ".".join(RENAMED.get(field, field) for field in name.split("."))
