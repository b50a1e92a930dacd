"""Expands a study into variants, each to be run on every seed."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from varscape.core.errors import InputError, suggest
from varscape.core.plugins import code_digest
from varscape.core.settings import Settings, resolve
from varscape.envs.task import Task, canonical_name, setting_names
from varscape.runs import registry
from varscape.runs.budget import Budget
from varscape.study import checks
from varscape.study.families import family_of
from varscape.study.recipes import Recipe
from varscape.study.schema import AgentEntry, DatasetEntry, EnvironmentEntry, Study, Sweep
from varscape.study.variants import Condition, Variant

OFFLINE_EVALUATIONS = 5


def plan(study: Study) -> list[Variant]:
    checks.check_sizes(study)
    checks.check_sweep_keys(study)
    variants: list[Variant] = []
    kind = "dataset" if study.datasets else "environment"
    if not study.places:
        raise InputError("environment is missing. An offline study has a dataset instead.")
    for number, entry in enumerate(study.places):
        assert isinstance(entry, EnvironmentEntry | DatasetEntry)
        where = kind if len(study.places) == 1 else f"{kind}s.{number}"
        for label in set(entry.agents or ()) - set(study.agents):
            raise InputError(f"{where}.agents: no '{label}'. {suggest(label, study.agents)}")
        for condition, for_agents in _conditions(study, entry, where):
            for label, agent in study.agents.items():
                if entry.agents is None or label in entry.agents:
                    variants += _variants(study, condition, for_agents, label, agent)
    checks.check_labels(variants)
    checks.check_metrics(study, variants)
    return variants


def _conditions(
    study: Study, entry: EnvironmentEntry | DatasetEntry, where: str
) -> Iterator[tuple[Condition, Settings]]:
    """Each comes with the part of its point that is meant for the agents."""
    budget = study.experiment.budget(entry)
    if budget is None:
        raise InputError("experiment: n_episodes or n_steps is missing.")
    if isinstance(entry, DatasetEntry):
        yield from _dataset_conditions(entry, budget, where)
        return
    own, of_agents = setting_names(entry.name), checks.all_agent_settings(study)
    for point in _grid(entry.sweep, f"{where}.sweep"):
        for_agents = {k: v for k, v in point.items() if k in of_agents and k not in (own or ())}
        settings = entry.settings | {k: v for k, v in point.items() if k not in for_agents}
        checks.check_keys(settings, own, EnvironmentEntry, where)
        task = Task.named(entry.name, settings, where)
        try:
            is_bandit = task.is_finite and task.mdp().is_bandit
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        label = entry.label or canonical_name(entry.name)
        condition = Condition(label, _shown(point), task, budget, is_bandit, n_seeds=entry.n_seeds)
        yield condition, for_agents


def _dataset_conditions(
    entry: DatasetEntry, budget: Budget, where: str
) -> Iterator[tuple[Condition, Settings]]:
    from varscape.collecting.dataset_task import DatasetTask, Source

    if budget.log_interval == 1:  # each point of a curve costs an evaluation
        budget = replace(budget, log_interval=max(1, budget.total // OFFLINE_EVALUATIONS))
    for point in _grid(entry.sweep, f"{where}.sweep"):
        checks.check_keys(entry.settings | point, list(Source.model_fields), DatasetEntry, where)
        task = DatasetTask.of(entry.settings | point, where)
        label = entry.label or (task.name if "quality" in point else task.label)
        yield Condition(label, _shown(point), task, budget, is_bandit=False, is_offline=True), {}


def _variants(
    study: Study, condition: Condition, for_agents: Settings, label: str, entry: AgentEntry
) -> Iterator[Variant]:
    name, where = entry.agent or label, f"agents.{label}"
    family, takes = family_of(name), checks.agent_settings(label, entry)
    if (registry.entry(name).family == "offline") != condition.is_offline:
        needs = "an `environment`, not a dataset" if condition.is_offline else "a `dataset`"
        raise InputError(f"{where}: {name} needs {needs}.")
    if (registry.entry(name).family == "bandits") != condition.task.is_contextual:
        needs = (
            "another environment than"
            if condition.task.is_contextual
            else "a contextual bandit, not"
        )
        raise InputError(f"{where}: {name} needs {needs} {condition.task.name}.")
    checks.check_keys(entry.settings | entry.sweep, takes, AgentEntry, where)
    imposed = {key: value for key, value in for_agents.items() if key in takes}
    sweep = {k: v for k, v in study.sweep.items() if k in takes and k not in imposed} | entry.sweep
    code = code_digest(name)
    given = family.task_defaults(name, condition.task) | entry.settings | imposed
    for point in _grid(sweep, f"{where}.sweep" if entry.sweep else "sweep"):
        settings = resolve(family.declared_settings(name), given | point, where)
        try:
            family.check(name, settings, condition.task, condition.budget)
        except InputError as error:
            raise InputError(f"{where} in {condition.label}: {error}") from None
        recipe = Recipe(name, settings, code, condition.task, condition.budget)
        yield Variant(condition, label, _shown(point), entry.ablation, recipe)


def _grid(sweep: Sweep, where: str) -> Iterator[Settings]:
    for key, values in sweep.items():
        if len({_cell(value) for value in values}) < len(values):
            raise InputError(f"{where}.{key} repeats a value. Keep one of each.")
    for point in itertools.product(*sweep.values()):
        yield dict(zip(sweep, point, strict=True))


def _shown(point: Settings) -> Settings:
    return {key: _cell(value) for key, value in point.items()}


def _cell(value: object) -> Any:
    """A swept value as a table can hold it."""
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)
