"""Finding the groups, of up to three conditions, from which a log withheld an action.

A model of the behaviour smooths over a small group, so they are searched for directly.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.policy.tried import Corners

MOST_CONDITIONS, MOST_CUTS = 300, 12
BEAM, MOST_CORNERS = 100, 4  # pairs that get a third condition; and corners of one action
CANDIDATES, CONDITION_COST = 8, 0.25  # the latter is a share of the fewest rows
LEAST_SURPRISE = 18.0  # −ln of the chance of no try, which allows for all that is searched


class Corner(NamedTuple):
    conditions: Ints
    limits: Floats
    is_inside: Bools


def corners_of(
    states: Floats,
    labels: list[slice],
    actions: Ints,
    is_open: Bools,
    least_chances: dict[int, float],
) -> Corners | None:
    """Each action that is searched has a least chance in the rows where it `is_open`.

    `labels` are the inputs of each column that has any.
    """
    columns, signs, limits = _conditions(states)
    values = states[:, columns] * signs
    flags = (values > limits).astype(np.float32)
    pairs, found = flags.T @ flags, []
    for action, chance in least_chances.items():
        is_left, is_try = is_open[:, action].copy(), actions == action
        own = np.arange(len(is_open.T)) == action
        fewest = LEAST_SURPRISE / -np.log1p(-np.clip(chance, 1e-9, 0.999))
        for _ in range(MOST_CORNERS if len(columns) else 0):
            widened = [
                _widened(values, np.array(order), limits, is_try)
                for three in _bare(flags, pairs, is_left, is_try, fewest)
                for order in set(permutations(three))
            ]
            if not widened:
                break
            # A needless condition lets in a few more rows by luck.
            three, edges, is_inside = max(
                widened,
                key=lambda x: (
                    (x.is_inside & is_left).sum() - CONDITION_COST * fewest * len(set(x.conditions))
                ),
            )
            is_left &= ~is_inside
            found.append((columns[three], signs[three], edges, own))
        for block in labels if len(columns) else ():
            marks = states[:, block] * is_left[:, None]
            if among := _among_labels(marks, flags, values, is_try, fewest):
                chosen, i, edge = among
                is_left &= ~(marks[:, chosen].any(axis=1) & (values[:, i] > edge))
                found += [
                    (
                        np.r_[label, columns[[i, i]]],
                        np.r_[1, signs[[i, i]]],
                        np.r_[0.5, edge, edge],
                        own,
                    )
                    for label in block.start + chosen
                ]
    if not found:
        return None
    columns, *rest = zip(*found, strict=True)
    return Corners(np.array(columns), *(np.array(x, np.float32) for x in rest))


def _conditions(states: Floats) -> tuple[Ints, Floats, Floats]:
    """That an input, times a sign, is above a limit. The rarest labels make way if need be."""
    count = int(np.clip(MOST_CONDITIONS // 2 // len(states.T), 3, MOST_CUTS))

    def cuts(values: Floats) -> Iterator[float]:
        ends = [values.min(), values.max()]
        shares = np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2  # closer in the tails
        for low in np.unique([*np.quantile(values, shares, method="lower")]):
            low = low if low < ends[1] else values[values < low].max(initial=-np.inf)
            if np.isfinite(low):
                yield (low + values[values > low].min()) / 2

    found = {(i, x): np.mean(own > x) for i, own in enumerate(states.T) for x in cuts(own)}
    kept = sorted(found, key=lambda key: abs(found[key] - 0.5))[: MOST_CONDITIONS // 2]
    table, signs = np.array(kept * 2).reshape(-1, 2), np.repeat([1, -1], len(kept))
    return (
        table[:, 0].astype(int),
        signs.astype(np.float32),
        (table[:, 1] * signs).astype(np.float32),
    )


def _bare(flags: Floats, pairs: Floats, is_left: Bools, is_try: Bools, fewest: float) -> list[Ints]:
    """The largest sets of three conditions, and of two, that have enough rows and no try."""
    gone, tries = flags[~is_left], flags[is_left & is_try]
    if len(flags) - len(gone) < fewest:
        return []
    sizes, counts = pairs - gone.T @ gone, tries.T @ tries
    due = sizes * len(tries) / (len(flags) - len(gone))
    shortfalls = np.triu((due - counts) / np.sqrt(due + 1) * (sizes >= fewest))
    first, second = np.divmod(np.argsort(-shortfalls, axis=None)[:BEAM], len(pairs))
    both = flags[:, first] * flags[:, second] * is_left[:, None]
    bare = (both.T @ flags) * (both[is_left & is_try].T @ tries == 0)
    found = []
    for third in (bare.argmax(axis=1), second):
        rows = bare[np.arange(len(bare)), third]
        best = [i for i in np.argsort(-rows)[:CANDIDATES] if rows[i] >= fewest]
        found += list(np.column_stack([first, second, third])[best])
    return found


def _among_labels(
    marks: Floats, flags: Floats, values: Floats, is_try: Bools, fewest: float
) -> tuple[Ints, int, float] | None:
    """Labels that share one condition, as some states bar the young. Each alone is too small."""
    cost = fewest / LEAST_SURPRISE * np.log(len(marks.T))  # in rows, for singling out a label
    gains = ((marks.T @ flags) * (marks[is_try].T @ flags[is_try] == 0) - cost).clip(0)
    if gains[:, i := int(gains.sum(axis=0).argmax())].sum() < fewest:
        return None
    chosen = np.flatnonzero(gains[:, i])
    return chosen, i, _short_of_a_try(values[:, i], marks[:, chosen].any(axis=1), is_try)


def _short_of_a_try(values: Floats, among: Bools, is_try: Bools) -> float:
    """Halfway from the highest try `among` some rows to the next of them."""
    nearest = values[among & is_try].max(initial=-np.inf)
    return float(nearest + values[among & (values > nearest)].min()) / 2


def _widened(values: Floats, conditions: Ints, limits: Floats, is_try: Bools) -> Corner:
    """Each limit in turn moves out, until it is just short of a try."""
    values, limits = values[:, conditions], limits[conditions]
    for i, own in enumerate(values.T):
        others = np.delete(values > limits, i, axis=1).all(axis=1)
        limits[i] = _short_of_a_try(own, others, is_try)
    return Corner(conditions, limits, (values > limits).all(axis=1))
