"""From a log's rows, in order, to transitions. Tables and arrays share these rules."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import MAX_CATEGORIES, Actions, Dataset, Feature, continuous_actions

ActionType = Literal["discrete", "continuous"]
MOST_WHOLE_ACTIONS = 100
MOST_FRACTIONAL_ACTIONS = 10


@dataclass
class Rows:
    """`last` marks rows that the next one does not follow. Rows that are not `valid` are holes."""

    title: str
    features: tuple[Feature, ...]
    action_space: Actions
    observations: Array
    actions: Array
    rewards: Array
    terminated: Array
    last: Array
    next_observations: Array | None = None
    valid: Array | None = None
    broken: Array | None = None  # rows are missing after these
    propensities: Array | None = None
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)


def as_dataset(rows: Rows) -> Dataset:
    """A row with no next observation is left out, unless it is terminal. It is never made so."""
    ends = rows.last | rows.terminated
    ends[-1] = True
    valid = np.ones(len(ends), bool) if rows.valid is None else rows.valid
    continues = ~ends & np.append(valid[1:], False)
    if rows.broken is not None:
        continues &= ~rows.broken
    kept = np.flatnonzero(
        valid & (continues | rows.terminated | (rows.next_observations is not None))
    )
    if unfinished := int(valid.sum()) - len(kept):
        rows.notes.append(
            f"Rows that are neither terminal nor followed by another: {unfinished:,}. Each serves "
            "only as the next observation of the row before it."
        )
    if not len(kept):
        raise InputError(
            f"{rows.title} has no transitions: no row is terminal or followed by another of its "
            "episode. If each row is a whole episode, mark all as terminated, or leave out the "
            "episode, terminated and truncated columns."
        )
    goes_on = continues[kept] & np.append(np.diff(kept) == 1, False)
    if rows.next_observations is None:
        following = rows.observations[kept + continues[kept]]
    else:
        following = rows.next_observations[kept]
    return Dataset(
        rows.title,
        rows.features,
        rows.action_space,
        rows.observations[kept],
        rows.actions[kept],
        rows.rewards[kept].astype(float),
        following,
        rows.terminated[kept],
        ~goes_on & ~rows.terminated[kept],
        np.roll(ends, 1)[kept],
        None if rows.propensities is None else rows.propensities[kept],
        rows.notes,
        rows.about | {"rows": len(ends)},
    )


def numeric_actions(
    values: Array, action_type: ActionType | None, notes: list[str]
) -> tuple[Actions, Array]:
    """One column with few distinct values is discrete, unless `action_type` says otherwise."""
    import pandas as pd

    if values.shape[1] == 1 and action_type != "continuous":
        codes, labels = pd.factorize(values[:, 0], sort=True)
        is_whole = bool((labels % 1 == 0).all())
        most = MOST_WHOLE_ACTIONS if is_whole else MOST_FRACTIONAL_ACTIONS
        is_discrete = action_type == "discrete" or len(labels) <= most
        if action_type is None and (is_discrete or is_whole):
            taken, other = ("discrete", "continuous")[:: 1 if is_discrete else -1]
            notes.append(
                f"The action's {len(labels):,} distinct numbers were read as {taken}. "
                f"If that is wrong, give --action-type {other}."
            )
        if is_discrete:
            return discrete_actions([int(x) if is_whole else x for x in labels.tolist()]), codes
    elif action_type == "discrete":
        raise InputError("Discrete actions take one column. Join these into one label.")
    return continuous_actions(np.nanmin(values, 0).tolist(), np.nanmax(values, 0).tolist()), values


def discrete_actions(labels: list[Any]) -> Actions:
    if len(labels) > MAX_CATEGORIES:
        raise InputError(
            f"{len(labels):,} distinct actions is past the limit of {MAX_CATEGORIES:,}."
        )
    return Actions(("action",), tuple(labels))
