"""Runs of offline learners, for studies."""

import time
from collections.abc import Callable, Hashable, Sequence
from importlib import import_module

import jax
import numpy as np

from varscape.collecting.dataset_task import DatasetTask
from varscape.core.errors import InputError, RunError
from varscape.core.settings import Settings
from varscape.deep.acting import Greedy
from varscape.deep.runtime import configured
from varscape.envs.interface import action_interface
from varscape.envs.rollout import Act, episode_returns
from varscape.envs.task import Task
from varscape.offline import diagnostics
from varscape.offline.learning import defaults, load_learner, start_learning
from varscape.policy.encoding import Encoding
from varscape.policy.playing import environment_policy
from varscape.runs import watching
from varscape.runs.budget import Budget, Member, RunResult, Snapshot
from varscape.runs.registry import HELD_OUT
from varscape.runs.streams import Stream, generator

METRICS = (
    *("score", "greedy_return", "gain_over_log", "checkpoint_std", "listed_checkpoint_std"),
    *("best_minus_final", "seed_variance", "entropy", "advantage_weight", "advantaged_share"),
)
MAX_UPDATES = 2**31 - 1
COMPILED_EPISODES, STEPPED_EPISODES = 50, 10


def declared_settings(name: str) -> Callable[..., object]:
    return load_learner(name).settings


def task_defaults(name: str, task: Task) -> Settings:
    if _is_bare(task):
        assert isinstance(task, DatasetTask)
        return defaults(name, not task.dataset().action_space.labels)
    return defaults(name, action_interface(task).continuous)


def check(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    if budget.unit != "steps" or budget.total > MAX_UPDATES:
        most = f"{MAX_UPDATES:,} updates"
        raise InputError(f"an offline learner needs n_steps, which counts up to {most}.")
    if unknown := set(budget.measures) - {"density"}:
        raise InputError(f"the measure `{min(unknown)}` is not for offline learners.")


def metric_names(task: Task, budget: Budget) -> list[str]:
    if _is_bare(task):
        return ["estimated_value"]
    return [*METRICS, *["spearman"] * ("density" in budget.measures)]


def vmap_key(name: str, settings: Settings, task: Task, budget: Budget) -> Hashable:
    config = configured(load_learner(name).settings(**settings))
    return jax.tree.structure(config), config.gamma


def train(name: str, members: Sequence[Member], task: Task, budget: Budget) -> list[RunResult]:
    assert isinstance(task, DatasetTask)
    data = task.dataset()
    if task.digest_of(data) != task.data_digest:
        raise RunError(f"{task.path} changed while the study ran.")
    if _is_bare(task):
        run = import_module(HELD_OUT).run
        return [run(name, member, data, budget.total) for member in members]
    references = task.references
    loop, encoding, configs = start_learning(name, members, data, budget.total)
    environment = task.environment.without_noise()
    usual = COMPILED_EPISODES if environment.is_compiled else STEPPED_EPISODES
    episodes = budget.evaluation_episodes or usual
    returns: list[dict[int, float]] = [{} for _ in members]
    seconds = 0.0
    for stop in sorted({*budget.stops, *budget.marks.tolist()}):
        started = time.perf_counter()
        learners = loop.run_to(stop)
        seconds += (time.perf_counter() - started) / len(members)
        runs = zip(learners, configs, members, returns, strict=True)
        for i, (learner, config, (_, seed), found) in enumerate(runs):
            act = _acting(Greedy.of(learner.nets, config), encoding, environment)
            # The same starts at every checkpoint, so that they differ by the policy alone.
            played = episode_returns(environment, act, episodes, generator(seed, Stream.EVALUATION))
            found[stop] = float(played.mean())
            scores = [references.score(found[at]) for at in budget.marks if at in found]
            watching.show(i, {"score": np.array(scores)}.copy, stop)
    results = []
    for learner, config, (_, seed), found in zip(learners, configs, members, returns, strict=True):
        result = _scored({at: references.score(x) for at, x in found.items()}, budget)
        result.metrics |= {"greedy_return": found[budget.total], "seconds": seconds}
        result.metrics["gain_over_log"] = result.metrics["score"] - task.behaviour_score
        diagnostics.diagnose(result, load_learner(name), learner, data, encoding, config, seed)
        if "density" in budget.measures:
            diagnostics.against_density(result, learner, data, encoding, config, seed)
        results.append(result)
    return results


def _is_bare(task: Task) -> bool:
    return isinstance(task, DatasetTask) and not task.has_environment


def _acting(greedy: Greedy, encoding: Encoding, task: Task) -> Act:
    return environment_policy(lambda x: np.asarray(greedy(encoding.states(x))), encoding, task)


def _scored(scores: dict[int, float], budget: Budget) -> RunResult:
    curve, final = np.array([scores[at] for at in budget.marks]), scores[budget.total]
    best = max(scores.values())
    metrics = {"steps": budget.total, "score": final, "best_minus_final": best - final}
    listed = [scores[at] for at in budget.checkpoints]
    for key, values in {"checkpoint_std": curve, "listed_checkpoint_std": np.array(listed)}.items():
        metrics |= {key: float(np.std(values, ddof=1))} if len(values) > 1 else {}
    checkpoints = {at: Snapshot({"steps": at, "score": scores[at]}) for at in budget.checkpoints}
    return RunResult(metrics, {"score": curve}, {}, checkpoints)
