"""Where the episodes of a log held in arrays begin and end."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Array, Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.core.flags import Ending
from varscape.data.array_layouts import Steps, follows

# Left unread, these would silently lose the endings. Libraries disagree on what they mean.
LOOKALIKE = re.compile(
    r"(not_?|is_)dones?|dones?_\w+|masks?|discounts?|absorbing|is_(first|last|terminal)"
)
FLAGS: tuple[str, ...] = ("terminals", "timeouts", "dones")
BY_CHANCE = 0.02  # so many terminals in a row must be less likely than this
RESET_JUMP = 3  # ordinary steps; an observation that moves farther was reset


class Endings(NamedTuple):
    """As in `Rows`."""

    terminated: Bools
    last: Bools
    broken: Bools | None
    kept: Bools


def find_endings(title: str, steps: Steps, episodes_end: Ending | None) -> Endings:
    arrays = steps.arrays
    seen, following = arrays["observations"], arrays.get("next_observations")
    flags = {role: arrays[role][:, 0] != 0 for role in FLAGS if role in arrays}
    _refuse_unclear(title, flags, steps.unread, episodes_end)
    nowhere = np.zeros(len(seen), bool)
    marked, cut = _marked_ends(arrays), flags.get("timeouts", nowhere)
    ended = flags.get("dones", nowhere) | (nowhere if marked is None else marked)
    is_bare = not flags and following is None
    if "terminals" in flags:
        terminated = flags["terminals"]
    elif flags:
        terminated = ended & ~cut & ("timeouts" in flags or episodes_end != "truncated")
    else:
        terminated = np.full(len(seen), is_bare and (marked is None or bool(marked[:-1].all())))
    last = ended | cut | _changes(arrays.get("run", nowhere))
    last[-1] = True
    gaps = nowhere if following is None else np.append(~follows(following[:-1], seen[1:]), False)
    if marked is None:
        last |= gaps
    has_only_terminals = following is None and marked is None and set(flags) == {"terminals"}
    if has_only_terminals and not terminated.all():
        steps.notes.append(
            "There are no timeouts or next_observations, so only terminals end episodes."
        )
    kept = ~_past_the_goal(seen, arrays["rewards"][:, 0], terminated, last, marked is not None)
    if not kept.all():
        steps.notes.append(
            "The log goes on after a terminal step without a reset, as D4RL's antmaze does at the "
            f"goal. Each episode ends at its first; rows left out after that: {(~kept).sum():,}."
        )
    return Endings(terminated, last, None if marked is None else gaps, kept)


def _refuse_unclear(
    title: str, flags: Mapping[str, Array], unread: list[str], episodes_end: Ending | None
) -> None:
    if "terminals" in flags or {"dones", "timeouts"} <= set(flags):
        return
    doubtful = ["dones"] if "dones" in flags and not episodes_end else []
    for name in [*doubtful, *filter(LOOKALIKE.fullmatch, unread)]:
        or_else = " Or say how all end, with --episodes-end terminated or truncated."
        raise InputError(
            f"{title}: '{name}' does not say for sure whether an episode ended or was cut short. "
            "Give 'terminals' for each step that ends one, and 'timeouts' for time limits."
            + (or_else if name == "dones" else "")
        )


def _marked_ends(arrays: Mapping[str, Array]) -> Bools | None:
    """Rows that the log itself calls the last of an episode. Its final row may be no end."""
    marks = [_changes(arrays["episode"])] if "episode" in arrays else []
    marks += [arrays["episode_ends"][:, 0] != 0] if "episode_ends" in arrays else []
    if "episode_starts" in arrays:
        marks.append(np.append(arrays["episode_starts"][1:, 0] != 0, False))
    return np.asarray(np.any(marks, axis=0)) if marks else None


def _changes(values: Array) -> Bools:
    return np.append(values.ravel()[1:] != values.ravel()[:-1], False)


def _past_the_goal(
    seen: Floats, rewards: Floats, terminated: Bools, last: Bools, is_marked: bool
) -> Bools:
    """Rows after an episode's first terminal, in a log whose terminals only say "at the goal".

    Episodes of one step also put terminals in a row, so several signs must agree.
    """
    none, then = np.zeros(len(seen), bool), np.roll(terminated, -1)
    inside, ordinary = terminated & ~last, ~terminated & ~last
    arrivals = inside & np.roll(ordinary, 1)
    if not arrivals.any():
        return none
    usual, repeats = then[ordinary].mean(), then[inside]
    if repeats.mean() <= max(0.5, 2 * usual) or usual ** repeats.sum() > BY_CHANCE:
        return none
    lengths = _lengths(last)
    is_clocked = is_marked or (len(lengths) > 2 and not np.ptp(lengths[:-1]))
    at_ends = rewards[terminated]
    pays_at_goal = not np.ptp(at_ends) and at_ends[0] not in rewards[~terminated]
    is_reset = _jump(seen, arrivals) > RESET_JUMP * _jump(seen, ordinary)
    if is_reset or not (is_clocked or pays_at_goal):
        return none
    pieces, is_cut = _lengths(last | terminated), ~terminated[last | terminated]
    if not is_clocked and (pieces[:-1][is_cut[:-1]] == pieces.max()).all():
        last = last | (terminated & ~then)  # only a time limit is marked, so the rest end here
    rows = np.arange(len(seen))
    start = np.maximum.accumulate(np.where(np.roll(last, 1), rows, 0))
    before: Ints = np.cumsum(terminated) - terminated
    return np.asarray(before > before[start])


def _lengths(ends: Bools) -> Ints:
    return np.diff(np.flatnonzero(ends), prepend=-1)


def _jump(seen: Floats, rows: Bools) -> float:
    """How far the observation moves after these rows, with each column in its own range."""
    seen, at = np.nan_to_num(seen), np.flatnonzero(rows)
    span = np.ptp(seen, axis=0)
    return float((abs(seen[at + 1] - seen[at]) / np.where(span > 0, span, 1)).mean())
