"""Columns of many labels, such as stores or postcodes, on which a log's actions depend.

Models shrink each label, so an action that good stores favour would keep some of their credit.
"""

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.data.dataset import Dataset
from varscape.data.design import MOST_COLUMNS_SEARCHED
from varscape.ope.left_out import unevenness
from varscape.rewards.stacking import CONTROLLED_ACTIONS

FEWEST_LABELS, ROWS_A_LABEL, SAMPLED_ROWS = 12, 5, 50_000
FEWEST_TRIES = 3
LEVEL, MISFIT_LEVEL, MOST_COLUMNS = 1e-3, 0.01, 3


def confounding_labels(data: Dataset, errors: Floats) -> list[Ints]:
    """Each row's label in those columns. Numbers are codes if the `errors` differ by them."""
    found, is_usual = [], data.actions == np.bincount(data.actions).argmax()
    for feature, column in zip(
        data.features[:MOST_COLUMNS_SEARCHED], data.observations.T, strict=False
    ):
        sample = column[:: len(column) // SAMPLED_ROWS + 1]
        if FEWEST_LABELS <= len(np.unique(sample)) <= len(sample) / ROWS_A_LABEL:
            labels = np.unique(column, return_inverse=True)[1]
            shares, misfit = (
                unevenness(labels, data.unit_numbers, x - x.mean(), np.bincount(labels) > 1)
                for x in (is_usual, errors)
            )
            if shares < LEVEL and (feature.categories or misfit < MISFIT_LEVEL):
                found.append((shares, labels))
    return [labels for _, labels in sorted(found, key=lambda x: x[0])[:MOST_COLUMNS]]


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
