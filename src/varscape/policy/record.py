"""What a policy remembers of its log, and of how it was fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:  # acting needs no pydantic
    from varscape.core.settings import Settings


class HashSample(TypedDict):
    hashes: list[int]  # some of those that occur once
    of: int
    chance: float  # that a row of another log hits any of those


class Sketch(TypedDict):
    """A few hashes by which to recognise a log's rows."""

    sum: int
    samples: list[HashSample]
    lowest: list[int]
    novelty: float  # Good and Turing's chance of a new row
    is_distinct: NotRequired[bool]


@dataclass(frozen=True)
class FitRecord:
    """Stored as JSON under these names. Format 1 has neither of the last two."""

    agent: str
    settings: "Settings"
    seed: int
    updates: int
    columns: Mapping[str, object]  # the log's column flags
    log: str  # its fingerprint
    is_split: bool  # whether rows were held out
    value_bounds: tuple[float, float]
    reward_std: float
    reward_range: float
    sketch: Sketch | None = None
    optimism: tuple[float, float] | None = None  # the winner's curse: its share, and the doubt
