"""A finite environment as a sparse table of outcomes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Array, Bools, Floats, Ints, Records
from varscape.core.checks import LARGEST_NUMBER
from varscape.core.errors import InputError

MAX_PAIRS = 4_000_000  # states × actions, so that a table of them takes 32 MB
MAX_HORIZON = 1_000_000
SUM_TOLERANCE = 1e-9  # by which rounding may keep probabilities from summing to 1
GAUSSIAN, BERNOULLI, LOGNORMAL = range(3)
_AMOUNTS = [("cumulative", "f8"), ("reward_mean", "f8"), ("reward_std", "f8")]
_CODES = [("next_state", "i4"), ("noise", "i1"), ("terminal", "?")]
OUTCOME = np.dtype(_AMOUNTS + _CODES, align=True)


class Outcome(NamedTuple):
    """One thing that can follow an action. Each field may be an array, to state many at once.

    Attributes:
        state: The state in which the action is taken.
        action: The action's number.
        next_state: The state that this outcome leads to.
        probability: The chance of this outcome.
        reward_mean: The mean of this outcome's reward.
        reward_std: The reward's standard deviation.
        terminal: Whether the episode ends.
        noise: The reward's distribution: 0 for Gaussian, 1 for Bernoulli, and 2 for lognormal.
    """

    state: ArrayLike
    action: ArrayLike
    next_state: ArrayLike
    probability: ArrayLike = 1.0
    reward_mean: ArrayLike = 0.0
    reward_std: ArrayLike = 0.0
    terminal: ArrayLike = False
    noise: ArrayLike = GAUSSIAN


@dataclass(frozen=True)
class Layout:
    """How states lie on a grid: a letter for each cell, and the direction of each action."""

    rows: tuple[str, ...]
    directions: str = "URDL"
    key: Mapping[str, str] = field(default_factory=dict)  # what each letter means


class Dynamics(NamedTuple):
    """What compiled code needs. Pair s·A + a owns `outcomes[first[pair]:first[pair + 1]]`."""

    outcomes: Records
    first: Ints
    start_states: Ints
    start_cumulative: Floats
    n_actions: int
    horizon: int


def check_size(n_states: int, n_actions: int) -> None:
    if n_states * n_actions > MAX_PAIRS:
        problem = f"{n_states:,} states × {n_actions:,} actions is past the limit of {MAX_PAIRS:,}"
        raise InputError(f"{problem} pairs. Use a smaller environment.")


class FiniteMDP:
    """A finite environment as a table of outcomes. A bandit has one state.

    Args:
        n_states: The number of states, which are numbered from 0.
        n_actions: The number of actions, which are numbered from 0.
        outcomes: Every `Outcome` that can follow each state and action.
        start: The first state, or each state's chance of being the first.
        horizon: The most steps that an episode can last.
        layout: How the states lie on a grid, for figures.
    """

    def __init__(
        self,
        n_states: int,
        n_actions: int,
        outcomes: Iterable[Outcome],
        start: int | ArrayLike,
        horizon: int,
        layout: Layout | None = None,
    ) -> None:
        check_size(n_states, n_actions)
        if not 1 <= horizon <= MAX_HORIZON:
            raise InputError(f"max_steps must be from 1 to {MAX_HORIZON:,}, not {horizon:,}.")
        self.n_states, self.n_actions, self.horizon = int(n_states), int(n_actions), int(horizon)
        self.layout = layout
        self.start = _start_distribution(start, n_states)
        table = _checked_columns(outcomes, n_states, n_actions)
        self.pair = (table["state"] * n_actions + table["action"]).astype(np.int64)
        self.probability = table["probability"].astype(float)
        self.first = np.searchsorted(self.pair, np.arange(n_states * n_actions + 1))
        self.outcomes = np.zeros(len(self.pair), OUTCOME)
        for name in ("reward_mean", "reward_std", "next_state", "noise", "terminal"):
            self.outcomes[name] = table[name]
        self._check_probabilities()
        running = np.cumsum(self.probability)
        self.outcomes["cumulative"] = running - (running - self.probability)[self.first[self.pair]]
        clicks = self.outcomes["noise"] == BERNOULLI
        rates = self.outcomes["reward_mean"][clicks]
        self.outcomes["reward_std"][clicks] = np.sqrt(rates * (1 - rates))

    @property
    def is_bandit(self) -> bool:
        return self.n_states == 1 and self.horizon == 1

    @cached_property
    def dynamics(self) -> Dynamics:
        starts = np.flatnonzero(self.start)
        cumulative = np.cumsum(self.start[starts])
        return Dynamics(self.outcomes, self.first, starts, cumulative, self.n_actions, self.horizon)

    def expect(self, per_outcome: ArrayLike) -> Floats:
        """The expectation, as states × actions, of a quantity given for each outcome."""
        weights = self.probability * per_outcome
        sums = np.bincount(self.pair, weights, self.n_states * self.n_actions)
        return np.asarray(sums, dtype=float).reshape(self.n_states, self.n_actions)

    def variance(self, per_outcome: Floats) -> Floats:
        """The variance, as states × actions, of a quantity given for each outcome."""
        return self.expect((per_outcome - self.expect(per_outcome).ravel()[self.pair]) ** 2)

    @cached_property
    def reward_means(self) -> Floats:
        return self.expect(self.outcomes["reward_mean"])

    @cached_property
    def reward_variances(self) -> Floats:
        """The reward's variance, as states × actions: within outcomes, plus between them."""
        within = self.expect(self.outcomes["reward_std"] ** 2)
        return within + self.variance(self.outcomes["reward_mean"])

    @cached_property
    def acting_states(self) -> Bools:
        """Whether an agent can act in each state: not in terminal or unreachable ones."""
        going_on = np.where(self.outcomes["terminal"], -1, self.outcomes["next_state"]).tolist()
        first = self.first[:: self.n_actions].tolist()
        seen = frontier = set(np.flatnonzero(self.start).tolist())
        while frontier:
            frontier = {s for state in frontier for s in going_on[first[state] : first[state + 1]]}
            frontier = frontier - seen - {-1}
            seen |= frontier
        return np.isin(np.arange(self.n_states), list(seen))

    def _check_probabilities(self) -> None:
        totals = self.expect(1.0)
        for state, action in np.argwhere(np.abs(totals - 1) > SUM_TOLERANCE)[:1]:
            outcomes_of = f"The outcomes of state {state}, action {action}"
            total = f"{totals[state, action]:g}"
            raise InputError(f"{outcomes_of} have probabilities that sum to {total}, not 1.")


def _start_distribution(start: int | ArrayLike, n_states: int) -> Floats:
    given = np.asarray(start)
    chances = (np.arange(n_states) == given if given.ndim == 0 else given).astype(float)
    sums_to_one = abs(chances.sum() - 1) < SUM_TOLERANCE
    if chances.shape == (n_states,) and chances.min() >= 0 and sums_to_one:
        return chances
    raise InputError(f"start must be one of the {n_states} states, or a distribution over them.")


def _checked_columns(
    outcomes: Iterable[Outcome], n_states: int, n_actions: int
) -> dict[str, Array]:
    """The possible outcomes as columns, in the order of their pairs."""
    blocks = [[part.ravel() for part in np.broadcast_arrays(*outcome)] for outcome in outcomes]
    if not blocks:
        raise InputError("An environment needs at least one outcome.")
    table = {name: np.concatenate([b[i] for b in blocks]) for i, name in enumerate(Outcome._fields)}
    clicks = table["noise"] == BERNOULLI
    for name, values, low, high in [
        ("state", table["state"], 0, n_states - 1),
        ("action", table["action"], 0, n_actions - 1),
        ("next_state", table["next_state"], 0, n_states - 1),
        ("probability", table["probability"], 0, 1),
        ("reward_mean", table["reward_mean"], -LARGEST_NUMBER, LARGEST_NUMBER),
        ("reward_mean under Bernoulli noise", table["reward_mean"][clicks], 0, 1),
        ("reward_std", table["reward_std"], 0, LARGEST_NUMBER),
        ("noise", table["noise"], GAUSSIAN, LOGNORMAL),
    ]:
        for value in values[~((values >= low) & (values <= high))][:1]:
            raise InputError(f"An outcome's {name} must be from {low} to {high}, not {value}.")
    order = np.lexsort((table["action"], table["state"]))
    order = order[table["probability"][order] > 0]
    return {name: column[order] for name, column in table.items()}
