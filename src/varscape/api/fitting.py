"""Fitting a policy to a log."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from varscape.api.bandits import as_log
from varscape.core.checks import checked_index
from varscape.core.errors import InputError, suggest
from varscape.core.folders import OutputFolder, output_folder
from varscape.core.progress import tell
from varscape.core.settings import Settings, resolve
from varscape.data.dataset import Dataset
from varscape.data.loading import LogSource, load_dataset
from varscape.data.log_columns import LogColumns
from varscape.offline.keywords import FitKeywords
from varscape.ope.evaluation import USUAL_GAMMA, Evaluation
from varscape.policy.protocol import FILE_NAME, Policy
from varscape.policy.record import REWARD_MODEL, FitRecord
from varscape.report.page import REPORT_FILE, Page
from varscape.tables.sources import TableSource

if TYPE_CHECKING:
    from varscape.offline.fitting import Fit, Learned, Tried

USUAL_LEARNER = "cql_u"
MOST_STEPS, MOST_SEEDS = 2**31 - 1, 2**32
Reporter = Callable[[], tuple[Evaluation, Page]]


def fit(
    data: LogSource,
    out: str | Path | None = None,
    *,
    agent: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    action_features: TableSource | None = None,
    quiet: bool = False,
    **keywords: Unpack[FitKeywords],
) -> Policy:
    """Learns a policy from a log.

    A one-step log with discrete actions gets the reward model. For any other, it chooses among a
    few policies by the log. Giving an `agent`, its `steps` or its settings selects a neural
    learner.

    Args:
        data: A log, as `load_dataset` takes it, or a dataset.
        out: The folder in which to save the policy and its report.
        agent: A learner's name, or your own file.
        steps: The learner's number of updates. By default it follows the log's size.
        seed: The random seed.
        settings: The learner's settings.
        action_features: A table of each action's label and its features.
        quiet: Whether to hide the progress.
        **keywords: The discount `gamma`, the learner's settings, and `load_dataset`'s keywords.
    """
    columns: dict[str, Any] = {k: x for k, x in keywords.items() if k in LogColumns.model_fields}
    settings = {**(settings or {}), **{k: x for k, x in keywords.items() if k not in columns}}
    is_neural = agent not in (None, REWARD_MODEL) or steps is not None or bool(settings)
    names_a_learner = bool(agent or steps is not None or settings.keys() - {"gamma"})
    if is_neural:
        _check_learner(agent or USUAL_LEARNER, steps, settings)
    checked_index(seed, MOST_SEEDS, "seed")
    names = [FILE_NAME, REPORT_FILE]
    with nullcontext() if out is None else output_folder(out, names, quiet) as folder:
        dataset = load_dataset(as_log(data), **columns)
        tell(dataset.summary(), quiet)
        if not dataset.has_one_choice:
            _refuse_one_step_terms(agent, action_features)
        if not (dataset.has_one_choice or names_a_learner):
            policy, reporter = _chosen(dataset, settings, seed, quiet)
        elif is_neural or not dataset.has_one_choice:
            record, learned = _learned(
                dataset, agent or USUAL_LEARNER, steps, settings, seed, quiet
            )
            if dataset.has_one_choice:
                policy, reporter = _one_step(dataset, record, learned, agent, action_features)
            else:
                policy, reporter = _named(dataset, record, learned, agent, quiet)
        else:
            record = FitRecord.of(dataset, REWARD_MODEL, {"gamma": 0.0}, seed, 0)
            policy, reporter = _one_step(dataset, record, None, agent, action_features)
        if folder:
            tell(str(_save(policy, reporter, folder)), quiet)
    return policy


def _check_learner(agent: str, steps: int | None, settings: Settings) -> None:
    from varscape.offline.learning import load_learner

    if agent == REWARD_MODEL:
        raise InputError(f"{REWARD_MODEL} has no settings or steps. Those are a neural learner's.")
    model = load_learner(agent).settings
    for name in settings.keys() - model.model_fields.keys():
        known = [*model.model_fields, *LogColumns.model_fields]
        raise InputError(f"{agent}: unknown key '{name}'. {suggest(name, known)}")
    resolve(model, settings, agent)
    if steps is not None:
        checked_index(steps, MOST_STEPS, "number of steps", start=1)


def _refuse_one_step_terms(agent: str | None, features: object) -> None:
    given = {REWARD_MODEL: agent == REWARD_MODEL, "--action-features": features is not None}
    for name in filter(given.get, given):
        raise InputError(f"{name} is for one-step logs with discrete actions, and this is not one.")


def _learned(
    data: Dataset, agent: str, steps: int | None, given: Settings, seed: int, quiet: bool
) -> tuple[FitRecord, "Learned"]:
    from varscape.offline import fitting

    record = fitting.record_for(data, agent, steps, given, seed)
    return record, fitting.learn(data, agent, record, quiet)


def _one_step(
    data: Dataset,
    record: FitRecord,
    learned: "Learned | None",
    agent: str | None,
    features: TableSource | None,
) -> tuple[Policy, Reporter]:
    from varscape.api.evaluating import relearner
    from varscape.bandits import fitting
    from varscape.bandits.traits import traits_of
    from varscape.report.one_step_page import one_step_page

    traits = None if features is None else traits_of(features, data.action_space.labels)
    found = fitting.fit(data, record, traits, learned.greedy if learned else None, relearner(agent))
    return found.policy, lambda: (found.evaluation, one_step_page(found, data))


def _chosen(data: Dataset, given: Settings, seed: int, quiet: bool) -> tuple[Policy, Reporter]:
    from varscape.api.evaluating import relearner
    from varscape.offline import choosing, choosing_continuous, fitting

    if not data.action_space.labels:
        return _finished(
            data, *choosing_continuous.choose(data, given, seed, quiet, relearner(None))
        )
    choice = choosing.choose(data, given.get("gamma", USUAL_GAMMA), seed, quiet)
    tell("Estimating its value, noise and support", quiet)
    found = fitting.fit(data, choice.learned, choice.record)
    return _finished(data, found, choice.evaluation, choice.candidates)


def _named(
    data: Dataset, record: FitRecord, learned: "Learned", agent: str | None, quiet: bool
) -> tuple[Policy, Reporter]:
    from varscape.api.evaluating import by_episodes, relearner
    from varscape.offline import fitting
    from varscape.ope import off_policy

    tell("Estimating its value, noise and support", quiet)
    found = fitting.fit(data, learned, record)
    judged = found.policy, None, data, found.policy.gamma, record.seed, True
    if data.action_space.labels:
        return _finished(data, found, by_episodes(*judged, agent))
    return _finished(data, found, off_policy.evaluate(*judged, relearner(agent), found.values))


def _finished(
    data: Dataset, found: "Fit", evaluation: Evaluation, tried: Sequence["Tried"] = ()
) -> tuple[Policy, Reporter]:
    from varscape.offline.fitting import calibrated

    def reporter() -> tuple[Evaluation, Page]:
        from varscape.report.fit_page import fit_page

        return evaluation, fit_page(found, data, evaluation, tried)

    return calibrated(found, evaluation).policy, reporter


def _save(policy: Policy, reporter: Reporter, folder: OutputFolder) -> Evaluation:
    if (folder.path / FILE_NAME).exists():
        folder.set_aside("The earlier policy was")
    folder.spare(REPORT_FILE, FILE_NAME)
    folder.write({FILE_NAME: policy.packed()})
    try:
        evaluation, page = reporter()
        report = page.html()
    except Exception:
        folder.commit()  # training took long, and the policy works without its report
        tell(f"The policy is saved in {folder.path}, but its report could not be made.")
        raise
    folder.write({REPORT_FILE: report})
    return evaluation
