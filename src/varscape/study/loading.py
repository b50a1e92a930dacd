"""From a study's name, file or mapping to a validated `Study`."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin
from varscape.core.settings import validate
from varscape.study import catalogue, yaml_text
from varscape.study.overrides import Overrides, apply_overrides, shrink
from varscape.study.schema import Study

StudySource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Loaded:
    name: str
    origin: str  # what to type to run it again
    quick: bool
    study: Study

    @property
    def resolved(self) -> dict[str, Any]:
        """The study after `--quick` and `--set`, as a file could state it."""
        return self.study.model_dump(mode="json", exclude_defaults=True)


def load(source: StudySource, overrides: Overrides, quick: bool) -> Loaded:
    name, origin, raw = _read(source)
    try:
        raw = _normalised(raw)
        if Path(origin).is_file():
            _anchor_paths(raw, Path(origin).parent)
        if quick:
            shrink(raw)
            apply_overrides(raw, own if isinstance(own := raw.get("quick"), dict) else {})
        apply_overrides(raw, overrides)
        return Loaded(name, origin, quick, validate(Study, _normalised(raw), ""))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _read(source: StudySource) -> tuple[str, str, Any]:
    if isinstance(source, Mapping):
        return "study", "study.yaml", copy.deepcopy(dict(source))
    path = Path(source)
    if str(source) in catalogue.names() or not (path.suffix or path.is_file()):
        return str(source), str(source), yaml_text.parse(catalogue.text(str(source)), str(source))
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return path.stem.strip(".") or "study", str(path), yaml_text.parse(text, str(path))


def _normalised(raw: Any) -> dict[str, Any]:
    """The short ways to write a study, turned into the one long way."""
    if not isinstance(raw, dict):
        raise InputError("a study is a mapping with `environment`, `agents` and `experiment`.")
    raw = {key: value for key, value in raw.items() if value is not None}
    given = [
        key
        for key in ("environment", "environments", "bandit", "dataset", "datasets")
        if key in raw
    ]
    if len(given) > 1:
        raise InputError(f"only one of {' and '.join(given)} may be given.")
    if "bandit" in raw:
        raw["environment"] = _bandit(raw.pop("bandit"), raw.setdefault("experiment", {}))
    entries = raw.pop("environment", raw.get("environments"))
    if entries is not None:
        entries = entries if isinstance(entries, list) else [entries]
        raw["environments"] = [{"name": e} if isinstance(e, str) else e for e in entries]
    entries = raw.pop("dataset", raw.get("datasets"))
    if entries is not None:
        entries = entries if isinstance(entries, list) else [entries]
        raw["datasets"] = [{"path": e} if isinstance(e, str) else e for e in entries]
    agents = raw.get("agents")
    if isinstance(agents, list) and all(isinstance(name, str) for name in agents):
        if len(set(agents)) < len(agents):
            raise InputError("agents: a name is repeated. Keep one.")
        raw["agents"] = {name: {} for name in agents}
    raw.setdefault("experiment", {})
    return dict(raw)


def _bandit(section: Any, experiment: Any) -> dict[str, Any]:
    if not isinstance(section, dict) or not isinstance(experiment, dict):
        raise InputError("bandit and experiment must be mappings of keys to values.")
    for key in {"n_steps", "n_seeds"} & set(section):
        if key in experiment:
            raise InputError(f"{key} is given in both bandit and experiment. Keep one.")
        experiment[key] = section.pop(key)
    return {"name": "HeteroskedasticBandit" if "means" in section else "OBPBandit", **section}


def _anchor_paths(raw: dict[str, Any], folder: Path) -> None:
    """A relative path means the one beside the study file, where that exists."""
    agents = raw.get("agents")
    for entry in [
        *raw.get("environments", []),
        *raw.get("datasets", []),
        *(agents.values() if isinstance(agents, dict) else []),
    ]:
        for key, value in entry.items() if isinstance(entry, dict) else ():
            is_path = isinstance(value, str) and (key == "path" or is_plugin(value))
            if is_path and key != "label" and (folder / value).exists():
                entry[key] = str(folder / value)
