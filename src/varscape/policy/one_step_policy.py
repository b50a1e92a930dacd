"""A policy for single decisions: each case gets the action that the reward model rates best."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varscape.core import weights
from varscape.core.arrays import Bools, Floats, Ints, Records
from varscape.deep.acting import Greedy
from varscape.policy.encoding import Encoding
from varscape.policy.protocol import ONE_STEP_KIND, Policy, assessment
from varscape.policy.record import FitRecord
from varscape.policy.set_levels import SetLevels
from varscape.policy.support import Support
from varscape.policy.tried import Tried, best_of
from varscape.rewards.model import RewardModel


@dataclass(eq=False, repr=False)
class OneStepPolicy(Policy):
    """With `greedy`, a neural learner ranks the actions, and the model only values them."""

    encoding: Encoding
    model: RewardModel
    costs: Floats
    traits: Floats | None  # the actions' features, for fitting again out of fold
    tried: Tried
    support: Support
    record: FitRecord
    greedy: Greedy | None = None
    set_levels: SetLevels | None = None

    @cached_property
    def hurdles(self) -> Floats:
        """What is taken off each action's mean before the best is chosen."""
        return self.costs + self.model.means.stack.caution

    def inner_actions(self, observations: Floats, allowed: Bools | None = None) -> Floats:
        states = self.encoding.states(observations)
        scores = (
            self.greedy.scores(states) if self.greedy else self.model.means(states) - self.hurdles
        )
        return best_of(np.asarray(scores), allowed, self.tried(states))[:, None].astype(np.float32)

    def values_at(self, observations: Floats, actions: Floats) -> Floats:
        states, chosen = self.encoding.states(observations), actions[:, 0].astype(int)
        means = self.model.means(states)[np.arange(len(chosen)), chosen]
        return np.column_stack(self._valued(states, chosen, means, self.support.distance(states)))

    def every_value(self, observations: Floats, allowed: Bools | None = None) -> Floats:
        states = self.encoding.states(observations)
        means, distance, tried = (
            self.model.means(states),
            self.support.distance(states),
            self.tried(states),
        )
        actions = (np.full(len(states), action) for action in range(means.shape[1]))
        found = np.array(
            [
                self._valued(states, a, x, distance, allowed)
                for a, x in zip(actions, means.T, strict=True)
            ]
        )
        found = found.transpose(2, 0, 1)
        return found if tried is None else np.where(tried[..., None], found, np.nan)

    def assess(self, observations: Floats, allowed: Bools | None = None) -> Records:
        states, rows = self.encoding.states(observations), np.arange(len(observations))
        means, tried, distance = (
            self.model.means(states),
            self.tried(states),
            self.support.distance(states),
        )
        scores = np.asarray(self.greedy.scores(states)) if self.greedy else means - self.hurdles
        chosen = best_of(scores, allowed, tried)
        means = means[rows, chosen]
        value, ignorance = self._valued(states, chosen, means, distance, allowed)
        supported = (distance <= self.support.threshold) & self.encoding.is_familiar(observations)
        return assessment(
            action=chosen[:, None].astype(float),
            value=value,
            aleatoric_std=np.sqrt(self.model.noise(states, chosen, means)),
            epistemic_std=ignorance,
            supported=supported if tried is None else supported & tried[rows, chosen],
        )

    def packed(self) -> bytes:
        model, model_arrays = self.model.stored()
        about = {"encoding": self.encoding.stored(), "facts": asdict(self.record), "model": model}
        arrays = {"model": model_arrays, "costs": self.costs, "tried": self.tried.stored()}
        arrays |= {
            "support": self.support._asdict(),
            "set_levels": self.set_levels._asdict() if self.set_levels else {},
            "nets": self.greedy.nets if self.greedy else {},
        }
        return weights.pack(
            ONE_STEP_KIND, about, arrays | ({} if self.traits is None else {"traits": self.traits})
        )

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "OneStepPolicy":
        encoding, record = Encoding.restored(about["encoding"]), FitRecord(**about["facts"])
        model, tried = (
            RewardModel.restored(about["model"], arrays["model"]),
            Tried.restored(arrays["tried"]),
        )
        greedy = (
            Greedy(arrays["nets"], 0, record.settings.get("pessimism"))
            if "nets" in arrays
            else None
        )
        support = Support(**arrays["support"])
        levels = SetLevels(**arrays["set_levels"]) if "set_levels" in arrays else None
        return cls(
            encoding,
            model,
            arrays["costs"],
            arrays.get("traits"),
            tried,
            support,
            record,
            greedy,
            levels,
        )

    def _valued(
        self,
        states: Floats,
        actions: Ints,
        means: Floats,
        distance: Floats,
        allowed: Bools | None = None,
    ) -> tuple[Floats, Floats]:
        """Beyond the log's support, ignorance rises to that of knowing only the rewards' range."""
        low, high = self.record.value_bounds
        if self.set_levels and allowed is not None:
            means = means + self.set_levels.at(allowed)
        unknown = self.support.novelty(distance) * (high - low) / 12**0.5
        value = np.minimum(np.maximum(means, low), high) - self.costs[actions]
        return value, np.sqrt(self.model.ignorance(states, actions) + unknown**2)
