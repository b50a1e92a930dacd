"""On an accelerator, neural runs that differ only in seed and numbers advance together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from varscape.study.families import family_of
from varscape.study.recipes import Recipe, Run

DEFAULT_SIZE = 32


def form(runs: Sequence[Run], size: int) -> list[list[Run]]:
    """Runs that cannot advance together are left out. One at a time, a CPU's core is faster."""
    keyed = cache(_key)
    alike = defaultdict(list)
    for run in runs:
        if key := keyed(run.recipe):
            alike[key].append(run)
    return [group[i : i + size] for group in alike.values() for i in range(0, len(group), size)]


def _key(recipe: Recipe) -> Hashable:
    family = family_of(recipe.agent)
    shapes = family.vmap_key(recipe.agent, recipe.settings, recipe.task, recipe.budget)
    return None if shapes is None else (recipe.agent, recipe.task, recipe.budget, shapes)
