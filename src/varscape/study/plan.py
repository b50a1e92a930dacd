"""Expands a study into variants, each to be run on every seed. All checking happens here."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from varscape.analysis.vocabulary import METRICS
from varscape.core.errors import InputError, suggest
from varscape.core.runs import Budget
from varscape.core.settings import Settings, resolve, settings_model
from varscape.envs.task import Task, canonical_name, setting_names
from varscape.study.families import family_name, family_of
from varscape.study.runs import Recipe, Run
from varscape.study.schema import (
    MAX_RUNS,
    AgentEntry,
    DatasetEntry,
    Entry,
    EnvironmentEntry,
    Study,
    Sweep,
)

MAX_AGENTS = 100
OFFLINE_EVALUATIONS = 5


@dataclass(frozen=True, eq=False)
class Condition:
    """An environment at one point of its own sweep. Agents are compared within a condition."""

    environment: str
    point: Settings
    task: Task
    budget: Budget
    is_bandit: bool
    is_offline: bool = False
    n_seeds: int | None = None

    @property
    def label(self) -> str:
        return described(self.environment, self.point)


@dataclass(frozen=True, eq=False)
class Variant:
    """An agent at one point of its sweep, in one condition."""

    condition: Condition
    agent: str
    point: Settings
    ablation: bool
    recipe: Recipe

    def runs(self, seeds: range) -> list[Run]:
        # Tables are large. Beyond the first seed's, only those that get averaged are kept.
        averaged = "q_variance" in self.recipe.budget.measures or self.condition.is_bandit
        return [Run(self.recipe, seed, averaged or seed == seeds[0]) for seed in seeds]


def described(label: str, point: Mapping[str, Any]) -> str:
    return ", ".join([label, *(f"{key}={value}" for key, value in point.items())])


def plan(study: Study) -> list[Variant]:
    _check_sizes(study)
    _check_sweep_keys(study)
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
    _check_labels(variants)
    _check_metrics(study, variants)
    return variants


def metrics_of(variant: Variant) -> list[str]:
    recipe = variant.recipe
    return family_of(recipe.agent).metric_names(recipe.task, recipe.budget)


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
    own, of_agents = setting_names(entry.name), _all_agent_settings(study)
    for point in _grid(entry.sweep, f"{where}.sweep"):
        for_agents = {k: v for k, v in point.items() if k in of_agents and k not in (own or ())}
        settings = entry.settings | {k: v for k, v in point.items() if k not in for_agents}
        _check_keys(settings, own, EnvironmentEntry, where)
        task = Task.named(entry.name, settings, where)
        try:
            is_bandit = task.is_finite and task.mdp().is_bandit
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        label = entry.label or canonical_name(entry.name)
        yield (
            Condition(label, _shown(point), task, budget, is_bandit, n_seeds=entry.n_seeds),
            for_agents,
        )


def _dataset_conditions(
    entry: DatasetEntry, budget: Budget, where: str
) -> Iterator[tuple[Condition, Settings]]:
    from varscape.offline.sources import OfflineTask, Source

    if budget.log_interval == 1:  # each point of a curve costs an evaluation
        budget = replace(budget, log_interval=max(1, budget.total // OFFLINE_EVALUATIONS))
    for point in _grid(entry.sweep, f"{where}.sweep"):
        _check_keys(entry.settings | point, list(Source.model_fields), DatasetEntry, where)
        task = OfflineTask.of(entry.settings | point, where)
        label = entry.label or (task.name if "quality" in point else task.label)
        yield Condition(label, _shown(point), task, budget, is_bandit=False, is_offline=True), {}


def _variants(
    study: Study, condition: Condition, for_agents: Settings, label: str, entry: AgentEntry
) -> Iterator[Variant]:
    name, where = entry.agent or label, f"agents.{label}"
    family, takes = family_of(name), _agent_settings(label, entry)
    if (family_name(name) == "offline") != condition.is_offline:
        needs = "an `environment`, not a dataset" if condition.is_offline else "a `dataset`"
        raise InputError(f"{where}: {name} needs {needs}.")
    _check_keys(entry.settings | entry.sweep, takes, AgentEntry, where)
    imposed = {key: value for key, value in for_agents.items() if key in takes}
    sweep = {k: v for k, v in study.sweep.items() if k in takes and k not in imposed} | entry.sweep
    code = family.code_digest(name)
    given = family.task_defaults(name, condition.task) | entry.settings | imposed
    for point in _grid(sweep, f"{where}.sweep" if entry.sweep else "sweep"):
        settings = resolve(family.settings_function(name), given | point, where)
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


def _cell(value: Any) -> Any:
    """A swept value as a table can hold it."""
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)


def _agent_settings(label: str, entry: AgentEntry) -> list[str]:
    name = entry.agent or label
    try:
        return list(settings_model(family_of(name).settings_function(name)).model_fields)
    except InputError as error:
        raise InputError(f"agents.{label}: {error}") from None


def _all_agent_settings(study: Study) -> list[str]:
    return [key for label, entry in study.agents.items() for key in _agent_settings(label, entry)]


def _check_keys(given: Settings, own: list[str] | None, entry: type[Entry], where: str) -> None:
    """Unlike the settings' own check, this one knows the entry's keys too."""
    for key in given:
        if own is not None and key not in own:
            valid = [*own, *entry.model_fields]
            raise InputError(f"{where}: unknown key '{key}'. {suggest(key, valid)}")


def _check_sweep_keys(study: Study) -> None:
    known = _all_agent_settings(study)
    for key in set(study.sweep) - set(known):
        raise InputError(
            f"sweep: no agent has the setting '{key}'. {suggest(key, known)} "
            "An environment's settings go in a sweep of its own."
        )


def _check_sizes(study: Study) -> None:
    def points(sweep: Sweep) -> int:
        return math.prod(map(len, sweep.values()))

    if len(study.agents) > MAX_AGENTS:
        raise InputError(f"agents: {len(study.agents)} is past the limit of {MAX_AGENTS}.")
    variants = 0
    for label, entry in study.agents.items():
        takes = _agent_settings(label, entry)
        variants += points({k: v for k, v in study.sweep.items() if k in takes} | entry.sweep)
    variants *= sum(points(entry.sweep) for entry in study.places)
    runs = variants * max(
        study.experiment.n_seeds,
        study.tune.n_seeds if study.tune else 0,
        *(entry.n_seeds or 0 for entry in study.environments),
    )
    if runs > MAX_RUNS:
        raise InputError(f"{runs:,} runs is past the limit of {MAX_RUNS:,}. Split the study.")


def _check_labels(variants: list[Variant]) -> None:
    seen: dict[str, Condition] = {}
    for condition in (variant.condition for variant in variants):
        if seen.setdefault(condition.label, condition) is not condition:
            raise InputError(f"environments: '{condition.label}' is repeated. Give each a `label`.")
    if not variants:
        raise InputError("no environment has any agent.")


def _check_metrics(study: Study, variants: list[Variant]) -> None:
    kinds = {(v.condition, family_name(v.recipe.agent)): v for v in variants}
    offered = [metrics_of(variant) for variant in kinds.values()]
    anywhere = list(dict.fromkeys(itertools.chain(*offered, ["steps", "episodes", "seconds"])))
    everywhere = [name for name in anywhere if all(name in names for names in offered)]
    uses = [("plot", name, anywhere) for name in study.plot]
    uses += [("metric", study.metric, everywhere)] if study.metric else []
    uses += [("tune.metric", study.tune.metric, everywhere)] if study.tune else []
    columns = ["environment", "agent", "seed", "metric", "less", *_all_agent_settings(study)]
    columns += [key for variant in variants for key in variant.condition.point]
    for number, claim in enumerate(study.claims):
        where = f"claims.{number}"
        uses += [(where, key, columns) for side in claim.selections for key in side]
        named = [claim.metric, *(side["metric"] for side in claim.selections if "metric" in side)]
        uses += [(f"{where}.metric", name, [*anywhere, *METRICS]) for name in named]
    places = list(dict.fromkeys(variant.condition.environment for variant in variants))
    for number, ratio in enumerate(study.ratios):
        uses += [
            (f"ratios.{number}", name, list(study.agents)) for name in (ratio.agent, *ratio.against)
        ]
        uses += [(f"ratios.{number}", name, places) for name in ratio.environments or []]
        uses.append((f"ratios.{number}", ratio.metric, anywhere))
    for where, name, valid in uses:
        if name not in valid:
            raise InputError(f"{where}: this study has no '{name}'. {suggest(name, valid)}")
