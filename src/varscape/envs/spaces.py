"""Gymnasium's types, and numbering the elements of a discrete space."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, TypedDict

import gymnasium

from varscape.core.checks import checked_index
from varscape.core.errors import InputError, suggest

# What an environment shows and takes is known only once it is made.
Env = gymnasium.Env[Any, Any]
Space = gymnasium.Space[Any]
Info = dict[str, object]  # what `reset` takes as options, and `reset` and `step` return
Elements = Space | int | Sequence[Hashable]  # a space, a count, or labels
LARGEST_COUNT = 10**12  # as for every count in the settings


class Described(TypedDict):
    """A `Numbering` as JSON."""

    labels: list[Hashable]
    parts: list[tuple[int, int]]
    is_single: bool


class Numbering:
    """Maps labels, a Discrete or MultiDiscrete space, or a Tuple of Discrete ones, to 0..size−1."""

    def __init__(self, space: Elements, what: str) -> None:
        self._what, self._labels = what, list(space) if isinstance(space, list | tuple) else []
        self._positions = {label: number for number, label in enumerate(self._labels)}
        is_plain = all(isinstance(label, str | int | float) for label in self._labels)
        if len(self._positions) < len(self._labels) or not is_plain:
            raise InputError(f"The {what}s must be distinct strings or numbers.")
        if not isinstance(space, gymnasium.Space):
            last = checked_index(len(self._labels) or space, LARGEST_COUNT, f"number of {what}s", 1)
            space = gymnasium.spaces.Discrete(last + 1)
        self._parts = discrete_parts(space)
        if not self._parts:
            raise InputError(f"This agent needs discrete {what}s, but their space is {space}.")
        self._is_single = isinstance(space, gymnasium.spaces.Discrete)
        self.size = math.prod(size for size, _ in self._parts)

    def number(self, element: Any) -> int:
        if self._labels:
            if not isinstance(element, Hashable) or element not in self._positions:
                hint = suggest(element, self._labels)
                raise InputError(f"Unknown {self._what} {element!r}. {hint}")
            return self._positions[element]
        if self._is_single:
            return checked_index(element, self.size, self._what, self._parts[0][1])
        if not hasattr(element, "__len__") or len(element) != len(self._parts):
            raise InputError(f"The {self._what} needs {len(self._parts)} parts, not {element!r}.")
        number = 0
        for value, (size, start) in zip(element, self._parts, strict=True):
            number = number * size + checked_index(value, size, self._what, start)
        return number

    def element(self, number: int) -> Hashable:
        if self._is_single:
            return self._labels[number] if self._labels else number + self._parts[0][1]
        values = []
        for size, start in reversed(self._parts):
            number, position = divmod(number, size)
            values.append(position + start)
        return tuple(reversed(values))

    def described(self) -> Described:
        return {"labels": self._labels, "parts": self._parts, "is_single": self._is_single}


def space_from(described: Described) -> Elements:
    parts = [gymnasium.spaces.Discrete(size, start=start) for size, start in described["parts"]]
    space = parts[0] if described["is_single"] else gymnasium.spaces.Tuple(parts)
    return described["labels"] or space


def discrete_parts(space: Space) -> list[tuple[int, int]]:
    """The size and first value of each part. A space that is not discrete has none."""
    spaces = gymnasium.spaces
    if isinstance(space, spaces.Discrete):
        return [(int(space.n), int(space.start))]
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return list(zip(space.nvec.tolist(), space.start.tolist(), strict=True))
    if isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
        return [part for inner in space for part in discrete_parts(inner)]
    return []
