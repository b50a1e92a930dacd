"""From a study's name, file or mapping to a validated `Study`."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin
from varscape.core.settings import validate
from varscape.study import catalogue, yaml_text
from varscape.study.overrides import ENTRY_KEYS, Overrides, apply_overrides, entries, shrink
from varscape.study.schema import Study

PLACE_KEYS = ("environment", "environments", "bandit", "dataset", "datasets")
StudySource = str | Path | Mapping[str, object]


@dataclass(frozen=True)
class Loaded:
    name: str
    origin: str  # what to type to run it again
    quick: bool
    study: Study

    @property
    def resolved(self) -> dict[str, object]:
        """The study after `--quick` and `--set`, as a file could state it."""
        return self.study.model_dump(mode="json", exclude_defaults=True)


def load(source: StudySource, overrides: Overrides, quick: bool) -> Loaded:
    name, origin, written = _read(source)
    try:
        raw = _normalised(written)
        if Path(origin).is_file():
            _anchor_paths(raw, Path(origin).parent)
        if quick:
            shrink(raw)
            apply_overrides(raw, own if isinstance(own := raw.get("quick"), dict) else {})
        apply_overrides(raw, overrides)
        return Loaded(name, origin, quick, validate(Study, _normalised(raw), ""))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def _read(source: StudySource) -> tuple[str, str, object]:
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


def _normalised(raw: object) -> dict[str, object]:
    """The short ways to write a study, turned into the one long way."""
    if not isinstance(raw, dict):
        raise InputError("a study is a mapping with `environment`, `agents` and `experiment`.")
    raw = {key: value for key, value in raw.items() if value is not None}
    given = [key for key in PLACE_KEYS if key in raw]
    if len(given) > 1:
        raise InputError(f"only one of {' and '.join(given)} may be given.")
    if "bandit" in raw:
        raw["environment"] = _bandit(raw.pop("bandit"), raw.setdefault("experiment", {}))
    for kind, key in [("environment", "name"), ("dataset", "path")]:
        if (places := raw.pop(kind, raw.get(f"{kind}s"))) is not None:
            places = places if isinstance(places, list) else [places]
            raw[f"{kind}s"] = [{key: e} if isinstance(e, str) else e for e in places]
    agents = raw.get("agents")
    if isinstance(agents, list) and all(isinstance(name, str) for name in agents):
        if len(set(agents)) < len(agents):
            raise InputError("agents: a name is repeated. Keep one.")
        raw["agents"] = {name: {} for name in agents}
    raw.setdefault("experiment", {})
    return raw


def _bandit(section: object, experiment: object) -> dict[str, object]:
    if not isinstance(section, dict) or not isinstance(experiment, dict):
        raise InputError("bandit and experiment must be mappings of keys to values.")
    for key in {"n_steps", "n_seeds"} & set(section):
        if key in experiment:
            raise InputError(f"{key} is given in both bandit and experiment. Keep one.")
        experiment[key] = section.pop(key)
    return {"name": "HeteroskedasticBandit" if "means" in section else "OBPBandit", **section}


def _anchor_paths(raw: dict[str, object], folder: Path) -> None:
    """A relative path means the one beside the study file, where that exists."""
    for entry in entries(raw, *ENTRY_KEYS):
        for key, value in entry.items():
            is_path = isinstance(value, str) and (key == "path" or is_plugin(value))
            if is_path and key != "label" and (path := folder / str(value)).exists():
                entry[key] = str(path)
