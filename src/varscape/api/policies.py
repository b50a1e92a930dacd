"""Collecting datasets, and fitting, evaluating and exporting policies."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from varscape.core.checks import checked_index
from varscape.core.errors import InputError, needs_extra
from varscape.core.flags import LogFlags
from varscape.core.folders import OutputFolder, output_folder
from varscape.core.progress import tell
from varscape.core.settings import resolve, validate
from varscape.offline.keywords import FitKeywords
from varscape.policy.neural_policy import NeuralPolicy, load_policy
from varscape.policy.protocol import FILE_NAME, Policy

if TYPE_CHECKING:
    from varscape.data.dataset import Dataset
    from varscape.data.loading import LogSource
    from varscape.offline.fitting import Fit
    from varscape.ope.evaluation import Evaluation

PolicySource = Policy | str | Path
MOST_STEPS, MOST_SEEDS, MOST_EPISODES = 2**31 - 1, 2**32, 100_000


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
    """Makes a Minari dataset in `out`, or else in the cache. `settings` are the environment's."""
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


def fit(
    data: "LogSource",
    out: str | Path | None = None,
    *,
    agent: str = "cql_u",
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **keywords: Unpack[FitKeywords],
) -> Policy:
    """Learns a policy from a log. With `out`, saves it and a report in that folder.

    `settings` are the learner's, such as `gamma`. `keywords` are more of those, and the flags of
    `load_dataset`.
    """
    from varscape.data.loading import load_dataset
    from varscape.offline import fitting
    from varscape.offline.learning import load_learner
    from varscape.report.page import REPORT_FILE

    columns: dict[str, Any] = dict(keywords)
    model = load_learner(agent).settings
    own = {name: columns.pop(name) for name in model.model_fields if name in columns}
    settings = {**(settings or {}), **own}
    resolve(model, settings, agent)
    checked_index(seed, MOST_SEEDS, "seed")
    if steps is not None:
        checked_index(steps, MOST_STEPS, "number of steps", start=1)
    names = [FILE_NAME, REPORT_FILE]
    with nullcontext() if out is None else output_folder(out, names, quiet) as folder:
        dataset = load_dataset(data, **columns)
        tell(dataset.summary(), quiet)
        resolved = resolve(model, fitting.default_settings(agent, dataset) | settings, agent)
        fitted = fitting.fit(dataset, agent, resolved, steps, seed, quiet)
        if folder:
            tell(str(_save(fitted, dataset, seed, folder)), quiet)
    return fitted.policy


def _save(fitted: "Fit", dataset: "Dataset", seed: int, folder: OutputFolder) -> "Evaluation":
    from varscape.ope.off_policy import from_log
    from varscape.report.fit_page import fit_page
    from varscape.report.page import REPORT_FILE

    if (folder.path / FILE_NAME).exists():
        folder.set_aside("The earlier policy was")
    folder.spare(REPORT_FILE, FILE_NAME)
    folder.write({FILE_NAME: fitted.policy.packed()})
    try:
        evaluation = from_log(fitted.policy, dataset, seed, fitted.values)
        report = fit_page(fitted, dataset, evaluation).html()
    except Exception:
        folder.commit()  # training took long, and the policy works without its report
        tell(f"The policy is saved in {folder.path}, but its report could not be made.")
        raise
    folder.write({REPORT_FILE: report})
    return evaluation


def evaluate(
    policy: PolicySource,
    env: str | None = None,
    data: "LogSource | None" = None,
    *,
    episodes: int = 100,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    **columns: Unpack[LogFlags],
) -> "Evaluation":
    """The mean return in `env`, with its `settings`, or the discounted value from `data`."""
    if (env is None) == (data is None):
        raise InputError("Give either --env or --data.")
    policy = _loaded(policy)
    seed = checked_index(policy.record.seed if seed is None else seed, MOST_SEEDS, "seed")
    if env is not None:
        from varscape.envs.task import Task
        from varscape.ope.evaluation import in_environment

        checked_index(episodes, MOST_EPISODES, "number of episodes", start=1)
        return in_environment(policy, Task.named(env, settings or {}).for_seed(0), episodes, seed)
    from varscape.data.loading import load_like
    from varscape.data.log_table import Known
    from varscape.ope.off_policy import from_log

    assert data is not None
    action_type = "continuous" if policy.encoding.continuous else "discrete"
    remembered = {"action_type": action_type, **policy.record.columns}
    known = Known(policy.encoding.features, policy.encoding.actions.labels)
    return from_log(policy, load_like(data, remembered, known, columns), seed)


def export(policy: PolicySource, path: str | Path) -> Path:
    """Writes an ONNX model that needs only an ONNX runtime."""
    policy, path = _loaded(policy), Path(path).expanduser()
    needs_extra("onnx")
    from varscape.policy.onnx_export import export_onnx

    assert isinstance(policy, NeuralPolicy)
    export_onnx(policy, path)
    return path


def _loaded(policy: PolicySource) -> Policy:
    return policy if isinstance(policy, Policy) else load_policy(policy)
