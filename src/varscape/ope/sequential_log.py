"""A sequential log with discrete actions: its folds, its states' features and its behaviour."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.jit import compiled
from varscape.data.dataset import Dataset
from varscape.ope import fqe, states
from varscape.ope.any_column import check_any_column
from varscape.ope.basis import Basis, Matrix, products, times
from varscape.ope.behaviour import Behaviour
from varscape.ope.calendar import check_calendar
from varscape.ope.left_out import check_left_out, unused_columns
from varscape.ope.one_step_log import Choices, share_of
from varscape.ope.prognosis import has_many_labels, with_prognosis
from varscape.policy.encoding import Encoding
from varscape.policy.habits import RAREST_CHANCE
from varscape.rewards.examples import Examples
from varscape.rewards.folds import folds_of
from varscape.rewards.trees import MOST_ACTIONS
from varscape.runs.streams import Stream, generator

MOST_ROWS, MOST_ENTRIES = 150_000, 10_000_000  # of a larger log, whole episodes are sampled
FEWEST_UNITS, STRETCHES = 20, 50  # with fewer episodes, stretches of the log stand in for them
LEAST_CHANCE = 0.5  # of what uniform choice would give
RANGE_SLACK = 0.005  # of a column's range
CELL_RIDGE, SMOOTH_RIDGE = 0.01, 1.0  # in rows
COARSENING, FEWEST_FREE, HELD_RIDGE = 3, 6, 1e7
MOST_EXCESS = 0.1  # of the range of possible values: how far outside it the states' may lie


class Equations(NamedTuple):
    ratios: Floats
    traces: Matrix  # rows × features: the states for which each row's error counts
    matrix: Floats


@dataclass(frozen=True)
class SequentialLog:
    data: Dataset
    gamma: float
    basis: Basis
    units: Ints  # that are independent
    folds: Ints
    chances: Floats  # rows × actions, as estimated
    is_tried: Bools  # rows × actions
    is_beyond: Bools  # the rows at which an episode was cut short in a state that the log lacks
    has_frailty: bool = False
    notes: tuple[str, ...] = ()
    rough: "SequentialLog | None" = None  # without its prognosis, if it has one
    _blind: "SequentialLog | None" = None
    _held: int = 0  # of the finest features, whose weights stay as the prior has them

    @classmethod
    def of(cls, data: Dataset, gamma: float, seed: int) -> "SequentialLog":
        rng, count = generator(seed, Stream.FOLDS), len(data.action_space.labels)
        if len(data) > (most := min(MOST_ROWS, MOST_ENTRIES // count)):
            is_kept = rng.permutation(data.n_episodes) <= most / len(data) * data.n_episodes
            data = data.excerpt(
                is_kept[data.episode] & (is_kept[data.episode].cumsum() <= 2 * most)
            )
        data = states.without_lone_endings(data)
        folds = folds_of(independent_units(data), rng)
        seen, basis = _with_basis(settled := states.with_stopped_clocks(data), gamma, rng)
        log = blind = cls._of(data, gamma, folds, seen, basis, rng)
        has_frailty = _has_frailty(data, basis, gamma, seed)
        if (full := (timed := states.with_step(states.with_allowed(settled)))) is not settled:
            seen, basis = _with_basis(timed, gamma, rng)
        for lag in range(1, states.MOST_LAG + 1):
            if states.action_tells(timed, basis, lag):
                seen, basis = _with_basis(full := states.with_last_actions(timed, lag), gamma, rng)
        if (wider := states.with_past(full, basis, has_frailty)) is not full:
            seen, basis = _with_basis(full := wider, gamma, rng)
        if full is not settled:
            log = replace(cls._of(data, gamma, folds, seen, basis, rng), _blind=blind)
        if basis.cells is None and has_many_labels(data):
            basis = with_prognosis(basis, full, log._return_errors(), folds, rng)
            log = log if basis is log.basis else replace(log, basis=basis, rough=log)
        notes: tuple[str, ...] = ()
        if unused_columns(data):
            evidence = data, np.arange(len(data)), log.chances.__getitem__, log._return_errors()
            check_left_out(*evidence)
            notes = check_any_column(*evidence)
        return replace(log, has_frailty=has_frailty, notes=notes)

    @classmethod
    def _of(
        cls, data: Dataset, gamma: float, folds: Ints, seen: Dataset, basis: Basis, rng: Generator
    ) -> "SequentialLog":
        """`seen` is the log with its states for observations."""
        encoding = Encoding.of(seen, gamma)
        common = data, gamma, basis, independent_units(data), folds
        if basis.cells is not None:
            counts = np.zeros((basis.here.shape[1], encoding.n_actions))
            np.add.at(counts, (basis.cells, data.actions), 1)
            chances = (counts / counts.sum(axis=1, keepdims=True).clip(1))[basis.cells]
            is_beyond = times(basis.following, counts.sum(axis=1) == 0) > 0
            return cls(*common, chances, chances > 0, is_beyond)
        rows, count = in_chunks(encoding.rows, seen.observations), encoding.n_actions
        examples = Examples.of(rows, encoding.sizes, data.actions, data.rewards, count, None)
        behaviour = Behaviour.of(examples, folds, data.allowed, count > MOST_ACTIONS, rng)
        if data.propensities is None:
            check_calendar(data, behaviour)
        chances, tried = behaviour.chances(np.arange(len(data))), behaviour.tried(data.propensities)
        is_tried = chances > RAREST_CHANCE / count
        if tried(examples.states(rows[:1])) is not None:
            is_tried &= in_chunks(lambda x: np.asarray(tried(examples.states(x))), rows)
        here, there = (np.nan_to_num(x) for x in (seen.observations, seen.next_observations))
        low, high, slack = here.min(axis=0), here.max(axis=0), RANGE_SLACK * np.ptp(here, axis=0)
        is_beyond = ((there < low - slack) | (there > high + slack)).any(axis=1)
        return cls(*common, chances, is_tried, is_beyond & data.truncated)

    @property
    def blind(self) -> "SequentialLog":
        """With only what a policy sees, which is neither the step nor the past."""
        return self._blind or self

    @cached_property
    def is_open(self) -> Bools:
        """Rows × actions: those that are allowed."""
        allowed = self.data.allowed
        return allowed.at(slice(None)) if allowed else np.ones(self.chances.shape, bool)

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(self.data.first) if self.data.first.any() else self.data.starts

    def ratios(self, choices: Choices) -> Floats:
        """How much likelier each row's action is under the choices than it was."""
        data = self.data
        logged = self.chances[np.arange(len(data)), data.actions]
        if data.propensities is not None:
            logged = self._propensities
        elif choices.ndim == 1 and self.basis.cells is None:
            # For a sure policy the ratios only weigh the states, and large ones unsettle the fit.
            logged = logged.clip(LEAST_CHANCE / self.chances.shape[1])
        return np.asarray(share_of(choices, data.actions) / logged.clip(1e-6))

    @cached_property
    def _propensities(self) -> Floats:
        """Where states repeat, scaled so that each action's rows stand for all of its state's."""
        data, cells = self.data, self.basis.cells
        assert data.propensities is not None
        if cells is None:
            return data.propensities
        pairs = cells * self.chances.shape[1] + data.actions
        stood_for = np.bincount(pairs, 1 / data.propensities)[pairs] / np.bincount(cells)[cells]
        return np.asarray(data.propensities * stood_for)

    def equations(self, ratios: Floats, memory: float = 1.0) -> Equations:
        """Those of least-squares temporal differences (Boyan 2002).

        Smooth features cannot fit the values exactly. So each error also counts for the states
        before it, as far back as the log acted as the policy would, if there is `memory`.
        """
        traces = self.basis.here
        if self.basis.cells is None:
            kept = np.roll(self.gamma * memory * ratios.clip(max=1) * ~self.data.last, 1)
            traces = _traced(traces, kept.astype(np.float32))
        return self._equations(ratios, traces)

    def among(self, equations: Equations, rows: Bools) -> Equations:
        """The same from some episodes alone."""
        return self._equations(equations.ratios * rows, equations.traces)

    def _equations(self, ratios: Floats, traces: Matrix) -> Equations:
        ridge = np.full(traces.shape[1], SMOOTH_RIDGE if self.basis.cells is None else CELL_RIDGE)
        ridge[1 : 1 + self._held] = HELD_RIDGE
        return Equations(ratios, traces, products(traces, ratios, self._steps) + np.diag(ridge))

    def ever_coarser(self) -> Iterator["SequentialLog"]:
        """Itself first. Where a policy leads to states with few rows, fine features may diverge."""
        yield self
        free = count = self.basis.smooth.shape[1] - 1
        while self.basis.cells is None and (free := free // COARSENING) >= FEWEST_FREE:
            yield replace(self, _held=count - free)

    def is_possible(self, weights: Floats) -> bool:
        """Whether the states' values are about within what the rewards allow."""
        low, high = fqe.value_bounds(self.data, self.gamma)
        values = times(self.basis.here, weights)
        excess = np.sqrt(np.mean((values - values.clip(low, high)) ** 2))
        return bool(excess <= MOST_EXCESS * (high - low or abs(high) or 1))

    def solved(self, equations: Equations, prior: Floats) -> Floats:
        """The weights of the states' values. Where the rows say nothing, they keep the `prior`."""
        pulls = times(equations.traces.T, equations.ratios * self.errors(prior))
        return np.asarray(prior + np.linalg.solve(equations.matrix, pulls))

    def behaviour_weights(self, rows: Bools) -> Floats:
        """Of the logged behaviour's values, from those rows alone."""
        ending = 1 - self.gamma * (1 - self.data.terminated[rows].mean())
        level = self.data.rewards[rows].mean() / max(ending, 1 / rows.sum())
        return self.solved(self.equations(rows.astype(float)), level * self.basis.constant)

    def mean_return(self, weights: Floats) -> float:
        """Of the episodes. One that was cut short goes on at the values with these weights."""
        data, ends = self.data, np.flatnonzero(self.data.last)
        tails = self.gamma ** (ends - data.starts + 1.0) * times(
            self.basis.following[ends], weights
        )
        return float((data.returns(self.gamma) + tails)[np.isin(data.starts, self.starts)].mean())

    def errors(self, weights: Floats) -> Floats:
        """Each row's r + γ·V(s′) − V(s)."""
        return np.asarray(self.data.rewards - times(self._steps, weights))

    def later_errors(self, weights: Floats) -> Floats:
        """For each row, the discounted sum of its episode's errors after it."""
        kept = (self.gamma * ~self.data.last)[::-1].astype(np.float32)
        errors = self.errors(weights).astype(np.float32)
        return np.asarray(_traced(errors[::-1, None].copy(), kept)[::-1, 0] - errors, float)

    def _return_errors(self) -> Floats:
        weights = self.behaviour_weights(np.ones(len(self.data), bool))
        return self.errors(weights) + self.later_errors(weights)

    @cached_property
    def _steps(self) -> Floats:
        return self.basis.here - self.gamma * self.basis.following


def _with_basis(data: Dataset, gamma: float, rng: Generator) -> tuple[Dataset, Basis]:
    if exact := Basis.of_cells(data, Encoding.of(data, gamma), rng):
        return data, exact
    data = states.with_few_labels(data)
    return data, Basis.of_features(data, Encoding.of(data, gamma), rng)


def _has_frailty(data: Dataset, basis: Basis, gamma: float, seed: int) -> bool:
    if not data.terminated[data.steps < data.steps.max()].any():
        return False
    if (timeless := states.without_clocks(data)) is not data:
        basis = _with_basis(timeless, gamma, generator(seed, Stream.FOLDS))[1]
    return states.has_frailty(data, basis)


def independent_units(data: Dataset) -> Ints:
    if data.n_units >= FEWEST_UNITS:
        return data.unit_numbers
    return np.unique(np.arange(len(data)) * STRETCHES // len(data), return_inverse=True)[1]


@compiled
def _traced(features: Floats, kept: Floats) -> Floats:
    traces = features.copy()
    for row in range(1, len(traces)):
        for j in range(traces.shape[1]):
            traces[row, j] += kept[row] * traces[row - 1, j]
    return traces
