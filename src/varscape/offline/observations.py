"""Users' observations, put in the terms that a policy was fitted in."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset
from varscape.data.header import comparable, split_names
from varscape.data.table import Column, Table
from varscape.offline.encoding import Encoding


def read_observations(source: Any, encoding: Encoding, keep: Any) -> tuple[Array, pd.DataFrame]:
    """Columns are matched by name. An array's are taken in the order of the fit."""
    names, keep = [feature.name for feature in encoding.features], list(split_names(keep))
    if not isinstance(source, str | Path | pd.DataFrame):
        source = pd.DataFrame(source if isinstance(source, dict) else np.atleast_2d(source))
        if isinstance(source.columns, pd.RangeIndex):
            if source.shape[1] != len(names):
                raise InputError(
                    f"Each row needs {', '.join(names)}, not {source.shape[1]} values."
                )
            source.columns = pd.Index(names)
    table = Table(source, [*names, *keep])
    columns = {
        f"o{i}": Column(name, "id" if categories else "number")
        for i, (name, categories) in enumerate(encoding.features)
    }
    texts = {f"k{i}": Column(name, "text") for i, name in enumerate(keep)}
    frame = table.read(columns | texts or {"any": Column(table.columns[0], "text")})
    observations = np.empty((len(frame), len(names)))
    for i, (_, categories) in enumerate(encoding.features):
        cells = frame[f"o{i}"]
        observations[:, i] = (
            pd.Index(categories).get_indexer(pd.Index(cells)) if categories else cells
        )
    if isinstance(source, pd.DataFrame):
        return observations, source.iloc[:, [table.position(name) for name in keep]]
    return observations, frame[list(texts)].set_axis(keep, axis=1)


def translated(observations: Array, data: Dataset, encoding: Encoding) -> Array:
    """Rows of `data`, whose columns and categories may be in another order."""
    theirs, ours = ([comparable(f.name) for f in side.features] for side in (data, encoding))
    if len(theirs) != len(ours):
        raise InputError(
            f"{data.title} has {len(theirs)} observation columns, but the policy has {len(ours)}."
        )
    order = (
        [theirs.index(name) for name in ours]
        if set(theirs) == set(ours)
        else list(range(len(ours)))
    )
    if tuple(data.features[i] for i in order) == encoding.features:
        return observations[:, order]
    rows = observations[:, order].astype(object)
    for i, at in enumerate(order):
        if categories := data.features[at].categories:
            rows[:, i] = np.array(categories, object)[observations[:, at].astype(int)]
    try:
        return encoding.coded(rows).astype(float)
    except ValueError:
        raise InputError(f"{data.title} has labels where the policy needs numbers.") from None
