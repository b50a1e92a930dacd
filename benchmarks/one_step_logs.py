"""One-step logs whose true means are known: from classification tables, and from our families.

The tables are of the UCI Machine Learning Repository (Kelly, Longjohn and Nottingham). They are
read from the folder in VARSCAPE_TABLES, each as `<name>.csv.gz` with its class in `label`.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from varscape.envs.contextual_families import Cases, draw_cases

FOLDER = Path(os.environ.get("VARSCAPE_TABLES", Path(__file__).parents[2] / "shared/data/tables"))
TABLES = ("magic", "shuttle", "mushroom", "adult", "penbased", "nursery", "letter")
FAMILIES = ("linear", "smooth", "rules", "clicks", "revenue")
MOST_ROWS, GENERATED_ROWS, TEST_ROWS = 15_000, 20_000, 5_000
EPSILON, LOGGERS_ROWS = 0.2, 300


class Log(NamedTuple):
    rows: pd.DataFrame  # the observations, `action`, `reward` and `propensity`
    test: pd.DataFrame  # other cases' observations
    means: np.ndarray  # of each of those and each action

    def value(self, actions: np.ndarray) -> float:
        return self.means[np.arange(len(self.means)), np.asarray(actions, int)].mean()

    def regret(self, actions: np.ndarray) -> float:
        return self.means.max(axis=1).mean() - self.value(actions)


def cases_of(name: str, seed: int, rows: int, actions: int = 5) -> tuple[pd.DataFrame, Cases]:
    rng = np.random.default_rng([seed, 1])
    if name in TABLES:
        table = pd.read_csv(FOLDER / f"{name}.csv.gz").sample(frac=1, random_state=seed)[:rows]
        right = pd.get_dummies(table.pop("label")).to_numpy(float)
        return table.reset_index(drop=True), Cases(table.to_numpy(), right, right)
    cases = draw_cases(name, np.random.default_rng([seed, 0]), rng, rows, actions, 10)
    table = pd.DataFrame(cases.contexts[:, :-1]).add_prefix("x")
    return table.assign(segment=np.array(list("abcd"))[cases.contexts[:, -1].astype(int)]), cases


def draw(name: str, logger: str, seed: int, rows: int = 0) -> Log:
    """An ε-greedy logger follows a linear model that saw every reward of a few other cases."""
    rows = rows or (MOST_ROWS if name in TABLES else GENERATED_ROWS)
    table, cases = cases_of(name, seed, rows + TEST_ROWS)
    rng, (total, count) = np.random.default_rng([seed, 2]), cases.means.shape
    rows = min(rows, int(0.75 * total)) if name in TABLES else rows
    chances = np.full((rows, count), 1 / count)
    if logger == "ε-greedy":
        x = pd.get_dummies(table).to_numpy(float)
        x = np.column_stack([(x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9), np.ones(total)])
        seen, paid = x[-LOGGERS_ROWS:], cases.rewards[-LOGGERS_ROWS:]
        slopes = np.linalg.solve(seen.T @ seen + np.eye(x.shape[1]), seen.T @ paid)
        chances = EPSILON * chances + (1 - EPSILON) * np.eye(count)[(x[:rows] @ slopes).argmax(1)]
    taken = np.arange(rows), (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    log = table[:rows].assign(
        action=taken[1], reward=cases.rewards[taken], propensity=chances[taken]
    )
    return Log(log, table[rows:].reset_index(drop=True), cases.means[rows:])
