"""The one dataset type: transitions in the user's own units, episode after episode."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from varscape.analysis.estimate import number
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Array, Bools, Floats, Ints
from varscape.core.checks import LARGEST_NUMBER
from varscape.core.errors import InputError
from varscape.core.source import digest
from varscape.tables.cells import Spelling
from varscape.tables.census import Column
from varscape.tables.labels import Label

if TYPE_CHECKING:
    from varscape.data.terms import Allowed
    from varscape.tables.table import Table

MAX_CATEGORIES = 10_000


class Feature(NamedTuple):
    """An observation column. One with categories holds positions among them.

    Any other holds numbers, or times as seconds since 1970, and NaN where one is missing.
    """

    name: str
    categories: tuple[str, ...] = ()
    spelling: Spelling = Spelling()

    @property
    def column(self) -> Column:
        """How to read it from another table, so that it means the same."""
        if self.categories:
            return Column(self.name, "label", may_be_empty=True)
        return Column(self.name, "number", may_be_empty=True, known=self.spelling)

    @property
    def needs(self) -> str:
        if self.spelling.kind == "time":
            return "a date or time that is not ambiguous, such as 2027-01-31 09:30:00"
        return "a finite number" + f" in {self.spelling.unit}" * bool(self.spelling.unit)

    def __str__(self) -> str:
        if self.categories:
            return f"{self.name} ({len(self.categories):,} categories)"
        about = "a time" if self.spelling.kind == "time" else self.spelling.unit
        return f"{self.name} ({about})" if about else self.name


class Actions(NamedTuple):
    """Discrete actions are positions among `labels`. Continuous ones lie within their bounds."""

    names: tuple[str, ...]
    labels: tuple[Label, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    def __str__(self) -> str:
        if self.labels:
            return f"{len(self.labels):,} discrete ({listing([str(x) for x in self.labels])})"
        ranges = zip(self.names, self.low, self.high, strict=True)
        return "continuous: " + listing([f"{n} {number(a)} to {number(b)}" for n, a, b in ranges])


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A log as arrays of transitions, which `load_dataset` and `collect` return.

    `truncated` marks a last transition that is not terminal, and `first` an episode's start.
    Observations are (transitions, features). Actions are (transitions,) integers, or (transitions,
    dimensions) floats. The other arrays are (transitions,).
    """

    title: str
    features: tuple[Feature, ...]
    action_space: Actions
    observations: Floats
    actions: Array
    rewards: Floats
    next_observations: Floats
    terminated: Bools
    truncated: Bools
    first: Bools
    propensities: Floats | None = None
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)  # environment, references, columns
    units: Ints | None = None  # rows with the same number are not independent
    allowed: "Allowed | None" = None
    action_costs: tuple[float, ...] = ()  # which `rewards` are net of
    table: "Table | None" = None  # that it was read from
    source_rows: Ints = field(default_factory=lambda: np.zeros(0, int))  # in that table
    censored: Floats | None = None  # the share of rows like each that the log's end cut off

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.title} has no transitions.")
        for name in ("observations", "actions", "rewards", "next_observations"):
            values = getattr(self, name)
            if not values.size or max(-float(values.min()), float(values.max())) <= LARGEST_NUMBER:
                continue
            sizes = abs(values.astype(float))
            is_bad = (sizes > LARGEST_NUMBER) | (np.isnan(sizes) & ("observations" not in name))
            for place in map(tuple, np.argwhere(is_bad)[:1]):
                column = f", column {place[1]}" if len(place) > 1 else ""
                raise InputError(
                    f"{self.title}: {name}, row {place[0]}{column} (episode "
                    f"{self.episode[place[0]]}) holds {values[place]}, but needs a finite number "
                    "within ±1e100."
                )

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return self.summary()

    @cached_property
    def last(self) -> Bools:
        return self.terminated | self.truncated

    @cached_property
    def starts(self) -> Ints:
        """The row at which each unbroken run of transitions begins."""
        return np.flatnonzero(np.append(True, self.last[:-1]))

    @cached_property
    def episode(self) -> Ints:
        """Each transition's episode, counted from 0."""
        return np.cumsum(self.last, dtype=np.intp) - self.last

    @property
    def steps(self) -> Ints:
        """Each transition's place in its run, counted from 0."""
        return np.asarray(np.arange(len(self)) - self.starts[self.episode])

    @property
    def n_episodes(self) -> int:
        return len(self.starts)

    @property
    def is_one_step(self) -> bool:
        return bool(self.terminated.all())

    @property
    def has_one_choice(self) -> bool:
        """Whether each episode is one choice among discrete actions."""
        return self.is_one_step and bool(self.action_space.labels)

    @cached_property
    def unit_numbers(self) -> Ints:
        """Each transition's unit, counted from 0. In a log without units, it is the episode."""
        return self.episode if self.units is None else np.unique(self.units, return_inverse=True)[1]

    @property
    def n_units(self) -> int:
        return int(self.unit_numbers.max()) + 1

    @cached_property
    def costs(self) -> Floats:
        return np.array(self.action_costs or [0.0] * len(self.action_space.labels))

    @cached_property
    def gross_rewards(self) -> Floats:
        """The rewards before the actions' costs, rounded so that 0 and 1 stay exact."""
        if not self.costs.any():
            return self.rewards
        digits = 13 - int(np.log10(max(abs(self.costs).max(), abs(self.rewards).max())))
        return (self.rewards + self.costs[self.actions]).round(digits)

    def subset(self, rows: Bools | Ints | slice) -> "Dataset":
        """Returns the dataset of these `rows`, which must hold whole episodes."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        arrays = {k: x for k, x in parts.items() if isinstance(x, np.ndarray) and len(x)}
        # A one-step log's next observations are its observations, and need no copy of their own.
        cut = {key: x[rows] for key, x in {id(x): x for x in arrays.values()}.items()}
        kept: dict[str, Any] = {name: cut[id(x)] for name, x in arrays.items()}
        allowed = self.allowed and self.allowed._replace(codes=self.allowed.codes[rows])
        return replace(self, **kept, allowed=allowed)

    def excerpt(self, rows: Bools) -> "Dataset":
        """Returns the dataset of these `rows`, and cuts short any episode that goes on."""
        is_cut = rows & ~np.append(rows[1:], False) & ~self.terminated
        return replace(self, truncated=self.truncated | is_cut).subset(rows)

    def places_of(self, other: "Dataset") -> Ints:
        """Returns where this has each row of `other`, which is from the same table, or else −1."""
        places = np.full(max(self.source_rows.max(), other.source_rows.max()) + 1, -1)
        places[self.source_rows] = np.arange(len(self))
        return places[other.source_rows]

    def returns(self, gamma: float = 1.0) -> Floats:
        """Each episode's sum of discounted rewards."""
        return np.add.reduceat(self.rewards * gamma**self.steps, self.starts)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is the same for the same transitions, whatever format held them."""
        parts = self.observations, self.actions, self.rewards, self.next_observations
        arrays = (np.asarray(part, np.float32) for part in (*parts, self.terminated, self.last))
        with np.errstate(over="ignore"):
            return digest(*(digest(array.tobytes()).encode() for array in arrays))

    def summary(self) -> str:
        """Says in a few lines what the log holds, and how it was read."""
        columns = list(map(str, self.features))
        gaps = np.isnan(self.observations).sum(axis=0)
        missing = [f"{n:,} in {f.name}" for f, n in zip(self.features, gaps, strict=True) if n]
        ended = int(self.terminated.sum())
        endings = f"({ended:,} terminated, {self.n_episodes - ended:,} cut short)"
        low, high, mean = (number(float(f(self.rewards))) for f in (np.min, np.max, np.mean))
        rows = f"{self.about['rows']:,} rows, " if "rows" in self.about else ""
        held = f"transitions in {self.n_episodes:,} episodes {endings}"
        lines = [
            f"{self.title}: {rows}{len(self):,} "
            + ("one-step decisions" if self.is_one_step else held),
            f"Observations: {listing(columns, 12) if columns else 'none'}",
            *([f"Missing numbers: {listing(missing)}"] if missing else []),
            f"Actions: {self.action_space}",
            f"Rewards: {low} to {high}, mean {mean}",
        ]
        return "\n  ".join(lines + self.notes)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}_{i}" for i in range(count))


def continuous_actions(low: Sequence[float], high: Sequence[float]) -> Actions:
    names = ("action",) if len(low) == 1 else numbered("action", len(low))
    return Actions(names, (), tuple(low), tuple(high))
