"""From stored runs to a study's results and checkpoint files."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.files import file_name, strict_json
from varscape.envs.solver import solve
from varscape.runs.budget import SAVED_FILE, RunResult
from varscape.study import results as stored
from varscape.study.variants import Condition, Variant

if TYPE_CHECKING:
    from varscape.collecting.dataset_task import DatasetTask

LEADING_COLUMNS = ("steps", "seconds")


def group_of(
    variant: Variant, done: Mapping[int, RunResult], failed: Mapping[int, str]
) -> stored.Group:
    results = list(done.values())
    leading = dict.fromkeys(LEADING_COLUMNS)
    rows: list[stored.Metrics] = [{"seed": s, **leading, **run.metrics} for s, run in done.items()]
    if "q_variance" in variant.recipe.budget.measures and len(results) > 1:
        _add_variance(rows, "q_variance_across_seeds", [r.tables["q"] for r in results])
    if variant.condition.is_offline and len(results) > 1 and "score" in results[0].metrics:
        _add_variance(rows, "seed_variance", [r.metrics["score"] for r in results])
    names = results[0].curves if results else {}
    return stored.Group(
        agent=variant.agent,
        point=variant.point,
        settings=variant.recipe.settings,
        ablation=variant.ablation,
        runs=rows,
        recipe=variant.recipe.key,
        failures=[stored.Failure(seed=seed, cause=cause) for seed, cause in failed.items()],
        tables=_tables(results, variant.condition) if results else {},
        curves={
            name: stored.Curve.of([result.curves[name] for result in results]) for name in names
        },
    )


def _add_variance(rows: list[stored.Metrics], name: str, per_seed: Sequence[ArrayLike]) -> None:
    """A metric whose mean is the variance over seeds, averaged over any entries."""
    values = np.array(per_seed).reshape(len(rows), -1)
    squares = ((values - values.mean(axis=0)) ** 2).mean(axis=1)
    for row, share in zip(rows, squares * len(rows) / (len(rows) - 1), strict=True):
        row[name] = float(share)


def _tables(results: Sequence[RunResult], condition: Condition) -> dict[str, object]:
    """The first seed's maps; for a bandit that all seeds share, also their mean and spread."""
    tables: dict[str, object] = {k: v for k, v in results[0].tables.items() if k != "q"}
    if condition.is_bandit and not condition.task.is_random and "variance" in tables:
        over_seeds = stored.Curve.of(
            [np.nan_to_num(result.tables["variance"][0]) for result in results]
        )
        tables |= {"variance_mean": over_seeds.mean, "variance_std": over_seeds.std}
    return tables


def facts_of(condition: Condition, seed: int) -> stored.Facts:
    if condition.is_offline:
        task = cast("DatasetTask", condition.task)
        return _dataset_facts(task) if task.has_environment else stored.NoFacts()
    if not condition.task.is_finite:
        return stored.NoFacts()
    mdp = condition.task.for_seed(seed).mdp()
    return stored.MDPFacts(
        seed=seed,
        is_bandit=mdp.is_bandit,
        is_random=condition.task.is_random,
        horizon=mdp.horizon,
        optimal_return=solve(mdp).start_value,
        layout=mdp.layout,
        true_variance=np.where(mdp.acting_states[:, None], mdp.reward_variances, np.nan),
    )


def _dataset_facts(task: "DatasetTask") -> stored.DatasetFacts:
    data, (random, expert) = task.dataset(), task.references
    assert expert is not None
    return stored.DatasetFacts(
        transitions=len(data),
        episodes=data.n_episodes,
        policy=data.about.get("policy"),
        behaviour_score=task.behaviour_score,
        random_return=random,
        expert_return=expert,
    )


def checkpoint_files(
    variant: Variant, done: Mapping[int, RunResult], is_first_condition: bool
) -> dict[str, bytes]:
    condition = variant.condition
    parts = [variant.agent] + ([] if is_first_condition else [condition.label])
    parts += [f"{key}={value}" for key, value in variant.point.items()]
    folder = "/".join(["checkpoints", *map(file_name, parts)])
    unit = {"episodes": "ep", "steps": "step"}[condition.budget.unit]
    about = {"format_version": stored.FORMAT_VERSION, "environment": condition.label}
    about |= {"agent": variant.agent, "settings": variant.recipe.settings}
    files = {}
    for seed, result in done.items():
        for at, snapshot in result.checkpoints.items():
            stem, tables = f"{folder}/seed{seed}_{unit}{at}", dict(snapshot.tables)
            if SAVED_FILE in tables:
                files[f"{stem}.{SAVED_FILE}"] = tables.pop(SAVED_FILE).tobytes()
            content = {**about, "seed": seed, "metrics": snapshot.metrics, **tables}
            files[f"{stem}.json"] = strict_json(content)
    return files
