"""Columns of many labels, such as stores or postcodes, on which a log's actions depend.

Models shrink each label, so an action that good stores favour would keep some of their credit.
"""

from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import centred_by
from varscape.data.dataset import Dataset
from varscape.data.design import MOST_COLUMNS_SEARCHED
from varscape.ope.confounding import unevenness
from varscape.rewards.stacking import CONTROLLED_ACTIONS

FEWEST_LABELS, ROWS_A_LABEL, SAMPLED_ROWS = 12, 5, 50_000
MOST_PAIRS, PAIRED_ROWS, ROWS_A_SQUARE = 30, 500_000, 25
GRIDS = 8, 12, 18, 27, 40, 60, 90, 135
FEWEST_TRIES = 3
LEVEL, MISFIT_LEVEL, MOST_COLUMNS = 1e-3, 0.01, 3
LEAST_WITHIN = 0.1  # of the actions' variance


class Labelling(NamedTuple):
    labels: Ints
    units: Ints  # that are independent in its test
    level: float  # at which the models' misfit counts


def confounding_labels(data: Dataset, surplus: Floats, errors: Floats) -> list[Ints]:
    """Each row's label in those columns. Numbers count only if a model has missed them.

    `surplus` and `errors` are what the models of the usual action and of the rewards leave.
    """
    found, is_usual = [], data.actions == np.bincount(data.actions).argmax()
    for labels, units, level in chain(_own_units(data, is_usual), _labellings(data)):
        chances = (
            unevenness(labels, units, x - x.mean(), np.bincount(labels) > 1)
            for x in (is_usual, surplus, errors)
        )
        if (shares := next(chances)) < LEVEL and any(x <= level for x in chances):
            found.append((shares, labels))
    return [labels for _, labels in sorted(found, key=lambda x: x[0])[:MOST_COLUMNS]]


def _own_units(data: Dataset, is_usual: Bools) -> Iterator[Labelling]:
    """Unless each keeps its action, as when whole units were assigned."""
    units = data.unit_numbers
    within = (centred_by(units, 1.0 * is_usual) ** 2).sum()
    if within > LEAST_WITHIN * is_usual.var() * (len(data) - data.n_units):
        yield Labelling(units, np.arange(len(data)), MISFIT_LEVEL)


def _labellings(data: Dataset) -> Iterator[Labelling]:
    """Numbers may be codes, and a pair of them may be a place."""
    amounts = []
    for feature, column in zip(
        data.features[:MOST_COLUMNS_SEARCHED], data.observations.T, strict=False
    ):
        sample = column[:: len(column) // SAMPLED_ROWS + 1]
        if (count := len(np.unique(sample))) < FEWEST_LABELS:
            continue
        if count <= len(sample) / ROWS_A_LABEL:
            yield Labelling(
                np.unique(column, return_inverse=True)[1],
                data.unit_numbers,
                1 if feature.categories else MISFIT_LEVEL,
            )
        amounts += [] if feature.categories else [column]
    pairs = sorted(combinations(range(len(amounts)), 2), key=lambda x: x[1] - x[0])
    for i, j in pairs[: min(MOST_PAIRS, PAIRED_ROWS // len(data))]:
        yield Labelling(
            _squares(np.nan_to_num([amounts[i], amounts[j]])), data.unit_numbers, MISFIT_LEVEL
        )


def _squares(points: Floats) -> Ints:
    """Of the finest grid that leaves enough rows in those that have any."""
    low, high = np.quantile(points, [0.01, 0.99], axis=1, keepdims=True)
    shares, found = (
        ((points - low) / (high - low + 1e-300)).clip(0, 1),
        np.zeros(len(points.T), int),
    )
    for count in GRIDS:
        codes = np.array([count + 1, 1]) @ (shares * count).astype(int)
        if (is_used := np.bincount(codes) > 0).sum() * ROWS_A_SQUARE > len(codes):
            break
        found = (is_used.cumsum() - 1)[codes]
    return found


def shares_by(labels: Ints, actions: Ints) -> Floats:
    """Rows × the commonest actions. As controls, they compare within labels (Mundlak 1978)."""
    common = np.argsort(-np.bincount(actions))[:CONTROLLED_ACTIONS]
    tries = np.column_stack([np.bincount(labels, actions == x) for x in common])
    return np.asarray((tries / np.bincount(labels)[:, None]).astype(np.float32)[labels])


def raked(chances: Floats, labels: Ints, data: Dataset) -> Floats:
    """So that each action's rows of a label stand for all its rows that may get that action."""
    count, actions = len(data.costs), data.actions
    cells, which = np.unique(labels * count + actions, return_inverse=True)
    due = np.bincount(labels)[cells // count].astype(float)
    if allowed := data.allowed:
        for action in allowed.varying:
            is_own, is_open = cells % count == action, allowed.sets[allowed.codes, action]
            due[is_own] = np.bincount(labels, is_open)[cells[is_own] // count]
    shares = np.bincount(actions) / np.bincount(cells % count, due).clip(1)
    is_ample = due * shares[cells % count] >= FEWEST_TRIES  # or many such cells would be empty
    return np.asarray(chances * np.where(is_ample, np.bincount(which, 1 / chances) / due, 1)[which])


def among_fellows(weights: Floats, labels: Ints, is_taken: Bools) -> Floats:
    """Weights under which an error that a label's rows share cancels, however few they are.

    The label's other rows show how much it favours the action (Robins and others 2008).
    """
    if not is_taken.any() or is_taken.all():
        return weights
    others = (np.bincount(labels) - 1)[labels]
    usual = np.where(others, (np.bincount(labels, weights)[labels] - weights) / others.clip(1), 1)
    # What a row's own action adds to its weight must stay as it was.
    kept = np.cov(weights - usual, is_taken)[0, 1] / np.cov(weights, is_taken)[0, 1]
    return np.asarray(1 + (weights - usual) / max(kept, LEAST_WITHIN))
