"""What a study needs of each family of agents. A family is imported only when it is needed."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

from varscape.core.settings import Settings
from varscape.envs.task import Task
from varscape.runs import registry
from varscape.runs.budget import Budget, Member, RunResult


class Family(Protocol):
    """A package's `family` module. `name` is a built-in agent's, or a user's file."""

    __name__: str

    def declared_settings(self, name: str) -> Callable[..., object]:
        """A `Model`, or a function whose keyword-only parameters are the settings."""

    def task_defaults(self, name: str, task: Task) -> Settings:
        """The settings whose defaults differ in this task."""

    def check(self, name: str, settings: Settings, task: Task, budget: Budget) -> None:
        """Refuses, before any work, a run that cannot be done."""

    def metric_names(self, task: Task, budget: Budget) -> list[str]:
        """Led by the one to rank agents by."""

    def vmap_key(self, name: str, settings: Settings, task: Task, budget: Budget) -> Hashable:
        """Runs with equal keys can be members of one `train`. None if a run must go alone."""

    def train(
        self, name: str, members: Sequence[Member], task: Task, budget: Budget
    ) -> list[RunResult]:
        """Each result is a pure function of its member, the task and the budget."""


def family_of(agent: str) -> Family:
    match registry.entry(agent).family:
        case "tabular":
            from varscape.tabular import family as tabular

            return tabular
        case "deep":
            from varscape.deep import family as deep

            return deep
        case "offline":
            from varscape.offline import family as offline

            return offline
        case "bandits":
            from varscape.bandits import family as bandits

            return bandits
