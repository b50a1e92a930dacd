"""On an accelerator, neural runs that differ only in seed and numbers advance together."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from varscape.study.families import family_of
from varscape.study.recipes import Finished, Recipe, Run, carry_out, failure, success

DEFAULT_SIZE = 32


def form(runs: Sequence[Run], size: int) -> list[list[Run]]:
    keyed = cache(_key)
    alike = defaultdict(list)
    for run in runs:
        alike[keyed(run.recipe) or run.key].append(run)
    return [group[i : i + size] for group in alike.values() for i in range(0, len(group), size)]


def carry_out_together(team: list[Run], size: int) -> list[Finished]:
    """A team is always filled to its size, so that no run's numbers depend on its company."""
    recipe = team[0].recipe
    if not _key(recipe):
        return [carry_out(run) for run in team]
    family: Any = family_of(recipe.agent)
    members = [(run.recipe.settings, run.seed) for run in (team * size)[:size]]
    try:
        results = family.train_together(recipe.agent, members, recipe.task, recipe.budget)
    except Exception as error:
        if len(team) == 1:
            return [failure(team[0], error)]
        halves = team[: len(team) // 2], team[len(team) // 2 :]
        return [finished for half in halves for finished in carry_out_together(half, size)]
    return [success(run, result) for run, result in zip(team, results, strict=False)]


def _key(recipe: Recipe) -> Any:
    family: Any = family_of(recipe.agent)
    shapes = family.team_key(recipe.agent, recipe.settings, recipe.task, recipe.budget)
    return None if shapes is None else (recipe.agent, recipe.task, recipe.budget, shapes)
