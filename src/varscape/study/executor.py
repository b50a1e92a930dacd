"""Handing runs to workers, in batches, and surviving their loss."""

import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from varscape.core.checks import checked_index
from varscape.runs import registry
from varscape.study import vmap_groups
from varscape.study.recipes import Finished, Run, carry_out
from varscape.study.workers import ACCELERATOR, LocalWorkers, Workers

BATCH_RUNS = 128
BATCH_SECONDS = 0.25  # the most finished work that a kill can lose
# Starting workers takes about a second, which a study this short would not win back.
STEPS_WITHOUT_WORKERS = 30_000_000
STEPS_PER_SET_UP = 30_000


def execute(runs: Sequence[Run], workers: Workers) -> Iterator[list[Finished]]:
    """Yields runs as they finish, in any order."""
    workers.prepare({run.recipe for run in runs})
    families = {name: registry.entry(name).family for name in {run.recipe.agent for run in runs}}
    neural = [run for run in runs if families[run.recipe.agent] in ("deep", "offline")]
    if neural and (size := _group_size(workers)):
        groups = vmap_groups.form(neural, size)
        for group in groups:
            yield _on_accelerator(group, size, workers)
        done = {run.key for group in groups for run in group}
        runs = [run for run in runs if run.key not in done]
    queue = deque(runs)
    if isinstance(workers, LocalWorkers) and _is_short(runs):
        while queue:
            batch = _take(queue, set(), 1)
            finished = work_through(batch)
            queue.extendleft(reversed(batch[len(finished) :]))
            yield finished
    yield from _spread(queue, workers)


def _spread(queue: deque[Run], workers: Workers) -> Iterator[list[Finished]]:
    suspects: set[str] = set()
    busy: dict[Future[list[Finished]], tuple[int, list[Run]]] = {}
    ready: list[list[Finished]] = []
    while queue or busy:
        size = workers.size
        for slot in set(range(size)) - {slot for slot, _ in busy.values()}:
            if batch := _take(queue, suspects, size):
                busy[workers.submit(slot, work_through, batch)] = slot, batch
        while ready:  # stored while the workers are busy again
            yield ready.pop()
        for job in workers.first_done(busy):
            slot, batch = busy.pop(job)
            try:
                finished = job.result()
            except workers.lost as error:
                workers.replace(slot)
                cause = workers.cause(error)
                finished = [Finished(run.key, None, cause) for run in batch if run.key in suspects]
                suspects.update(run.key for run in batch)
            queue.extendleft(reversed(batch[len(finished) :]))
            ready.append(finished)
    yield from ready


def _take(queue: deque[Run], suspects: set[str], n_workers: int) -> list[Run]:
    """A run whose worker died goes alone, to learn whether it was the cause."""
    size = min(BATCH_RUNS, -(-len(queue) // (2 * n_workers)))
    batch = [queue.popleft()] if queue else []
    while 0 < len(batch) < size and not {batch[0].key, queue[0].key} & suspects:
        batch.append(queue.popleft())
    return batch


def work_through(batch: Sequence[Run]) -> list[Finished]:
    """Does the first runs of a batch, for as long as their results can wait to be stored."""
    deadline, finished = time.monotonic() + BATCH_SECONDS, []
    for run in batch:
        finished += carry_out([run])
        if time.monotonic() > deadline:
            break
    return finished


def _group_size(workers: Workers) -> int:
    if given := os.environ.get("VARSCAPE_TEAM_SIZE"):
        return checked_index(int(given) if given.isdigit() else given, 4_097, "VARSCAPE_TEAM_SIZE")
    return vmap_groups.DEFAULT_SIZE if workers.has_accelerator() else 0


def _on_accelerator(group: list[Run], size: int, workers: Workers) -> list[Finished]:
    for _ in range(2):
        try:
            return list(workers.submit(ACCELERATOR, carry_out, group, size).result())
        except workers.lost as error:
            workers.replace(ACCELERATOR)
            cause = workers.cause(error)
    return [Finished(run.key, None, cause) for run in group]


def _is_short(runs: Sequence[Run]) -> bool:
    """Users' own code always goes to a worker, where a crash cannot take the study with it."""
    recipes = Counter(run.recipe for run in runs)
    are_ours = (not r.code and registry.entry(r.agent).family == "tabular" for r in recipes)
    if not all(are_ours) or not all(r.task.is_finite for r in recipes):
        return False
    steps = 0
    for recipe, count in recipes.items():
        per_unit = recipe.task.mdp().horizon if recipe.budget.unit == "episodes" else 1
        per_unit *= registry.entry(recipe.agent).step_cost
        steps += count * (recipe.budget.total * per_unit + STEPS_PER_SET_UP)
        if steps > STEPS_WITHOUT_WORKERS:
            return False
    return True
