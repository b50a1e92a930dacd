"""Putting a log's rows in the order of their episodes and steps."""

from typing import NamedTuple

import numpy as np
import polars as pl

from varscape.core.arrays import Array, Floats, Ints
from varscape.core.errors import InputError
from varscape.tables.census import Column, Verdict
from varscape.tables.parts import ROW
from varscape.tables.scanning import VALID
from varscape.tables.table import Table


class Order(NamedTuple):
    """`last` and `broken` are of the rows once sorted."""

    rows: Ints
    last: Array  # ends an episode
    broken: Array  # rows are missing after it


def flag(frame: pl.DataFrame, name: str) -> Array:
    return frame[name].to_numpy() == 1 if name in frame else np.zeros(len(frame), bool)


def in_order(table: Table, frame: pl.DataFrame, step: Column | None, notes: list[str]) -> Order:
    episode, rows = np.zeros(len(frame), int), np.arange(len(frame))
    has_episodes = bool({"episode", "terminated", "truncated"} & set(frame.columns))
    steps = frame["step"].to_numpy() if step and has_episodes else None
    if "episode" in frame:
        # A row with no episode is a hole where it stands, unless the steps can show its place.
        is_counted = steps is not None and _are_counts(steps, table.verdicts["step"])
        ids = frame["episode"] if is_counted else frame["episode"].forward_fill()
        codes = table.distinct_labels(ids, "")[0].to_numpy()
        _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
        episode = firsts[which]
        rows = np.lexsort((0 * episode if steps is None else steps, episode))
    is_inside = np.append(np.diff(episode[rows]) == 0, False)
    last = ~is_inside | flag(frame, "truncated")[rows]
    ends = last | flag(frame, "terminated")[rows]
    if steps is None or step is None:
        return Order(rows, last, np.zeros(len(frame), bool))
    is_inside = is_inside if "episode" in frame else ~ends
    gaps, is_valid = _gaps(steps, rows), frame[VALID].to_numpy()[rows]
    verdict = table.verdicts["step"]
    for rival in verdict.rivals:
        spelling = verdict.spelling._replace(convention=rival)
        other = table.read({"rival": step._replace(known=spelling)})
        if (np.sign(_gaps(other["rival"].to_numpy(), rows)) * np.sign(gaps) < 0)[is_inside].any():
            raise table.ambiguity(step, verdict)
    for at in np.flatnonzero(is_inside & (gaps <= 0) & is_valid & np.roll(is_valid, -1))[:1]:
        first, second = sorted(frame[ROW].gather(rows[at : at + 2]))
        problem = "are out of order, and no episode column tells episodes apart"
        if "episode" in frame:
            problem = "have the same episode and step"
        raise InputError(f"{table.places(first, second)} {problem}. Mend or remove one.")
    broken = np.zeros(len(frame), bool)
    counts_steps = _are_counts(steps, verdict) and (gaps[~ends] == 1).sum() > (~ends).sum() / 2
    if counts_steps and (broken := ~ends & (gaps > 1)).any():
        notes.append(f"Steps are missing in {broken.sum():,} places. No transition spans them.")
    return Order(rows, last, broken)


def _are_counts(steps: Floats, verdict: Verdict) -> bool:
    """As opposed to times, which may be written as 202701 or 20270131 too."""
    is_dated = any(not ((steps < 1900 * n) | (steps > 2200 * n)).any() for n in (100, 10_000))
    return verdict.spelling.kind == "number" and not is_dated


def _gaps(steps: Floats, rows: Ints) -> Floats:
    return np.append(np.diff(steps[rows]), 1)
