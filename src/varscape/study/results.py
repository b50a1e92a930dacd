"""What a finished study holds. Reports and statistics are made from this alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, PlainValidator

from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.core.files import read_json, strict_json
from varscape.core.settings import Settings
from varscape.envs.mdp import Layout

FORMAT_VERSION = 1
CURVES_FILE = "learning_curves.json"
STATISTICS_FILE = "statistical_analysis.json"
RESULTS_SUFFIX = "_results.json"
HEADER_BYTES = 100  # the version and the fingerprint come first in each JSON file
Series = list[float | None]
Number = int | float  # a whole number is stored as one
Metrics = dict[str, Number | None]


class MDPFacts(BaseModel):
    """What is known exactly about a finite environment, as `seed` meets it.

    `true_variance` is of the rewards, (states, actions), and NaN where no action is taken.
    """

    seed: int
    is_bandit: bool
    is_random: bool
    horizon: int
    optimal_return: float
    layout: Layout | None
    true_variance: Annotated[Floats, PlainValidator(lambda table: np.asarray(table, float))]


class DatasetFacts(BaseModel):
    transitions: int
    episodes: int
    policy: str | None
    behaviour_score: float
    random_return: Number
    expert_return: Number


class NoFacts(BaseModel, extra="forbid"):
    """Nothing is known exactly about an environment that is not finite."""


Facts = MDPFacts | DatasetFacts | NoFacts


class Failure(BaseModel):
    seed: int
    cause: str


class Trial(BaseModel):
    """One point of an agent's sweep, on the tuning seeds. It has no `mean` if a run failed."""

    agent: str
    point: Settings
    mean: float | None
    chosen: bool


class Curve(BaseModel):
    mean: Series
    std: Series
    least: float | None = None  # of any seed at any point
    most: float | None = None

    @classmethod
    def of(cls, per_seed: Sequence[ArrayLike]) -> "Curve":
        table = np.array(per_seed, dtype=float)
        with np.errstate(over="ignore", invalid="ignore"):
            std = table.std(axis=0, ddof=1) if len(table) > 1 else np.zeros(table.shape[1])
        known = table[np.isfinite(table)]
        least, most = (float(known.min()), float(known.max())) if len(known) else (None, None)
        mean = table.mean(axis=0).tolist()
        return cls.model_construct(mean=mean, std=std.tolist(), least=least, most=most)


class Group(BaseModel):
    """The runs of one agent, at one point of its sweep, in one condition."""

    agent: str
    point: Settings
    settings: Settings
    ablation: bool
    runs: list[Metrics]
    failures: list[Failure]
    recipe: str = ""  # the start of its runs' keys in the store
    tables: dict[str, object] = Field(default_factory=dict)
    curves: dict[str, Curve] = Field(default_factory=dict, exclude=True)

    def scores(self, metric: str) -> dict[str, float]:
        return {str(run["seed"]): x for run in self.runs if (x := run.get(metric)) is not None}

    def table(self, name: str) -> Floats:
        """With NaN where JSON has null."""
        return np.array(self.tables[name], dtype=float)


class ConditionResults(BaseModel):
    """One condition: an environment at one point of its own sweep."""

    label: str
    environment: str
    point: Settings
    name: str
    settings: Settings
    metric: str
    unit: str
    marks: list[Number]
    facts: Facts
    groups: list[Group]
    tuning: list[Trial] = Field(default_factory=list)

    @property
    def is_outside(self) -> bool:
        """Whether it is from someone else's table of curves."""
        return self.unit == "x"

    @property
    def unit_title(self) -> str:
        return "updates" if isinstance(self.facts, DatasetFacts) else self.unit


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
    def agents(self) -> list[str]:
        return list(self.study["agents"])

    def groups(self) -> Iterator[tuple[ConditionResults, Group]]:
        return ((condition, group) for condition in self.conditions for group in condition.groups)

    def rows(self, with_settings: bool = False) -> list[dict[str, object]]:
        """One row per finished run."""
        swept = dict.fromkeys(key for c, g in self.groups() for key in (*c.point, *g.point))
        rows = []
        for condition, group in self.groups():
            fixed = {k: v for k, v in group.settings.items() if not isinstance(v, dict | list)}
            known = fixed | condition.point | group.point
            shared: dict[str, object] = {"environment": condition.environment, "agent": group.agent}
            shared |= known if with_settings else {key: known.get(key) for key in swept}
            rows += [shared | run for run in group.runs]
        return rows

    def failures(self) -> list[dict[str, object]]:
        return [
            {"environment": condition.label, "agent": group.agent, **group.point, **dict(failure)}
            for condition, group in self.groups()
            for failure in group.failures
        ]

    def header(self) -> dict[str, object]:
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
        return path.name.endswith(RESULTS_SUFFIX) or b'"format_version"' in _header_of(path)
    return path.is_dir()


def holds_other_results(folder: Path, fingerprint: str) -> bool:
    """Whether the folder holds results that a study with this fingerprint would not recreate."""
    files = folder.glob(f"*{RESULTS_SUFFIX}")
    return any(fingerprint.encode() not in _header_of(file) for file in files)


def _header_of(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(HEADER_BYTES)


def results_file(path: Path) -> Path:
    """From a study's folder, or any of its JSON files."""
    if path.is_file() and path.name not in (CURVES_FILE, STATISTICS_FILE):
        return path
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
    except KeyError, TypeError, ValueError:
        raise InputError(f"{reading} is damaged, or not from a varscape study.") from None
    return results
