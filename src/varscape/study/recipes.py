"""A run: what identifies it, and how it is carried out."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from varscape.core.errors import RunError
from varscape.core.plugins import code_digest, explained
from varscape.core.settings import Settings
from varscape.core.source import digest, imported_by, source_digest
from varscape.envs.names import BUILDERS
from varscape.envs.task import Task, is_built
from varscape.runs import registry
from varscape.runs.budget import Budget, Member, RunResult
from varscape.runs.watching import Board, watching
from varscape.study.families import family_of
from varscape.study.store import encode

NUMERICAL_LIBRARIES = ("numpy", "numba", "scipy", "jax", "optax")
SIMULATORS = ("gymnasium", "mujoco")


@cache
def versions() -> dict[str, str]:
    names = ("varscape", *NUMERICAL_LIBRARIES, *SIMULATORS)
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in names}
    return {name: package.version for name, package in found.items() if package}


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that decides a run's numbers, apart from its seed."""

    agent: str
    settings: Settings
    code: str  # a digest of the user's, if the agent is theirs
    task: Task
    budget: Budget

    @cached_property
    def key(self) -> str:
        """It covers only the code and libraries that this run can reach."""
        environment = BUILDERS.get(self.task.name, "").partition(":")[0]
        is_ours = is_built(self.task.name) or self.task.is_contextual
        environment = environment if is_ours else "varscape.envs.noisy_control"
        environment = environment if self.task.name else registry.HELD_OUT
        modules = family_of(self.agent).__name__, registry.module_name(self.agent), environment
        used = {name.partition(".")[0] for name in imported_by(*modules)} & {*NUMERICAL_LIBRARIES}
        used |= set(() if is_ours else SIMULATORS)
        libraries = {name: versions().get(name) for name in used}
        inputs = repr(self.task), getattr(self.task, "data_digest", ""), repr(self.budget)
        parts = self.agent, self.settings, self.code, inputs, source_digest(*modules), libraries
        return digest(json.dumps(parts, sort_keys=True).encode())


class Run(NamedTuple):
    recipe: Recipe
    seed: int
    keeps_tables: bool
    board: Path | None = None  # its folder for TensorBoard

    @property
    def key(self) -> str:
        return f"{self.recipe.key}/{self.seed}{'/tables' * self.keeps_tables}"


class Finished(NamedTuple):
    """An encoded result, or the cause of failure."""

    key: str
    result: bytes | None
    cause: str = ""


def carry_out(runs: list[Run], size: int = 1) -> list[Finished]:
    """Runs that advance together. They are repeated up to `size`, so that no run's numbers depend
    on its company. If they fail, each half is tried alone."""
    recipe, members = runs[0].recipe, [Member(run.recipe.settings, run.seed) for run in runs]
    try:
        if code_digest(recipe.agent) != recipe.code:
            raise RunError(f"{recipe.agent} was edited while the study ran.")
        task, family = recipe.task.for_seed(runs[0].seed), family_of(recipe.agent)
        boards = [Board(run.board, recipe.budget.marks) for run in runs if run.board]
        with watching(boards):
            results = family.train(recipe.agent, (members * size)[:size], task, recipe.budget)
        for board, result in zip(boards, results, strict=False):
            board.write(result.curves)
    except Exception as error:  # a user's agent or environment may raise anything
        if not (half := len(runs) // 2):
            return [Finished(runs[0].key, None, explained(error))]
        return carry_out(runs[:half], size) + carry_out(runs[half:], size)
    return [_encoded(run, result) for run, result in zip(runs, results, strict=False)]


def _encoded(run: Run, result: RunResult) -> Finished:
    result.tables = result.tables if run.keeps_tables else {}
    return Finished(run.key, encode(result))
