"""Which package trains which agent. A package is imported only when it is needed."""

import ast
import importlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any, Protocol, cast

from varscape.core.errors import InputError, suggest
from varscape.core.plugins import is_plugin
from varscape.core.settings import Settings
from varscape.deep import agents as deep_agents
from varscape.envs.task import Task
from varscape.offline import agents as offline_agents
from varscape.runs.budget import Budget, RunResult
from varscape.tabular import agents as tabular_agents

AGENTS = {
    "tabular": tabular_agents.NAMES,
    "deep": deep_agents.NAMES,
    "offline": offline_agents.NAMES,
}


class Family(Protocol):
    """The functions of a package's `train` module."""

    def settings_function(self, name: str) -> Callable[..., Any]: ...

    def task_defaults(self, name: str, task: Task) -> Settings: ...

    def code_digest(self, name: str) -> str: ...

    def check(self, name: str, settings: Settings, task: Task, budget: Budget) -> None: ...

    def metric_names(self, task: Task, budget: Budget) -> list[str]: ...

    def train(
        self, name: str, settings: Settings, task: Task, budget: Budget, seed: int
    ) -> RunResult: ...


def family_name(agent: str) -> str:
    for family, names in AGENTS.items():
        if agent in names or is_plugin(agent):
            return family
    known = [name for names in AGENTS.values() for name in names]
    raise InputError(
        f"unknown agent '{agent}'. {suggest(agent, known)} A label of your own needs `agent: NAME`."
    )


def family_of(agent: str) -> Family:
    return cast(Family, importlib.import_module(f"varscape.{family_name(agent)}.family"))


def summary(agent: str) -> str | None:
    """The agent's docstring, read without importing it and the libraries that it needs."""
    source = files("varscape") / family_name(agent) / "agents" / f"{agent}.py"
    return ast.get_docstring(ast.parse(source.read_text("utf-8")))
