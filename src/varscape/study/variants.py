"""What a study expands into: conditions, and each agent's variants in them."""

from collections.abc import Mapping
from dataclasses import dataclass

from varscape.core.settings import Settings
from varscape.envs.task import Task
from varscape.runs.budget import Budget
from varscape.study.families import family_of
from varscape.study.recipes import Recipe, Run


@dataclass(frozen=True, eq=False)
class Condition:
    """An environment at one point of its own sweep. Agents are compared within a condition."""

    environment: str
    point: Settings
    task: Task
    budget: Budget
    is_bandit: bool
    is_offline: bool = False
    n_seeds: int | None = None

    @property
    def label(self) -> str:
        return described(self.environment, self.point)


@dataclass(frozen=True, eq=False)
class Variant:
    """An agent at one point of its sweep, in one condition."""

    condition: Condition
    agent: str
    point: Settings
    ablation: bool
    recipe: Recipe

    def runs(self, seeds: range) -> list[Run]:
        # Tables are large. Beyond the first seed's, only those that get averaged are kept.
        averaged = "q_variance" in self.recipe.budget.measures or self.condition.is_bandit
        return [Run(self.recipe, seed, averaged or seed == seeds[0]) for seed in seeds]


def described(label: str, point: Mapping[str, object]) -> str:
    return ", ".join([label, *(f"{key}={value}" for key, value in point.items())])


def metrics_of(variant: Variant) -> list[str]:
    recipe = variant.recipe
    return family_of(recipe.agent).metric_names(recipe.task, recipe.budget)
