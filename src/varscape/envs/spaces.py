"""Numbering the elements of a discrete Gymnasium space."""

import math
from typing import Any

import gymnasium

from varscape.core.checks import checked_index
from varscape.core.errors import InputError


class Numbering:
    """Maps a Discrete or MultiDiscrete space, or a Tuple of Discrete ones, to 0..size−1."""

    def __init__(self, space: gymnasium.Space[Any] | int, what: str) -> None:
        self._what = what
        if not isinstance(space, gymnasium.Space):
            space = gymnasium.spaces.Discrete(
                checked_index(space, 10**12, f"number of {what}s", start=1) + 1
            )
        self._parts = discrete_parts(space)
        if not self._parts:
            raise InputError(f"This agent needs discrete {what}s, but their space is {space}.")
        self._is_single = not isinstance(
            space, gymnasium.spaces.Tuple | gymnasium.spaces.MultiDiscrete
        )
        self.size = math.prod(size for size, _ in self._parts)

    def number(self, element: Any) -> int:
        if self._is_single:
            return checked_index(element, self.size, self._what, self._parts[0][1])
        if not hasattr(element, "__len__") or len(element) != len(self._parts):
            raise InputError(f"The {self._what} needs {len(self._parts)} parts, not {element!r}.")
        number = 0
        for value, (size, start) in zip(element, self._parts, strict=True):
            number = number * size + checked_index(value, size, self._what, start)
        return number

    def element(self, number: int) -> Any:
        values = []
        for size, start in reversed(self._parts):
            number, position = divmod(number, size)
            values.append(position + start)
        return values[0] if self._is_single else tuple(reversed(values))


def discrete_parts(space: Any) -> list[tuple[int, int]]:
    """The size and first value of each part. A space that is not discrete has none."""
    spaces = gymnasium.spaces
    if isinstance(space, spaces.Discrete):
        return [(int(space.n), int(space.start))]
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return list(zip(space.nvec.tolist(), space.start.tolist(), strict=True))
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return [(int(part.n), int(part.start)) for part in space]
    return []
