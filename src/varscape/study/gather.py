"""From stored runs to a study's results and checkpoint files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from varscape.core.files import file_name, strict_json
from varscape.envs.solver import solve
from varscape.runs.budget import SAVED_FILE, RunResult
from varscape.study.results import FORMAT_VERSION, Curve, Group
from varscape.study.variants import Condition, Variant

LEADING_COLUMNS = ("steps", "seconds")


def group_of(variant: Variant, done: Mapping[int, RunResult], failed: Mapping[int, str]) -> Group:
    results = list(done.values())
    rows: list[dict[str, Any]] = [
        {"seed": seed, **dict.fromkeys(LEADING_COLUMNS), **result.metrics}
        for seed, result in done.items()
    ]
    if "q_variance" in variant.recipe.budget.measures and len(results) > 1:
        for row, share in zip(
            rows, _variance_shares([r.tables["q"] for r in results]), strict=True
        ):
            row["q_variance_across_seeds"] = share
    if variant.condition.is_offline and len(results) > 1:
        for row, share in zip(rows, _variance_shares([row["score"] for row in rows]), strict=True):
            row["seed_variance"] = share
    names = results[0].curves if results else {}
    return Group(
        agent=variant.agent,
        point=variant.point,
        settings=variant.recipe.settings,
        ablation=variant.ablation,
        runs=rows,
        failures=[{"seed": seed, "cause": cause} for seed, cause in failed.items()],
        tables=_tables(results, variant.condition) if results else {},
        curves={name: _curve([result.curves[name] for result in results]) for name in names},
    )


def _variance_shares(per_seed: Sequence[Any]) -> list[float]:
    """One value per seed, whose mean is the variance over seeds, averaged over any entries."""
    values = np.reshape(per_seed, (len(per_seed), -1))
    squares = ((values - values.mean(axis=0)) ** 2).mean(axis=1)
    return [float(x) for x in squares * len(values) / (len(values) - 1)]


def _curve(per_seed: Sequence[Any]) -> Curve:
    table = np.array(per_seed, dtype=float)
    with np.errstate(over="ignore", invalid="ignore"):
        std = table.std(axis=0, ddof=1) if len(table) > 1 else np.zeros(table.shape[1])
    return Curve.model_construct(mean=table.mean(axis=0).tolist(), std=std.tolist())


def _tables(results: Sequence[RunResult], condition: Condition) -> dict[str, Any]:
    """The first seed's maps; for a bandit that all seeds share, also their mean and spread."""
    tables: dict[str, Any] = {k: v for k, v in results[0].tables.items() if k != "q"}
    if condition.is_bandit and not condition.task.is_random and "variance" in tables:
        over_seeds = _curve([np.nan_to_num(result.tables["variance"][0]) for result in results])
        tables |= {"variance_mean": over_seeds.mean, "variance_std": over_seeds.std}
    return tables


def facts_of(condition: Condition, seed: int) -> dict[str, Any]:
    """What is known exactly about the environment, as `seed` meets it."""
    if condition.is_offline:
        return _dataset_facts(condition.task)
    if not condition.task.is_finite:
        return {}
    mdp = condition.task.for_seed(seed).mdp()
    return {
        "seed": seed,
        "is_bandit": mdp.is_bandit,
        "is_random": condition.task.is_random,
        "horizon": mdp.horizon,
        "optimal_return": solve(mdp).start_value,
        "layout": mdp.layout and asdict(mdp.layout),
        "true_variance": np.where(mdp.acting_states[:, None], mdp.reward_variances, np.nan),
    }


def _dataset_facts(task: Any) -> dict[str, Any]:
    data = task.dataset()
    return {
        "transitions": len(data),
        "episodes": data.n_episodes,
        "policy": data.about.get("policy"),
        "behaviour_score": task.behaviour_score,
        "random_return": task.references.random,
        "expert_return": task.references.expert,
    }


def checkpoint_files(
    variant: Variant, done: Mapping[int, RunResult], is_first_condition: bool
) -> dict[str, bytes]:
    condition = variant.condition
    parts = [variant.agent] + ([] if is_first_condition else [condition.label])
    parts += [f"{key}={value}" for key, value in variant.point.items()]
    folder = "/".join(["checkpoints", *map(file_name, parts)])
    unit = {"episodes": "ep", "steps": "step"}[condition.budget.unit]
    about = {
        "format_version": FORMAT_VERSION,
        "environment": condition.label,
        "agent": variant.agent,
        "settings": variant.recipe.settings,
    }
    files = {}
    for seed, result in done.items():
        for at, snapshot in result.checkpoints.items():
            stem, tables = f"{folder}/seed{seed}_{unit}{at}", dict(snapshot.tables)
            if SAVED_FILE in tables:
                files[f"{stem}.{SAVED_FILE}"] = tables.pop(SAVED_FILE).tobytes()
            content = {**about, "seed": seed, "metrics": snapshot.metrics, **tables}
            files[f"{stem}.json"] = strict_json(content)
    return files
