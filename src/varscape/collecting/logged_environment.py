"""The environment that a dataset says it was logged in. Nothing that the dataset names is run."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

import gymnasium

from varscape.analysis.vocabulary import listing
from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.envs.registered import DEFAULT_STEP_CAP, users_spec
from varscape.envs.task import Task, canonical_name, is_built

# These change nothing that an agent sees. A time limit is stated apart from its wrapper.
PASSIVE_WRAPPERS = {
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
}
PLAIN_WORDS = re.compile(r"[\w -]*")  # so neither a path nor `module:name`
OWN_KEYS = ("max_steps", "reward_noise")


class Scoring(NamedTuple):
    """Where policies are scored, and which reference returns hold there."""

    task: Task
    fits_dataset: bool = True  # the dataset's own do
    is_stock: bool = True  # published ones and the registered threshold do


def scoring_for(data: Dataset | None, chosen: str | Settings | None) -> Scoring:
    """The logged environment, with whatever a study's own `environment` changes."""
    logged = str(data.about.get("environment") or "") if data else ""
    own = dict(chosen) if isinstance(chosen, dict) else {}
    name = str(own.pop("name", "") if isinstance(chosen, dict) else chosen or "")
    if not chosen and not is_plugin(logged) and ":" not in logged:
        name = logged
    if not name:
        raise InputError("name the `environment` that policies are to be scored in.")
    if data is None or _id(name) != _id(logged):
        return Scoring(_task(name, own))
    settings, unsafe, wrappers = _logged_settings(name, data)
    obstacles = [*(f"the wrapper {w}" for w in wrappers), *(f"the setting {k}" for k in unsafe)]
    if obstacles and not isinstance(chosen, dict):
        raise InputError(
            f"the dataset was logged in {logged} with {listing(obstacles)}, which cannot be "
            "rebuilt from a file. Register it under an id of your own and name that as "
            f"`environment`, or state its settings: `environment: {{name: {name}, ...}}`."
        )
    task = _task(name, settings | own)
    restated = {key: own[key] for key in unsafe if key in own}
    is_restated = not wrappers and len(restated) == len(unsafe)
    is_logged = is_restated and task == _task(name, settings | restated)
    return Scoring(task, is_logged, not settings and not restated)


def _task(name: str, settings: Settings) -> Task:
    return Task.named(name, settings).for_seed(0)


def _id(name: str) -> str:
    return canonical_name(name if is_plugin(name) else name.rpartition(":")[2])


def _logged_settings(name: str, data: Dataset) -> tuple[Settings, list[str], list[str]]:
    """The settings that may be passed on, the keys of the others, and wrappers that matter."""
    spec = data.about.get("env_spec", {})
    wrappers = [w for w in spec.get("wrappers", []) if w not in PASSIVE_WRAPPERS]
    if "settings" in data.about:  # `collect` wrote it, and its wrappers come with the id
        settings, wrappers, reserved = dict(data.about["settings"]), [], ["name", "wrappers"]
    else:
        users_spec(name)  # imports the module, if the study named one
        known = gymnasium.registry.get(spec.get("id", ""))
        settings = _changed(spec.get("kwargs", {}), known.kwargs if known else {})
        reserved = [
            "name",
            "wrappers",
            *(() if str(spec.get("id")).startswith("varscape/") else OWN_KEYS),
        ]
    is_checked = is_built(canonical_name(name))  # by the settings' own model
    unsafe = [k for k, v in settings.items() if k in reserved or not (is_checked or _is_plain(v))]
    settings = {key: value for key, value in settings.items() if key not in unsafe}
    if "settings" not in data.about and "max_episode_steps" in spec:
        settings |= _time_limit(name, settings, spec["max_episode_steps"])
    return settings, unsafe, wrappers


def _changed(kwargs: Mapping[str, object], registered: Mapping[str, object]) -> Settings:
    usual = json.loads(json.dumps(registered, default=repr))
    changed = {k: value for k, value in kwargs.items() if k not in usual or usual[k] != value}
    return {key: value for key, value in changed.items() if key != "render_mode"}


def _time_limit(name: str, settings: Settings, limit: int | None) -> Settings:
    task = _task(name, settings)
    if is_built(task.name) and task.is_finite:
        return {"max_steps": limit} if limit and limit < task.mdp().horizon else {}
    known = gymnasium.registry.get(task.name.rpartition(":")[2])
    is_usual = limit == (known.max_episode_steps if known else None)
    return {} if is_usual else {"max_steps": limit or DEFAULT_STEP_CAP}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return _is_plain([*value, *value.values()])
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return not isinstance(value, str) or bool(PLAIN_WORDS.fullmatch(value))
