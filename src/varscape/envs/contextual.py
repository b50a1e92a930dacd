"""Contextual bandits: a table whose right label pays 1, and generated families."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.core.settings import Count, Index
from varscape.core.shipping import local_path
from varscape.envs.contextual_families import Cases, draw_cases

Family = Literal[
    "linear", "smooth", "rules", "clicks", "revenue", "irrelevant", "drift", "many_actions"
]
Delay = Annotated[Index, Field(le=1_000_000)]
USUAL_ACTIONS, MANY_ACTIONS = 5, 100
MOST_ENTRIES = 200_000_000  # cases × actions or columns, which are drawn at once


class Stream(NamedTuple):
    """The cases of one run. Each outcome is known `delay` choices after its own."""

    cases: Cases
    is_label: Bools
    delay: int


def table_bandit(
    rows: int, seed: int, *, path: str, target: str = "label", delay: Delay = 0
) -> Stream:
    """A table's rows in random order.

    An action is a label of `target`, and the right one pays 1.
    """
    file = Path(local_path(path))
    contexts, right, is_label = _table(
        str(file), target, file.stat().st_mtime_ns if file.exists() else 0
    )
    _check_size(rows := min(rows, len(right)), int(right.max()) + 1, contexts.shape[1])
    order = np.random.default_rng([seed, 0]).permutation(len(right))[:rows]
    means = (right[order, None] == np.arange(right.max() + 1)).astype(float)
    return Stream(Cases(contexts[order], means, means), is_label, delay)


def random_contextual_bandit(
    rows: int,
    seed: int,
    *,
    family: Family = "linear",
    n_actions: Annotated[Count, Field(ge=2)] | None = None,
    n_features: Annotated[Count, Field(ge=2)] = 10,
    delay: Delay = 0,
) -> Stream:
    """A contextual bandit of one `family`, drawn afresh for each seed."""
    count = n_actions or (MANY_ACTIONS if family == "many_actions" else USUAL_ACTIONS)
    _check_size(rows, count, n_features)
    problem, rng = (np.random.default_rng([seed, part]) for part in (0, 1))
    cases = draw_cases(family, problem, rng, rows, count, n_features)
    return Stream(cases, np.arange(n_features) == n_features - 1, delay)


def _check_size(rows: int, *widths: int) -> None:
    if rows * max(widths) > MOST_ENTRIES:
        raise InputError(f"the steps times the actions or columns are past {MOST_ENTRIES:,}.")


@lru_cache(maxsize=1)
def _table(path: str, target: str, stamp: int) -> tuple[Floats, Ints, Bools]:
    from varscape.data.log_table import read_cases

    features, contexts, right = read_cases(path, target)
    return contexts, right, np.array([bool(feature.categories) for feature in features])
