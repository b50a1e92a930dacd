"""A policy that is a few small networks."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from varscape.core import weights
from varscape.core.arrays import Bools, Floats, Records
from varscape.deep.acting import Greedy, values_of
from varscape.deep.networks import Net, mean_and_log_variance, one_hot
from varscape.policy import habits, winners_curse
from varscape.policy.encoding import Encoding
from varscape.policy.protocol import Policy, assessment
from varscape.policy.record import FitRecord
from varscape.policy.support import Support

KIND = "policy"
LEAST_NOISE = 1e-3  # of the rewards' standard deviation
MOST_LOG_VARIANCE = 200  # far from the log, more would overflow


@dataclass(eq=False, repr=False)
class NeuralPolicy(Policy):
    encoding: Encoding
    greedy: Greedy
    values: Net  # the critics of fitted Q evaluation
    noise: Net
    support: Support
    record: FitRecord
    behaviour: Net = field(default_factory=dict)  # the log's; formats 1 and 2 lack it

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "NeuralPolicy":
        encoding, record = Encoding.restored(about["encoding"]), FitRecord(**about["facts"])
        greedy = Greedy(arrays["nets"], len(encoding.actions.low), record.settings.get("pessimism"))
        support = Support(**arrays["support"])
        values, noise, behaviour = arrays["values"], arrays["noise"], arrays.get("behaviour", {})
        return cls(encoding, greedy, values, noise, support, record, behaviour)

    def inner_actions(self, observations: Floats, allowed: Bools | None = None) -> Floats:
        return np.asarray(self.greedy(self.encoding.states(observations), allowed))

    def values_at(self, observations: Floats, actions: Floats) -> Floats:
        states = self.encoding.states(observations)
        return np.column_stack(self._valued(states, actions, self.support.distance(states)))

    def assess(self, observations: Floats, allowed: Bools | None = None) -> Records:
        encoding, states = self.encoding, self.encoding.states(observations)
        actions, distance = np.asarray(self.greedy(states, allowed)), self.support.distance(states)
        vectors = actions if encoding.continuous else one_hot(actions, encoding.n_actions)
        log_variance = mean_and_log_variance(self.noise, states, vectors, LEAST_NOISE)[1]
        noise = np.exp(log_variance.astype(float).clip(max=MOST_LOG_VARIANCE) / 2)
        value, ignorance = self._valued(states, actions, distance)
        supported = (distance <= self.support.threshold) & encoding.is_familiar(observations)
        if self.behaviour:
            supported &= habits.is_tried(self.behaviour, states, actions, encoding.continuous)
        return assessment(
            action=actions.astype(float),
            value=value,
            aleatoric_std=np.minimum(noise * self.record.reward_std, self.record.reward_range / 2),
            epistemic_std=ignorance,
            supported=supported,
        )

    def packed(self) -> bytes:
        arrays = {"nets": self.greedy.nets, "values": self.values, "noise": self.noise}
        about = {"encoding": self.encoding.stored(), "facts": asdict(self.record)}
        return weights.pack(
            KIND, about, arrays | {"support": self.support._asdict(), "behaviour": self.behaviour}
        )

    def _valued(self, states: Floats, actions: Floats, distance: Floats) -> tuple[Floats, Floats]:
        """Beyond the log's support, ignorance rises to that of knowing only the bounds."""
        (low, high), scale = self.record.value_bounds, self.encoding.reward_scale
        if measured := self.record.optimism:
            value, spread = winners_curse.corrected(self.values, states, actions, *measured)
        else:
            values = values_of(self.values, states, actions, self.encoding.continuous)
            members = np.asarray(values, float)
            value, spread = members.mean(0), members.std(0, ddof=1)
        value = self.encoding.outer_rewards(value).clip(low, high)
        novelty = self.support.novelty(distance)
        return value, np.hypot(spread * scale, novelty * (high - low) / 12**0.5)
