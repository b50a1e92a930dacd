"""How long a large offline study will take, from a few timed updates of each learner."""

from collections.abc import Sequence

from varscape.study.variants import Variant
from varscape.study.workers import Workers

LONG_RUN = 100_000  # updates


def forecast(variants: Sequence[Variant], n_seeds: int, workers: Workers) -> str | None:
    offline = (v.recipe for v in variants if v.condition.is_offline)
    recipes = [recipe for recipe in offline if recipe.budget.total >= LONG_RUN]
    if not recipes:
        return None
    from varscape.offline.timing import seconds_per_update

    seconds = 0.0
    for start in range(0, len(recipes), workers.size):
        timed = list(enumerate(recipes[start : start + workers.size]))
        jobs = [
            workers.submit(slot, seconds_per_update, r.agent, r.settings, r.task)
            for slot, r in timed
        ]
        finished = zip(jobs, timed, strict=True)
        seconds += sum(job.result() * r.budget.total for job, (_, r) in finished)
    runs = len(recipes) * n_seeds
    lacking = {r.task for r in recipes if not getattr(r.task, "is_ready", True)}
    after = ", after its dataset is collected" if lacking else ""
    if len(lacking) > 1:
        after = f", after {len(lacking)} datasets are collected"
    return (
        f"From scratch, these {runs:,} runs take about "
        f"{_spoken(seconds * n_seeds / min(workers.size, runs))} "
        f"({_spoken(seconds * n_seeds)} of one worker's time){after}."
    )


def _spoken(seconds: float) -> str:
    for unit, length in {"days": 86_400, "hours": 3_600, "minutes": 60}.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
