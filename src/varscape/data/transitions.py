"""From a log's rows, in order, to transitions. Tables and arrays share these rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from varscape.core.arrays import Array, Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.core.flags import ActionType, Ending
from varscape.data.dataset import MAX_CATEGORIES, Actions, Dataset, Feature, continuous_actions
from varscape.data.outliers import tame
from varscape.tables.census import MOST_WHOLE_ACTIONS
from varscape.tables.labels import Label

MOST_FRACTIONAL_ACTIONS = 10
TELLING = 3  # last rows' rewards matter if they stray this many times as far as the others'
LOST_SHARE = 0.05  # and if they are at least this share of all that strays


@dataclass
class Rows:
    """`last` marks rows that the next one does not follow. Rows that are not `valid` are holes."""

    title: str
    features: tuple[Feature, ...]
    action_space: Actions
    observations: Floats
    actions: Array
    rewards: Floats
    terminated: Bools
    last: Bools
    next_observations: Floats | None = None
    valid: Bools | None = None
    broken: Bools | None = None  # rows are missing after these
    propensities: Floats | None = None
    episodes_end: Ending | None = None  # how those did that have no terminal row
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)


def as_dataset(rows: Rows) -> Dataset:
    """A row with no next observation is left out, unless it is terminal. It is never made so."""
    ends = rows.last | rows.terminated
    ends[-1] = True
    if rows.episodes_end == "terminated":
        rows.terminated = ends
    valid = np.ones(len(ends), bool) if rows.valid is None else rows.valid
    continues = ~ends & np.append(valid[1:], False)
    if rows.broken is not None:
        continues &= ~rows.broken
    has_outcome = continues | rows.terminated | (rows.next_observations is not None)
    kept = np.flatnonzero(valid & has_outcome)
    if not rows.episodes_end and rows.next_observations is None:
        _refuse_lost_rewards(rows, kept, np.flatnonzero(valid & ends & ~rows.terminated))
    if unfinished := int(valid.sum()) - len(kept):
        advice = " If episodes end there, give --episodes-end terminated."
        rows.notes.append(
            f"Rows that are neither terminal nor followed by another: {unfinished:,}. Each serves "
            "only as the next observation of the row before it."
            + ("" if rows.terminated.any() else advice)
        )
    if not len(kept):
        raise InputError(
            f"{rows.title} has no transitions: no row is terminal or followed by another of its "
            "episode. If each row is a whole episode, give --episodes-end terminated."
        )
    goes_on = continues[kept] & np.append(np.diff(kept) == 1, False)
    chosen = slice(None) if len(kept) == len(ends) else kept  # a slice copies nothing
    seen = following = rows.observations[chosen]
    if rows.next_observations is not None:
        following = rows.next_observations[chosen]
    elif continues.any():
        following = rows.observations[kept + continues[kept]]
    return Dataset(
        rows.title,
        rows.features,
        rows.action_space,
        seen,
        rows.actions[kept],
        rows.rewards[kept].astype(float),
        following,
        rows.terminated[kept],
        ~goes_on & ~rows.terminated[kept],
        np.roll(ends, 1)[kept],
        None if rows.propensities is None else rows.propensities[kept],
        rows.notes,
        rows.about | {"rows": len(ends)},
        source_rows=kept,
        censored=_censored(rows.terminated, ends, has_outcome)[kept] if unfinished else None,
    )


def _censored(terminated: Bools, ends: Bools, has_outcome: Bools) -> Floats:
    """For each row, the share of the non-terminal ones at its step that have no outcome."""
    places = np.arange(len(ends))
    steps = places - np.maximum.accumulate(places * np.roll(ends, 1))
    lost, going_on = (np.bincount(steps, x) for x in (~has_outcome & ends, ~terminated))
    return np.asarray((lost / going_on.clip(1))[steps], np.float32)


def _refuse_lost_rewards(rows: Rows, kept: Ints, lost: Ints) -> None:
    """A last row that is not terminal has no next state, so its reward would teach nothing."""
    if not len(kept) or not len(lost):
        return
    usual = np.median(rows.rewards[kept])
    inside, at_ends = (abs(rows.rewards[part] - usual) for part in (kept, lost))
    share = 1 if rows.terminated.any() else LOST_SHARE  # a log that marks endings is believed more
    are_telling = at_ends.mean() > TELLING * inside.mean() and at_ends.sum() > share * inside.sum()
    # Where every step pays the same, only the endings could tell actions apart.
    lengths = np.diff(lost, prepend=-1)
    only_endings_tell = usual and not inside.any() and np.ptp(lengths) and not rows.terminated.any()
    if are_telling or only_endings_tell:
        raise InputError(
            f"{rows.title} has {len(lost):,} episodes whose last row is not marked as terminated, "
            "so what they earn by ending would not count. Did they end there? If so, give "
            "--episodes-end terminated. If they were cut short, give --episodes-end truncated."
        )


def numeric_actions(
    values: Array, action_type: ActionType | None, notes: list[str]
) -> tuple[Actions, Array]:
    """One column with few distinct values is discrete, unless `action_type` says otherwise.

    A row of NaN is a hole.
    """
    if action_type == "discrete" and values.shape[1] > 1:
        raise InputError("Discrete actions take one column. Join these into one label.")
    filled = values[~np.isnan(values[:, 0])]
    is_whole = bool((filled % 1 == 0).all())
    if values.shape[1] == 1 and action_type != "continuous":
        labels = np.unique(filled)
        most_labels = MOST_WHOLE_ACTIONS if is_whole else MOST_FRACTIONAL_ACTIONS
        if action_type or len(labels) <= most_labels:
            if not action_type:
                notes.append(
                    f"The action's {len(labels):,} distinct numbers were read as discrete. "
                    "If that is wrong, give --action-type continuous."
                )
            space = discrete_actions([int(x) if is_whole else x for x in labels.tolist()])
            return space, labels.searchsorted(values[:, 0])
    if is_whole and not action_type:
        raise InputError(
            f"The actions are {len(np.unique(filled, axis=0)):,} different whole numbers, which "
            "may be labels or amounts. If only these may be chosen, put them in one column and "
            "give --action-type discrete. If any number between them may be, give --action-type "
            "continuous."
        )
    low, high = np.array([(x.min(), x.max()) for x in map(tame, filled.T)]).T
    return continuous_actions(low.tolist(), high.tolist()), values


def discrete_actions(labels: Sequence[Label]) -> Actions:
    if (count := len(labels)) > MAX_CATEGORIES:
        raise InputError(f"{count:,} distinct actions is past the limit of {MAX_CATEGORIES:,}.")
    return Actions(("action",), tuple(labels))
