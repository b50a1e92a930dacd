"""On an accelerator, neural runs that differ only in seed and numbers advance together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from varscape.study.families import family_of
from varscape.study.recipes import Finished, Recipe, Run, carry_out

DEFAULT_SIZE = 32


def form(runs: Sequence[Run], size: int) -> list[list[Run]]:
    keyed = cache(_key)
    alike = defaultdict(list)
    for run in runs:
        alike[keyed(run.recipe) or run.key].append(run)
    return [group[i : i + size] for group in alike.values() for i in range(0, len(group), size)]


def carry_out_together(group: list[Run], size: int) -> list[Finished]:
    return carry_out(group, size if _key(group[0].recipe) else 1)


def _key(recipe: Recipe) -> Hashable:
    family = family_of(recipe.agent)
    shapes = family.vmap_key(recipe.agent, recipe.settings, recipe.task, recipe.budget)
    return None if shapes is None else (recipe.agent, recipe.task, recipe.budget, shapes)
