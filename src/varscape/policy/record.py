"""What a policy remembers of its log, and of how it was fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:  # acting needs no pydantic
    from varscape.core.settings import Settings
    from varscape.data.dataset import Dataset
    from varscape.tables.labels import Label


REWARD_MODEL = "reward_model"  # the agent that `fit` uses for one-step logs with discrete actions
CLONE = "bc"
CAUTIOUS = "cautious"  # a policy that `fit` improved on a sequential log, by `offline.cautious`


class Segment(TypedDict):
    rule: str
    action: "Label"  # the usual one
    share: float
    gain: float
    gain_low: float | None
    gain_high: float | None
    agreement: float  # the share of its cases that get the usual action


class HashSample(TypedDict):
    hashes: list[int]  # some of those of the rows that occur once
    of: int
    chance: float  # that a row of another log hits any of those


class Sketch(TypedDict):
    sum: int
    samples: list[HashSample]


@dataclass(frozen=True)
class FitRecord:
    """Stored as JSON under these names. Earlier formats lack those that have defaults."""

    agent: str
    settings: "Settings"
    seed: int
    updates: int
    columns: Mapping[str, object]  # the log's column flags
    log: str  # its fingerprint
    value_bounds: tuple[float, float]
    reward_std: float
    reward_range: float
    rows: int = 0
    units: int = 0
    is_live: bool = False  # a live bandit's log has `allowed`, whether or not its user needs it
    counts: list[list[int]] = field(default_factory=list)  # by which to recognise the log
    segments: list[Segment] = field(default_factory=list)
    # One-step policies of formats 1 and 2 held rows out, and measured the winner's curse on them.
    is_split: bool = False
    sketch: Sketch | None = None
    optimism: tuple[float, float] | None = None  # its share, and the doubt

    @classmethod
    def of(
        cls, data: "Dataset", agent: str, settings: "Settings", seed: int, updates: int
    ) -> "FitRecord":
        low, high, std = (
            float(f()) for f in (data.rewards.min, data.rewards.max, data.rewards.std)
        )
        log = data.about.get("columns", {}), data.fingerprint
        return cls(
            agent,
            settings,
            seed,
            updates,
            *log,
            (low, high),
            std,
            high - low,
            len(data),
            data.n_units,
            bool(data.about.get("is_live")),
        )
