"""One observation from Python, as cells in the order of a policy's columns."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from varscape.core.errors import InputError
from varscape.data.structured import named_cells, parts_of
from varscape.tables.names import comparable


def cells_of(observation: object, names: Sequence[str]) -> Sequence[object]:
    """Whatever has names is matched by them. Anything else is taken in order."""
    if (named := _by_name(observation)) is None:
        cells = _in_order(observation)
        if len(cells) == len(names):
            return cells
    else:
        try:
            return [_single(named[name]) for name in names]
        except KeyError, ValueError:
            cells_by_name = named_cells({str(key): cell for key, cell in named.items()})
            flat = {comparable(name): cell for name, cell in cells_by_name.items()}
            if all(comparable(name) in flat for name in names):
                return [flat[comparable(name)] for name in names]
    needs = f"one value for each of {', '.join(names)}"
    raise InputError(f"An observation needs {needs}, not {observation!r:.200}.")


def named_cell(observation: object, name: str, is_optional: bool) -> object:
    named = {comparable(str(key)): cell for key, cell in (_by_name(observation) or {}).items()}
    if comparable(name) not in named and not is_optional:
        raise InputError(f"An observation needs '{name}' too, or else give `allowed=`.")
    cell = named.get(comparable(name))
    return _single(cell) if isinstance(cell, Mapping) else cell


def _by_name(observation: object) -> Mapping[object, object] | None:
    if isinstance(observation, Mapping):
        return observation
    if isinstance(observation, np.ndarray | np.void):
        fields = observation.dtype.names
        return {name: observation[name] for name in fields} if fields else None
    if isinstance(observation, list | str):
        return None
    # A named tuple, a row or table of pandas or Polars, or a table of Arrow
    for method in ("_asdict", "to_pydict", "to_dict"):
        if hasattr(observation, method):
            named: Mapping[object, object] = getattr(observation, method)()
            return named
    return None


def _single(cell: object) -> object:
    """A table of one row has a column of one cell."""
    if isinstance(cell, (float, int, str, bytes)) or not isinstance(cell, Iterable):
        return cell
    cells = cell.values() if isinstance(cell, Mapping) else cell
    (only,) = cells.ravel() if isinstance(cells, np.ndarray) else cells
    return _single(only)


def _in_order(observation: object) -> Sequence[object]:
    if isinstance(observation, np.ndarray):
        return observation.ravel().tolist()
    parts = (np.array(part, object).ravel() for _, part in parts_of(observation))
    return [cell for part in parts for cell in part]
