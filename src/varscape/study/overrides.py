"""`--set` and `--quick`: edits to a study before it is validated."""

from collections.abc import Mapping
from typing import Any

from varscape.core.errors import InputError, suggest
from varscape.envs.task import setting_names
from varscape.study.schema import EnvironmentEntry

Overrides = Mapping[str, Any]
QUICK_LIMITS = {"n_seeds": 3, "n_episodes": 200, "n_steps": 2_000}
QUICK_OFFLINE_LIMITS = {"n_seeds": 2, "n_steps": 200, "steps": 5_000}
QUICK_EVALUATION_EPISODES = 3
_OTHER_UNIT = {"n_episodes": "n_steps", "n_steps": "n_episodes"}


def apply_overrides(raw: dict[str, Any], overrides: Overrides) -> None:
    for key, value in overrides.items():
        for path in _paths(raw, key.split(".")):
            _assign(raw, path, value)
            _pin(raw, path, value)


def _paths(raw: dict[str, Any], path: list[str]) -> list[list[str]]:
    """`environment.KEY` means each environment with that setting; `dataset.KEY` every dataset."""
    if path[0] == "dataset":
        numbers = range(len(raw.get("datasets", [])))
        return [["datasets", str(i), *path[1:]] for i in numbers] if path[1:] else [["datasets"]]
    if path[0] not in ("environment", "bandit"):
        return [path]
    if len(path) == 1:
        return [["environments"]]
    if path[0] == "bandit" and path[1] in ("n_steps", "n_seeds"):
        return [["experiment", *path[1:]]]
    entries = raw.get("environments", [])
    takers = [i for i, entry in enumerate(entries) if _takes(entry, path[1])]
    return [["environments", str(i), *path[1:]] for i in takers or [0]]


def _takes(entry: Any, key: str) -> bool:
    names = setting_names(str(entry.get("name"))) if isinstance(entry, dict) else []
    return key in [*(names or ["max_steps", "reward_noise"]), *EnvironmentEntry.model_fields]


def _assign(node: Any, path: list[str], value: Any) -> None:
    for depth, step in enumerate(path):
        place = ".".join(path[:depth])
        if not isinstance(node, dict | list):
            raise InputError(f"--set {'.'.join(path)}: {place} is {node!r}, which has no keys.")
        slot = _position(node, step, place) if isinstance(node, list) else step
        holder: Any = node
        if depth == len(path) - 1:
            holder[slot] = value
            if step in _OTHER_UNIT and value is not None:
                holder.pop(_OTHER_UNIT[step], None)
        elif isinstance(node, dict) and node.get(step) is None:
            holder[slot] = {}
        node = holder[slot]


def _position(items: list[Any], step: str, place: str) -> int:
    """A list's item, by its number or its label."""
    known = {
        str(item.get("label") or item.get("name", i)): i
        for i, item in enumerate(items)
        if isinstance(item, dict)
    } | {str(i): i for i in range(len(items))}
    if step not in known:
        raise InputError(f"--set: {place} has no '{step}'. {suggest(step, known)}")
    return known[step]


def _pin(raw: dict[str, Any], path: list[str], value: Any) -> None:
    """Setting one agent's or environment's value also takes it out of any sweep."""
    if len(path) != 3 or path[0] not in ("agents", "environments", "datasets"):
        return
    section = raw[path[0]]
    entry = section[_position(section, path[1], path[0]) if isinstance(section, list) else path[1]]
    if any(path[2] in sweep for sweep in _sweeps([raw, entry])):
        _assign(entry, ["sweep", path[2]], [value])


def shrink(raw: dict[str, Any]) -> None:
    """The same study in seconds: fewer seeds, shorter runs, and each sweep's ends and middle."""
    limits, most_values = (QUICK_OFFLINE_LIMITS, 2) if "datasets" in raw else (QUICK_LIMITS, 3)
    agents, datasets = raw.get("agents"), raw.get("datasets", [])
    sections = [raw, raw["experiment"], raw.get("tune"), *raw.get("environments", []), *datasets]
    sections += agents.values() if isinstance(agents, dict) else []
    if isinstance(experiment := raw["experiment"], dict):
        experiment.setdefault("n_seeds", limits["n_seeds"])
        experiment.setdefault("evaluation_episodes", QUICK_EVALUATION_EPISODES)
    for dataset in (d for d in datasets if isinstance(d, dict) and "path" not in d):
        dataset.setdefault("steps", limits["steps"])
    for section in (section for section in sections if isinstance(section, dict)):
        for key, limit in limits.items():
            if isinstance(full := section.get(key), int | float) and full > limit:
                section[key] = limit
                if key in _OTHER_UNIT:
                    _rescale(section, limit / full)
    for sweep in _sweeps(sections):
        for key, values in sweep.items():
            if isinstance(values, list) and len(values) > most_values:
                sweep[key] = [
                    values[0],
                    *[values[len(values) // 2]] * (most_values - 2),
                    values[-1],
                ]


def _rescale(section: dict[str, Any], factor: float) -> None:
    def scaled(value: Any) -> Any:
        if isinstance(value, list):
            return [scaled(item) for item in value]
        return max(1, round(value * factor)) if isinstance(value, int) and value > 0 else value

    for key in {"checkpoint_steps", "log_interval"} & set(section):
        section[key] = scaled(section[key])


def _sweeps(sections: list[Any]) -> list[dict[str, Any]]:
    found = (section.get("sweep") for section in sections if isinstance(section, dict))
    return [sweep for sweep in found if isinstance(sweep, dict)]
