"""A run: what identifies it, and how it is carried out."""

import json
import traceback
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from typing import NamedTuple

from varscape.core.errors import InputError, RunError
from varscape.core.settings import Settings
from varscape.core.source import digest, package_digest
from varscape.envs.task import Task
from varscape.runs.budget import Budget, RunResult
from varscape.study.families import family_of
from varscape.study.store import encode

LIBRARIES = ("varscape", "numpy", "numba", "scipy", "gymnasium", "jax", "optax", "mujoco")


@cache
def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {name: package.version for name, package in found.items() if package}


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a run's numbers, apart from its seed."""

    agent: str
    settings: Settings
    code: str
    task: Task
    budget: Budget

    @cached_property
    def key(self) -> str:
        data = getattr(self.task, "data_digest", "")
        parts = (
            self.agent,
            self.settings,
            self.code,
            repr(self.task),
            repr(self.budget),
            data,
            package_digest(),
            versions(),
        )
        return digest(json.dumps(parts, sort_keys=True).encode())


class Run(NamedTuple):
    recipe: Recipe
    seed: int
    keeps_tables: bool

    @property
    def key(self) -> str:
        return f"{self.recipe.key}/{self.seed}{'/tables' * self.keeps_tables}"


class Finished(NamedTuple):
    """An encoded result, or the cause of failure."""

    key: str
    result: bytes | None
    cause: str = ""


def carry_out(run: Run) -> Finished:
    recipe = run.recipe
    try:
        family = family_of(recipe.agent)
        if family.code_digest(recipe.agent) != recipe.code:
            raise RunError(f"{recipe.agent} was edited while the study ran.")
        task = recipe.task.for_seed(run.seed)
        result = family.train(recipe.agent, recipe.settings, task, recipe.budget, run.seed)
    except Exception as error:  # a user's agent or environment may raise anything
        return failure(run, error)
    return success(run, result)


def success(run: Run, result: RunResult) -> Finished:
    if not run.keeps_tables:
        result.tables = {}
    return Finished(run.key, encode(result))


def failure(run: Run, error: Exception) -> Finished:
    is_ours = isinstance(error, InputError | RunError)
    cause = str(error) if is_ours else "".join(traceback.format_exception_only(error)).strip()
    return Finished(run.key, None, cause)
