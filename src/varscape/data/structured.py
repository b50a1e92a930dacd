"""Observations made of parts, as Gymnasium's Dict and Tuple are, and the names of their cells."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from varscape.core.errors import InputError

Place = tuple[str | int, ...]  # the keys and positions that lead to a part


def named_cells(observation: object) -> dict[str, object]:
    """One observation's cells, under the names that a dataset of such observations gives them.

    `{"goal": 2, "arm": {"xy": [0.1, 0.2]}}` has `arm.xy_0`, `arm.xy_1` and `goal`. A tuple's parts
    are `obs_0`, `obs_1` and so on, as are the cells of a plain array.
    """
    parts = [(place, np.ravel(np.asarray(part)).tolist()) for place, part in parts_of(observation)]
    names = cell_names((place, len(cells)) for place, cells in parts)
    return dict(zip(names, (cell for _, cells in parts for cell in cells), strict=True))


def parts_of(value: object, place: Place = ()) -> Iterator[tuple[Place, object]]:
    """In Gymnasium's order, which sorts a mapping's keys unless it is an `OrderedDict`."""
    if isinstance(value, Mapping):
        for key in value if isinstance(value, OrderedDict) else sorted(value, key=sort_key):
            yield from parts_of(value[key], (*place, key))
    elif isinstance(value, tuple):
        for position, part in enumerate(value):
            yield from parts_of(part, (*place, position))
    else:
        yield place, value


def sort_key(key: str | int) -> tuple[bool, str | int]:
    return isinstance(key, str), key


def cell_names(sizes: Iterable[tuple[Place, int]]) -> list[str]:
    """For parts of these sizes, side by side."""
    names: list[str] = []
    for place, size in sizes:
        steps = "".join(f".{step}" if isinstance(step, str) else f"_{step}" for step in place)
        stem = steps[1:] if steps.startswith(".") else f"obs{steps}"
        names += [stem] if place and size == 1 else [f"{stem}_{i}" for i in range(size)]
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise InputError(f"Two parts of the observation would both be '{name}'. Rename one.")
    return names
