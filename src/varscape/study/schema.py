"""What a study file may hold."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from varscape.analysis.claims import Claim
from varscape.analysis.ratios import Ratio
from varscape.core.settings import Count, Index, Model, Settings
from varscape.runs.budget import Budget

MAX_RUNS = 1_000_000
TUNING_SEEDS_START = 1_000_000_000  # above every seed of an experiment

Sweep = dict[str, Annotated[list[object], Field(min_length=1)]]
Measure = Literal["q_variance", "arm_errors", "targets", "density"]
SeedCount = Annotated[Count, Field(le=MAX_RUNS)]


class Length(Model):
    n_episodes: Count | None = None
    n_steps: Count | None = None

    @model_validator(mode="after")
    def _one_unit(self) -> "Length":
        if self.n_episodes and self.n_steps:
            raise ValueError("only one of n_episodes and n_steps may be given")
        return self


class Entry(Model, extra="allow"):
    """Keys that are not named here are the agent's or environment's own settings."""

    sweep: Sweep = Field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return dict(self.model_extra or {})


class AgentEntry(Entry):
    agent: str | None = None
    ablation: bool = False  # shown and swept, but neither tuned nor ranked


class EnvironmentEntry(Entry, Length, extra="allow"):
    name: str
    n_seeds: SeedCount | None = None  # tuning seeds grow in proportion
    label: str | None = None
    agents: list[str] | None = None


class DatasetEntry(Entry, Length, extra="allow"):
    label: str | None = None
    agents: list[str] | None = None


class Experiment(Length):
    n_seeds: SeedCount = 20
    first_seed: Annotated[Index, Field(le=TUNING_SEEDS_START - MAX_RUNS)] = 0
    checkpoint_steps: Annotated[list[Count], Field(max_length=1_000)] = Field(default_factory=list)
    log_interval: Count = 1
    measures: list[Measure] = Field(default_factory=list)
    evaluation_episodes: Annotated[Count, Field(le=100_000)] | None = None
    output_dir: str | None = None

    def seeds(self, own: int | None) -> range:
        return range(self.first_seed, self.first_seed + (own or self.n_seeds))

    def budget(self, own: Length) -> Budget | None:
        """An environment's own length wins. Checkpoints past the end are never reached."""
        length = own if own.n_episodes or own.n_steps else self
        total = length.n_episodes or length.n_steps
        if total is None:
            return None
        return Budget(
            "episodes" if length.n_episodes else "steps",
            total,
            self.log_interval,
            tuple(sorted({step for step in self.checkpoint_steps if step <= total})),
            tuple(sorted(set(self.measures))),
            self.evaluation_episodes,
        )


class Tune(Model):
    metric: str = "regret"
    n_seeds: SeedCount = 5

    def seeds(self, factor: float) -> range:
        return range(TUNING_SEEDS_START, TUNING_SEEDS_START + max(1, round(factor * self.n_seeds)))


class Study(Model):
    title: str = ""
    description: str = ""
    needs: Literal["mujoco"] | None = None  # an extra
    environment: None = None  # `study.loading` folds these three into the lists
    bandit: None = None
    dataset: None = None
    environments: list[EnvironmentEntry] = Field(default_factory=list)
    datasets: list[DatasetEntry] = Field(default_factory=list)
    agents: Annotated[
        dict[str, Annotated[AgentEntry, BeforeValidator(lambda entry: entry or {})]],
        Field(min_length=1),
    ]
    sweep: Sweep = Field(default_factory=dict)
    tune: Tune | None = None
    experiment: Experiment
    metric: str | None = None  # what agents are ranked by
    plot: list[str] = Field(default_factory=list)  # more metrics to draw against swept settings
    quick: dict[str, object] = Field(default_factory=dict)  # what `--quick` also sets
    ratios: list[Ratio] = Field(default_factory=list)
    claims: list[Claim] = Field(default_factory=list)

    @property
    def places(self) -> list[EnvironmentEntry] | list[DatasetEntry]:
        return self.environments or self.datasets
