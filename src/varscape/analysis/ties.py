"""Scores that differ only by rounding are one score."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from varscape.analysis.claims import Row
from varscape.core.arrays import Bools, Floats, Ints

FLOAT32_ROUNDING = 2.0**-20  # eight last places, just under one part in a million
FLOAT64_ROUNDING = 1e-12  # what a long sum may lose
LARGEST_WHOLE = 2**53  # that float64 holds exactly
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


def tied_rows(rows: Sequence[Row], metric: str) -> list[Row]:
    """Runs, with their values of `metric` tied. Each agent's runs are one sample."""
    agents: dict[object, dict[int, float]] = defaultdict(dict)
    for place, row in enumerate(rows):
        if row.get(metric) is not None:
            agents[row.get("agent")][place] = row[metric]
    samples = tied([list(runs.values()) for runs in agents.values()] or [[]])
    values = dict(zip(chain(*agents.values()), np.concatenate(samples).tolist(), strict=True))
    return [{**row, metric: values[i]} if i in values else row for i, row in enumerate(rows)]


def _gaps(ordered: Floats, rounding: float) -> Bools:
    return np.diff(ordered) > rounding * abs(ordered[1:])


def _is_one_score(ordered: Floats, owners: Ints) -> bool:
    """Whole numbers are exact, and so are scores whose own seeds show finer steps than float32."""
    is_whole = (ordered % 1 == 0).all() and abs(ordered[0]) < LARGEST_WHOLE
    if is_whole or _gaps(ordered[[0, -1]], FLOAT32_ROUNDING).any():
        return False
    with np.errstate(over="ignore"):
        is_fine = ordered != ordered.astype(np.float32)
    return all(
        _gaps(ordered[is_fine & (owners == owner)], FLOAT64_ROUNDING).sum() < MOST_SPELLINGS
        for owner in np.unique(owners)
    )
