"""The variance landscape: noise and ignorance for each state and action."""

import math
from collections.abc import Hashable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from varscape.core.arrays import Floats
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError, suggest
from varscape.core.settings import Count, Model, Positive, validate
from varscape.estimators import cells

Window = Annotated[Count, Field(le=10_000)]
Quantity = Literal["aleatoric", "epistemic", "total", "mean", "count"]
_Key = tuple[Hashable, Hashable]  # a state and an action
_UNSEEN = dict.fromkeys(cells.LANDSCAPE.names or (), 0.0)
_LARGEST_POSITION = 100_000  # a larger whole number is an id, not a row or column number


class _Settings(Model):
    n_states: Count | None
    n_actions: Count | None
    variance_window: Window
    stability_threshold: Positive
    c: Positive | None


class VarianceLandscapeMap:
    """Reward noise (aleatoric) and ignorance of the mean (epistemic), per state and action.

    Args:
        n_states: The number of states. Without it, states are any hashable labels.
        n_actions: The number of actions. Without it, actions are any hashable labels.
        variance_window: The number of samples over which a variance must be steady to converge.
        stability_threshold: The relative change that still counts as steady.
        c: A state and action with n samples has an ignorance of c/n. By default c is that pair's
            variance, so c/n is the variance of its mean. A pair that has shown no spread yet
            borrows the map's pooled variance, or else 1.
    """

    def __init__(
        self,
        n_states: int | None = None,
        n_actions: int | None = None,
        variance_window: int = 50,
        stability_threshold: float = 0.05,
        c: float | None = None,
    ) -> None:
        given = (n_states, n_actions, variance_window, stability_threshold, c)
        named = dict(zip(_Settings.model_fields, given, strict=True))
        self.settings = validate(_Settings, named, "VarianceLandscapeMap")
        self._cells: dict[_Key, dict[str, float]] = {}
        self._histories: dict[_Key, list[float]] = {}
        self._pooled_m2 = 0.0
        self._samples = 0

    def update(self, state: Hashable, action: Hashable, reward: float) -> None:
        """Adds one reward of a state and action."""
        reward, key = checked_number(reward, "reward"), self._key(state, action)
        if key not in self._cells:
            self._cells[key] = dict(_UNSEEN)
            self._histories[key] = [0.0] * self.settings.variance_window
        cell, history = self._cells[key], self._histories[key]
        before = cell["m2"]
        cells.observe_and_freeze(cell, history, reward, self.settings.stability_threshold)
        self._pooled_m2 += cell["m2"] - before
        self._samples += 1

    def get_count(self, state: Hashable, action: Hashable) -> int:
        return int(self._cell(state, action)["n"])

    def get_mean(self, state: Hashable, action: Hashable) -> float:
        return float(self._cell(state, action)["mean"])

    def get_variance(self, state: Hashable, action: Hashable) -> float:
        """The live sample variance, and 0 before the second sample."""
        return cells.live_variance(self._cell(state, action))

    def is_variance_converged(self, state: Hashable, action: Hashable) -> bool:
        return bool(self._cell(state, action)["frozen"] > 0)

    def get_aleatoric_uncertainty(self, state: Hashable, action: Hashable) -> float:
        """The noise: the variance as frozen when it converged, or until then the live one."""
        return cells.settled_variance(self._cell(state, action))

    def get_epistemic_uncertainty(self, state: Hashable, action: Hashable) -> float:
        """The ignorance, c/n, which is infinite for a pair that was never tried."""
        n = self.get_count(state, action)
        if n == 0:
            return math.inf
        pooled = self._pooled_m2 / max(self._samples - len(self._cells), 1)
        return (self.settings.c or self.get_variance(state, action) or pooled or 1.0) / n

    def get_total_uncertainty(self, state: Hashable, action: Hashable) -> float:
        """The sum of the noise and the ignorance."""
        noise = self.get_aleatoric_uncertainty(state, action)
        return noise + self.get_epistemic_uncertainty(state, action)

    @property
    def states(self) -> list[Hashable]:
        """The labels of a snapshot's rows."""
        return self._axis(0, self.settings.n_states)

    @property
    def actions(self) -> list[Hashable]:
        """The labels of a snapshot's columns."""
        return self._axis(1, self.settings.n_actions)

    def snapshot(self, quantity: Quantity = "aleatoric") -> Floats:
        """A states × actions array of live estimates."""
        readers = {
            "aleatoric": self.get_variance,
            "epistemic": self.get_epistemic_uncertainty,
            "total": lambda s, a: self.get_variance(s, a) + self.get_epistemic_uncertainty(s, a),
            "mean": self.get_mean,
            "count": self.get_count,
        }
        if quantity not in readers:
            raise InputError(f"Unknown quantity '{quantity}'. {suggest(quantity, readers)}")
        states, actions = self.states, self.actions
        values = [readers[quantity](state, action) for state in states for action in actions]
        return np.array(values, dtype=float).reshape(len(states), len(actions))

    def _axis(self, position: int, size: int | None) -> list[Hashable]:
        seen = list(dict.fromkeys(key[position] for key in self._cells))
        whole = [int(x) for x in seen if isinstance(x, int | np.integer)]
        if size is None and sum(0 <= x < _LARGEST_POSITION for x in whole) == len(seen):
            size = max(whole, default=-1) + 1
        return seen if size is None else list(range(size))

    def _key(self, state: Hashable, action: Hashable) -> _Key:
        if self.settings.n_states:
            state = checked_index(state, self.settings.n_states, "state")
        if self.settings.n_actions:
            action = checked_index(action, self.settings.n_actions, "action")
        return state, action

    def _cell(self, state: Hashable, action: Hashable) -> dict[str, float]:
        return self._cells.get(self._key(state, action), _UNSEEN)
