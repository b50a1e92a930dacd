"""Collecting datasets, and exporting policies."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from varscape.core.errors import needs_extra
from varscape.core.settings import validate
from varscape.policy.loading import load_policy
from varscape.policy.protocol import Policy

if TYPE_CHECKING:
    from varscape.data.dataset import Dataset


def collect(
    env: str,
    quality: str = "medium",
    steps: int = 50_000,
    out: str | Path | None = None,
    *,
    seed: int = 0,
    train_steps: int | None = None,
    expert_return: float | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> "Dataset":
    """Makes a Minari dataset.

    Args:
        env: A built-in environment's name, or a Gymnasium id.
        quality: How well it is played: `random`, `medium`, `medium-replay` or `expert`.
        steps: The number of transitions to collect.
        out: The dataset's folder. By default it is kept in the cache.
        seed: The random seed.
        train_steps: The most steps to train an agent for, where one is needed.
        expert_return: The return that scores 100.
        settings: The environment's settings.
        quiet: Whether to hide the progress.
    """
    from varscape.collecting import collection
    from varscape.collecting.dataset_task import DatasetTask
    from varscape.data.loading import load_dataset

    given: dict[str, object] = {"quality": quality, "steps": steps, "seed": seed}
    given |= {"train_steps": train_steps, "expert_return": expert_return}
    order = validate(collection.Order, given, "collect")
    task = DatasetTask.of(given | {"environment": {**(settings or {}), "name": env}}, "collect")
    if out is None:
        task.gather(quiet)
    else:
        collection.collect(task.environment, order, Path(out).expanduser(), quiet)
    return load_dataset(out or task.path)


def export(policy: Policy | str | Path, path: str | Path) -> Path:
    """Writes an ONNX model that needs only an ONNX runtime.

    Args:
        policy: A policy, or its folder.
        path: The file to write.
    """
    policy = policy if isinstance(policy, Policy) else load_policy(policy)
    needs_extra("onnx")
    from varscape.policy.onnx_export import export_onnx

    export_onnx(policy, path := Path(path).expanduser())
    return path
