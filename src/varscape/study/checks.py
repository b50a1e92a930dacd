"""What the schema cannot check: sizes, and names that must refer to something."""

import itertools
import math

from varscape.analysis.vocabulary import METRICS
from varscape.core.errors import InputError, suggest
from varscape.core.settings import Settings, settings_model
from varscape.study.families import family_of
from varscape.study.schema import MAX_RUNS, AgentEntry, Entry, Study, Sweep
from varscape.study.variants import Condition, Variant, metrics_of

MAX_AGENTS = 100


def agent_settings(label: str, entry: AgentEntry) -> list[str]:
    name = entry.agent or label
    try:
        return list(settings_model(family_of(name).declared_settings(name)).model_fields)
    except InputError as error:
        raise InputError(f"agents.{label}: {error}") from None


def all_agent_settings(study: Study) -> list[str]:
    return [key for label, entry in study.agents.items() for key in agent_settings(label, entry)]


def check_keys(given: Settings, own: list[str] | None, entry: type[Entry], where: str) -> None:
    """Unlike the settings' own check, this one knows the entry's keys too."""
    for key in given:
        if own is not None and key not in own:
            valid = [*own, *entry.model_fields]
            raise InputError(f"{where}: unknown key '{key}'. {suggest(key, valid)}")


def check_sweep_keys(study: Study) -> None:
    known = all_agent_settings(study)
    for key in set(study.sweep) - set(known):
        hint = f"{suggest(key, known)} An environment's settings go in a sweep of its own."
        raise InputError(f"sweep: no agent has the setting '{key}'. {hint}")


def check_sizes(study: Study) -> None:
    def points(sweep: Sweep) -> int:
        return math.prod(map(len, sweep.values()))

    if len(study.agents) > MAX_AGENTS:
        raise InputError(f"agents: {len(study.agents)} is past the limit of {MAX_AGENTS}.")
    variants = 0
    for label, entry in study.agents.items():
        takes = agent_settings(label, entry)
        variants += points({k: v for k, v in study.sweep.items() if k in takes} | entry.sweep)
    variants *= sum(points(entry.sweep) for entry in study.places)
    own_seeds = (entry.n_seeds or 0 for entry in study.environments)
    tuning_seeds = study.tune.n_seeds if study.tune else 0
    runs = variants * max(study.experiment.n_seeds, tuning_seeds, *own_seeds)
    if runs > MAX_RUNS:
        raise InputError(f"{runs:,} runs is past the limit of {MAX_RUNS:,}. Split the study.")


def check_labels(variants: list[Variant]) -> None:
    seen: dict[str, Condition] = {}
    for condition in (variant.condition for variant in variants):
        if seen.setdefault(condition.label, condition) is not condition:
            raise InputError(f"environments: '{condition.label}' is repeated. Give each a `label`.")
    if not variants:
        raise InputError("no environment has any agent.")


def check_metrics(study: Study, variants: list[Variant]) -> None:
    kinds = {(v.condition, family_of(v.recipe.agent)): v for v in variants}
    offered = [metrics_of(variant) for variant in kinds.values()]
    anywhere = list(dict.fromkeys(itertools.chain(*offered, ["steps", "episodes", "seconds"])))
    everywhere = [name for name in anywhere if all(name in names for names in offered)]
    uses = [("plot", name, anywhere) for name in study.plot]
    uses += [("metric", study.metric, everywhere)] if study.metric else []
    uses += [("tune.metric", study.tune.metric, everywhere)] if study.tune else []
    columns = ["environment", "agent", "seed", "metric", "less", *all_agent_settings(study)]
    columns += [key for variant in variants for key in variant.condition.point]
    for number, claim in enumerate(study.claims):
        where = f"claims.{number}"
        uses += [(where, key, columns) for side in claim.selections for key in side]
        uses += [(f"{where}.metric", name, [*anywhere, *METRICS]) for name in claim.metrics]
    places = list(dict.fromkeys(variant.condition.environment for variant in variants))
    for number, ratio in enumerate(study.ratios):
        compared = ratio.agent, *ratio.against
        uses += [(f"ratios.{number}", name, list(study.agents)) for name in compared]
        uses += [(f"ratios.{number}", name, places) for name in ratio.environments or []]
        uses.append((f"ratios.{number}", ratio.metric, anywhere))
    for where, name, valid in uses:
        if name not in valid:
            raise InputError(f"{where}: this study has no '{name}'. {suggest(name, valid)}")
