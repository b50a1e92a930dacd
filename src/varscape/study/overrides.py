"""`--set` and `--quick`: edits to a study before it is validated."""

from collections.abc import Mapping, Sequence

from varscape.core.errors import InputError, suggest
from varscape.envs.task import setting_names
from varscape.study.schema import EnvironmentEntry

Overrides = Mapping[str, object]
Section = dict[str, object]  # a mapping in a study that is not yet validated
QUICK_LIMITS = {"n_seeds": 3, "n_episodes": 200, "n_steps": 2_000}
QUICK_OFFLINE_LIMITS = {"n_seeds": 2, "n_steps": 200, "steps": 5_000}
QUICK_EVALUATION_EPISODES = 3
ENTRY_KEYS = ("environments", "datasets", "agents")
_OTHER_UNIT = {"n_episodes": "n_steps", "n_steps": "n_episodes"}


def entries(raw: Section, *keys: str) -> list[Section]:
    """The mappings that are listed under these keys. Validation reports anything else there."""
    return [item for key in keys for item in _items(raw.get(key)) if isinstance(item, dict)]


def _items(node: object) -> list[object]:
    if isinstance(node, dict):
        return list(node.values())
    return node if isinstance(node, list) else [node]


def apply_overrides(raw: Section, overrides: Overrides) -> None:
    for key, value in overrides.items():
        for path in _paths(raw, key.split(".")):
            entry = _assign(raw, path, value)
            # Setting one agent's or environment's value also takes it out of any sweep.
            is_own = len(path) == 3 and path[0] in ENTRY_KEYS
            if is_own and any(path[2] in sweep for sweep in _sweeps([raw, entry])):
                _assign(entry, ["sweep", path[2]], [value])


def _paths(raw: Section, path: list[str]) -> list[list[str]]:
    """`environment.KEY` means each environment with that setting; `dataset.KEY` every dataset."""
    if path[0] == "dataset":
        numbers = range(len(_items(raw.get("datasets", []))))
        return [["datasets", str(i), *path[1:]] for i in numbers] if path[1:] else [["datasets"]]
    if path[0] not in ("environment", "bandit"):
        return [path]
    if len(path) == 1:
        return [["environments"]]
    if path[0] == "bandit" and path[1] in ("n_steps", "n_seeds"):
        return [["experiment", *path[1:]]]
    environments = _items(raw.get("environments"))
    takers = [i for i, entry in enumerate(environments) if _takes(entry, path[1])]
    return [["environments", str(i), *path[1:]] for i in takers or [0]]


def _takes(entry: object, key: str) -> bool:
    names = setting_names(str(entry.get("name"))) if isinstance(entry, dict) else []
    return key in [*(names or ["max_steps", "reward_noise"]), *EnvironmentEntry.model_fields]


def _assign(node: object, path: list[str], value: object) -> object:
    """Returns what now holds the value."""
    for depth, step in enumerate(path):
        holder, place, is_last = node, ".".join(path[:depth]), depth == len(path) - 1
        if isinstance(holder, list):
            position = _position(holder, step, place)
            node = holder[position] = value if is_last else holder[position]
        elif isinstance(holder, dict):
            inner = {} if holder.get(step) is None else holder[step]
            node = holder[step] = value if is_last else inner
            if is_last and step in _OTHER_UNIT and value is not None:
                holder.pop(_OTHER_UNIT[step], None)
        else:
            raise InputError(f"--set {'.'.join(path)}: {place} is {node!r}, which has no keys.")
    return holder


def _position(items: list[object], step: str, place: str) -> int:
    """A list's item, by its number or its label."""
    named = {i: item for i, item in enumerate(items) if isinstance(item, dict)}
    known = {str(item.get("label") or item.get("name", i)): i for i, item in named.items()}
    known |= {str(i): i for i in range(len(items))}
    if step not in known:
        raise InputError(f"--set: {place} has no '{step}'. {suggest(step, known)}")
    return known[step]


def shrink(raw: Section) -> None:
    """The same study in seconds: fewer seeds, shorter runs, and each sweep's ends and middle."""
    limits, most_values = (QUICK_OFFLINE_LIMITS, 2) if "datasets" in raw else (QUICK_LIMITS, 3)
    sections = [raw, raw["experiment"], raw.get("tune"), *entries(raw, *ENTRY_KEYS)]
    if isinstance(experiment := raw["experiment"], dict):
        experiment.setdefault("n_seeds", limits["n_seeds"])
        experiment.setdefault("evaluation_episodes", QUICK_EVALUATION_EPISODES)
    for dataset in (entry for entry in entries(raw, "datasets") if "path" not in entry):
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
                middle = [values[len(values) // 2]] * (most_values - 2)
                sweep[key] = [values[0], *middle, values[-1]]


def _rescale(section: Section, factor: float) -> None:
    def scaled(value: object) -> object:
        if isinstance(value, list):
            return [scaled(item) for item in value]
        return max(1, round(value * factor)) if isinstance(value, int) and value > 0 else value

    for key in {"checkpoint_steps", "log_interval"} & set(section):
        section[key] = scaled(section[key])


def _sweeps(sections: Sequence[object]) -> list[Section]:
    found = (section.get("sweep") for section in sections if isinstance(section, dict))
    return [sweep for sweep in found if isinstance(sweep, dict)]
