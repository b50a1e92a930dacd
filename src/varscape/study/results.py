"""What a finished study holds. Reports and statistics are made from this alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from varscape.analysis.claims import Claim
from varscape.core.errors import InputError
from varscape.core.files import read_json, strict_json
from varscape.core.settings import Settings

FORMAT_VERSION = 1
CURVES_FILE = "learning_curves.json"
STATISTICS_FILE = "statistical_analysis.json"
RESULTS_SUFFIX = "_results.json"
Series = list[float | None]


class Curve(BaseModel):
    mean: Series
    std: Series


class Group(BaseModel):
    """The runs of one agent, at one point of its sweep, in one condition."""

    agent: str
    point: Settings
    settings: Settings
    ablation: bool
    runs: list[dict[str, Any]]
    failures: list[dict[str, Any]]
    tables: dict[str, Any] = Field(default_factory=dict)
    curves: dict[str, Curve] = Field(default_factory=dict, exclude=True)

    def scores(self, metric: str) -> dict[str, float]:
        return {str(run["seed"]): run[metric] for run in self.runs if run.get(metric) is not None}


class ConditionResults(BaseModel):
    """One condition: an environment at one point of its own sweep."""

    label: str
    environment: str
    point: Settings
    name: str
    settings: Settings
    metric: str
    unit: str
    marks: list[int]
    facts: dict[str, Any]
    groups: list[Group]
    tuning: list[dict[str, Any]] = Field(default_factory=list)

    @property
    def unit_title(self) -> str:
        return "updates" if "transitions" in self.facts else self.unit


class Results(BaseModel):
    format_version: int = FORMAT_VERSION
    fingerprint: str  # differs when the study, its data or the code does
    name: str
    quick: bool
    command: str
    study: dict[str, Any]
    versions: dict[str, str]
    conditions: list[ConditionResults]

    @property
    def claims(self) -> list[Claim]:
        return [Claim.model_validate(claim) for claim in self.study.get("claims", [])]

    @property
    def agents(self) -> list[str]:
        return list(self.study["agents"])

    def groups(self) -> Iterator[tuple[ConditionResults, Group]]:
        return ((condition, group) for condition in self.conditions for group in condition.groups)

    def rows(self, with_settings: bool = False) -> list[dict[str, Any]]:
        """One row per finished run."""
        swept = dict.fromkeys(key for c, g in self.groups() for key in (*c.point, *g.point))
        rows = []
        for condition, group in self.groups():
            fixed = {k: v for k, v in group.settings.items() if not isinstance(v, dict | list)}
            known = fixed | condition.point | group.point
            shared: Settings = {"environment": condition.environment, "agent": group.agent}
            shared |= known if with_settings else {key: known.get(key) for key in swept}
            rows += [shared | run for run in group.runs]
        return rows

    def failures(self) -> list[dict[str, Any]]:
        return [
            {"environment": condition.label, "agent": group.agent, **group.point, **failure}
            for condition, group in self.groups()
            for failure in group.failures
        ]

    def header(self) -> dict[str, Any]:
        """What each of a study's JSON files starts with."""
        return self.model_dump(exclude={"conditions"})

    def files(self) -> dict[str, bytes]:
        curves = [
            {
                "environment": condition.label,
                "agent": group.agent,
                "point": group.point,
                "n_seeds": len(group.runs),
                condition.unit: condition.marks,
                "curves": {name: curve.model_dump() for name, curve in group.curves.items()},
            }
            for condition, group in self.groups()
        ]
        return {
            f"{self.name}{RESULTS_SUFFIX}": strict_json(self.model_dump()),
            CURVES_FILE: strict_json({**self.header(), "groups": curves}),
        }


def json_files(study: str) -> list[str]:
    return [study + RESULTS_SUFFIX, CURVES_FILE, STATISTICS_FILE]


def is_study(path: Path) -> bool:
    """As opposed to a table, which may be JSON too."""
    if path.is_file() and path.suffix == ".json":
        with path.open("rb") as file:
            return path.name.endswith(RESULTS_SUFFIX) or b'"format_version"' in file.read(100)
    return path.is_dir()


def holds_other_results(folder: Path, fingerprint: str) -> bool:
    """Whether the folder holds results that a study with this fingerprint would not recreate."""
    for file in folder.glob(f"*{RESULTS_SUFFIX}"):
        with file.open("rb") as content:
            if fingerprint.encode() not in content.read(100):
                return True
    return False


def results_file(path: Path) -> Path:
    """From a study's folder, or any of its JSON files."""
    if path.is_file() and path.name not in (CURVES_FILE, STATISTICS_FILE):
        return path
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    folder = path if path.is_dir() else path.parent
    found = sorted(folder.glob(f"*{RESULTS_SUFFIX}"))
    if len(found) != 1:
        inner = sorted(str(file.parent) for file in folder.glob(f"*/*{RESULTS_SUFFIX}"))
        raise InputError(
            f"{folder} holds {len(found)} files named *{RESULTS_SUFFIX}. Name one study's "
            f"folder or results file{', such as ' + inner[0] if inner else ''}."
        )
    return found[0]


def load_results(file: Path, with_curves: bool = False) -> Results:
    reading = file
    try:
        results = Results.model_validate(read_json(file, FORMAT_VERSION))
        if with_curves:
            reading = file.with_name(CURVES_FILE)
            stored = read_json(reading, FORMAT_VERSION)
            if stored["fingerprint"] != results.fingerprint:
                raise InputError(f"{reading} and {file} are from different studies.")
            for (_, group), entry in zip(results.groups(), stored["groups"], strict=True):
                group.curves = {name: Curve(**curve) for name, curve in entry["curves"].items()}
    except InputError:
        raise
    except (ValidationError, KeyError, TypeError, ValueError):
        raise InputError(f"{reading} is damaged, or not from a varscape study.") from None
    return results
