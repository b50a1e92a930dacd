"""A Gymnasium observation space, as the columns of a dataset."""

from collections import OrderedDict
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.structured import Place, cell_names, parts_of, sort_key

NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class ObservationColumns:
    """One column for each cell of each part, in the order of `gymnasium.spaces.flatten`."""

    def __init__(self, space: Space[object]) -> None:
        parts: dict[Place, Space[object]] = {}
        for place, part in parts_of(_nested(space)):
            if not isinstance(part, NUMERIC):
                where = f"its part '{cell_names([(place, 1)])[0]}'" if place else "it"
                raise InputError(f"An observation must be numbers, but {where} is {part}.")
            parts[place] = part
        sizes = {place: int(np.prod(part.shape or ())) for place, part in parts.items()}
        by_key = sorted(sizes, key=lambda place: [*map(sort_key, place)])
        self.names = cell_names(sizes.items())
        self.names_by_key = cell_names((place, sizes[place]) for place in by_key)
        self.spaces = [part for place, part in parts.items() for _ in range(sizes[place])]
        self.has_keys = any(isinstance(step, str) for place in parts for step in place)
        self._places = list(parts)

    def row(self, observation: object) -> Array:
        """A copy, because some environments reuse their arrays."""
        if self._places == [()]:
            return np.array(observation).ravel()
        return np.concatenate([part.ravel() for part in self._parts(observation)])

    def rows(self, observations: object) -> Array:
        """From parts that each hold one row a step."""
        return np.hstack([part.reshape(len(part), -1) for part in self._parts(observations)])

    def _parts(self, value: Any) -> list[Array]:
        return [np.asarray(reduce(getitem, place, value)) for place in self._places]


def _nested(space: Space[object]) -> object:
    if isinstance(space, spaces.Dict):
        return OrderedDict((key, _nested(part)) for key, part in space.spaces.items())
    return tuple(map(_nested, space.spaces)) if isinstance(space, spaces.Tuple) else space
