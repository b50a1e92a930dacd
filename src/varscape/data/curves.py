"""Anyone's table of curves: `agent`, `seed`, `x`, `value`, and any `environment` and `metric`."""

import numpy as np
import polars as pl

from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.data.scores import labelled_rows
from varscape.tables.census import Column
from varscape.tables.table import Table

type Points = tuple[Floats, Floats]  # x in rising order, and the values
type Curves = dict[
    str, dict[tuple[str, str, str], Points]
]  # by environment; agent, seed and metric
COLUMNS = "environment", "agent", "seed", "metric", "x", "value"
UNNAMED = {"environment": "the task", "metric": "value"}


def has_curves(table: Table) -> bool:
    return table.has("x") and table.has("value")


def read_curves(table: Table) -> Curves:
    keys = [key for key in COLUMNS[:4] if key not in UNNAMED or table.has(key)]
    rows = labelled_rows(table, keys, {key: Column(key, "number") for key in COLUMNS[4:]})
    rows = rows.with_columns(**{k: pl.lit(x) for k, x in UNNAMED.items() if k not in keys})
    curves: Curves = {}
    for key, own in rows.group_by(COLUMNS[:4], maintain_order=True):
        (place, agent, seed, metric), x = map(str, key), own["x"].to_numpy()
        order = np.argsort(x)
        for twice in x[order][1:][np.diff(x[order]) == 0][:1]:
            raise InputError(
                f"{table.title} has two values of {metric} at x = {twice:g} for {agent} with seed "
                f"{seed}. If they are of different settings or tasks, give each its own name."
            )
        curves.setdefault(place, {})[agent, seed, metric] = x[order], own["value"].to_numpy()[order]
    return curves
