"""Scores that differ only by rounding are one score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Array, Floats

Cell = TypeVar("Cell")
FLOAT32_ROUNDING = 2.0**-20  # eight last places, just under one part in a million
FLOAT64_ROUNDING = 1e-12
MOST_SPELLINGS = 2  # of one number, beside float32's: summed in float64 from either kind


def tied(samples: Sequence[ArrayLike]) -> list[Floats]:
    """The samples, with each group of scores that only rounding parts set to one value.

    Seeds that agree exactly have no spread, so any test would call the last bit significant.
    """
    parts = [np.asarray(sample, float) for sample in samples]
    sizes = [len(part) for part in parts]
    values, owners = np.concatenate(parts), np.repeat(np.arange(len(parts)), sizes)
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.append(True, _gaps(ordered, FLOAT32_ROUNDING)))[: len(values)]
    ends = np.append(starts, len(values))[1:]
    for start, end in np.column_stack([starts, ends])[ordered[starts] < ordered[ends - 1]]:
        group = order[start:end]
        if _is_one_score(values[group], owners[group]):
            values[group] = min(np.unique(values[group]).tolist(), key=lambda x: len(repr(x)))
    return np.split(values, np.cumsum(sizes)[:-1])


def tied_means(samples: Sequence[Floats]) -> list[float]:
    """Each sample's mean, tied on the evidence of the samples themselves."""
    return [float(x[-1]) for x in tied([np.append(sample, sample.mean()) for sample in samples])]


def tied_rows(rows: Sequence[Mapping[str, Cell]], metric: str) -> list[dict[str, Cell | float]]:
    """Runs, with their values of `metric` tied. Each agent's runs are one sample."""
    copies: list[dict[str, Cell | float]] = [dict(row) for row in rows]
    agents: dict[object, list[dict[str, Cell | float]]] = defaultdict(list)
    for row in copies:
        if row.get(metric) is not None:
            agents[row.get("agent")].append(row)
    samples = [np.array([row[metric] for row in runs]) for runs in agents.values()]
    for runs, values in zip(agents.values(), tied(samples) if samples else [], strict=True):
        for row, value in zip(runs, values.tolist(), strict=True):
            row[metric] = value
    return copies


def _gaps(ordered: Floats, rounding: float) -> Array:
    return np.diff(ordered) > rounding * abs(ordered[1:])


def _is_one_score(ordered: Floats, owners: Array) -> bool:
    """Whole numbers are exact, and so are scores whose own seeds show finer steps than float32."""
    is_whole = (ordered % 1 == 0).all() and abs(ordered[0]) < 2**53
    if is_whole or _gaps(ordered[[0, -1]], FLOAT32_ROUNDING).any():
        return False
    with np.errstate(over="ignore"):
        is_fine = ordered != ordered.astype(np.float32)
    return all(
        _gaps(ordered[is_fine & (owners == owner)], FLOAT64_ROUNDING).sum() < MOST_SPELLINGS
        for owner in np.unique(owners)
    )
