"""A sequential log with discrete actions: its folds, its states' features and its behaviour."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.jit import compiled
from varscape.data.dataset import Dataset
from varscape.ope.basis import Basis, Matrix, products, times
from varscape.ope.behaviour import Behaviour
from varscape.ope.one_step_log import Choices, share_of
from varscape.policy.encoding import Encoding
from varscape.rewards.examples import Examples
from varscape.rewards.folds import folds_of
from varscape.rewards.trees import MOST_ACTIONS
from varscape.runs.streams import Stream, generator

MOST_ROWS, MOST_ENTRIES = 150_000, 10_000_000  # of a larger log, whole episodes are sampled
FEWEST_UNITS, STRETCHES = 20, 50  # with fewer episodes, stretches of the log stand in for them
RAREST_CHANCE = 0.02  # of what uniform choice would give; an action with less counts as untried
CELL_RIDGE, SMOOTH_RIDGE = 0.01, 1.0  # in rows


class Equations(NamedTuple):
    ratios: Floats
    traces: Matrix  # rows × features: the states for which each row's error counts
    matrix: Floats


@dataclass(frozen=True)
class SequentialLog:
    data: Dataset
    gamma: float
    encoding: Encoding
    basis: Basis
    units: Ints  # that are independent
    folds: Ints
    chances: Floats  # rows × actions, as estimated
    is_tried: Bools  # rows × actions

    @classmethod
    def of(cls, data: Dataset, gamma: float, seed: int) -> "SequentialLog":
        rng, encoding = generator(seed, Stream.FOLDS), Encoding.of(data, gamma)
        most = min(MOST_ROWS, MOST_ENTRIES // encoding.n_actions)
        if len(data) > most:
            is_kept = rng.permutation(data.n_episodes) <= most / len(data) * data.n_episodes
            data = data.excerpt(
                is_kept[data.episode] & (is_kept[data.episode].cumsum() <= 2 * most)
            )
        units = independent_units(data)
        folds, basis = folds_of(units, rng), Basis.of(data, encoding, rng)
        if basis.cells is not None:
            counts = np.zeros((basis.here.shape[1], encoding.n_actions))
            np.add.at(counts, (basis.cells, data.actions), 1)
            chances = (counts / counts.sum(axis=1, keepdims=True).clip(1))[basis.cells]
            return cls(data, gamma, encoding, basis, units, folds, chances, chances > 0)
        rows, count = in_chunks(encoding.rows, data.observations), encoding.n_actions
        examples = Examples.of(rows, encoding.sizes, data.actions, data.rewards, count, None)
        behaviour = Behaviour.of(examples, folds, data.allowed, count > MOST_ACTIONS, rng)
        chances, tried = behaviour.chances(np.arange(len(data))), behaviour.tried(data.propensities)
        is_tried = chances > RAREST_CHANCE / count
        if tried(examples.states(rows[:1])) is not None:
            is_tried &= in_chunks(lambda x: np.asarray(tried(examples.states(x))), rows)
        return cls(data, gamma, encoding, basis, units, folds, chances, is_tried)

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
        if data.propensities is not None and self.basis.cells is None:
            logged = data.propensities
        return np.asarray(share_of(choices, data.actions) / logged.clip(1e-6))

    def equations(self, ratios: Floats, memory: float = 1.0) -> Equations:
        """Those of least-squares temporal differences (Boyan 2002).

        Smooth features cannot fit the values exactly. So each error also counts for the states
        before it, as far back as the log acted as the policy would, if there is `memory`.
        """
        traces, ridge = self.basis.here, CELL_RIDGE
        if self.basis.cells is None:
            kept = np.roll(self.gamma * memory * ratios.clip(max=1) * ~self.data.last, 1)
            traces, ridge = _traced(traces, (kept).astype(np.float32)), SMOOTH_RIDGE
        matrix = products(traces, ratios, self._steps) + ridge * np.eye(traces.shape[1])
        return Equations(ratios, traces, matrix)

    def solved(self, equations: Equations, prior: Floats) -> Floats:
        """The weights of the states' values. Where the rows say nothing, they keep the `prior`."""
        pulls = times(equations.traces.T, equations.ratios * self.errors(prior))
        return np.asarray(prior + np.linalg.solve(equations.matrix, pulls))

    def behaviour_weights(self, rows: Bools) -> Floats:
        """Of the logged behaviour's values, from those rows alone."""
        ending = 1 - self.gamma * (1 - self.data.terminated[rows].mean())
        level = self.data.rewards[rows].mean() / max(ending, 1 / rows.sum())
        return self.solved(self.equations(rows.astype(float)), level * self.basis.constant)

    def errors(self, weights: Floats) -> Floats:
        """Each row's r + γ·V(s′) − V(s)."""
        return np.asarray(self.data.rewards - times(self._steps, weights))

    @cached_property
    def _steps(self) -> Floats:
        return self.basis.here - self.gamma * self.basis.following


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
