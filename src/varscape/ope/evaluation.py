"""What a policy is worth: in an environment, or from a log alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from varscape.analysis.estimate import Estimate, number
from varscape.data.dataset import Dataset
from varscape.policy.neural_policy import NeuralPolicy
from varscape.policy.protocol import Policy

# By its neural learner; the result can only act.
Relearn = Callable[[Policy, Dataset], NeuralPolicy]
# These rows of a log, with the observations, rewards and costs that the policy learned from.
AsTaught = Callable[[Policy, Dataset], Dataset]
USUAL_GAMMA = 0.99
BEHAVIOUR = "the logged behaviour"
UNCONFOUNDED = (
    "This assumes that nothing outside the observations swayed both the logged "
    "action and its outcome."
)


@dataclass(frozen=True)
class Evaluation:
    """What a policy is worth. Every interval is a 95% one.

    Attributes:
        method: How it was estimated.
        value: The estimate, or None if the log cannot support one.
        low: Its lower limit.
        high: Its upper limit.
        behaviour_value: What the log itself earned.
        gamma: The discount.
        episodes: How many it rests on.
        effective_sample_size: What the rows with the policy's action count as, in a one-step log.
        self_normalised: The importance-weighted mean, in a one-step log.
        doubly_robust: The doubly robust estimate, in a one-step log.
        against: The rival's name.
        against_share: The share of cases in which the best single action can be given.
        gain: The value less the rival's, or None if the log cannot tell.
        gain_low: Its lower limit.
        gain_high: Its upper limit.
        reason: Why there is no value.
        gain_reason: Why there is a value, but no gain.
        notes: What the estimate assumes, and what was found in the log.
    """

    method: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    behaviour_value: float | None = None
    gamma: float | None = None
    episodes: int = 0
    effective_sample_size: float | None = None
    self_normalised: Estimate | None = None
    doubly_robust: Estimate | None = None
    against: str | None = None
    against_share: float = 1.0  # of the cases, in which the best single action can be given
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    reason: str | None = None
    gain_reason: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def estimate(self) -> Estimate | None:
        return None if self.value is None else Estimate(self.value, self.low, self.high)

    def estimated(self, estimate: Estimate) -> "Evaluation":
        return replace(self, value=estimate.value, low=estimate.low, high=estimate.high)

    def gaining(self, gain: Estimate) -> "Evaluation":
        return replace(self, gain=gain.value, gain_low=gain.low, gain_high=gain.high)

    def without_gain(self, reason: str) -> "Evaluation":
        return replace(self, gain_reason=f"The gain is not known: {reason}")

    @property
    def rival(self) -> str:
        """`against`, in words."""
        kind, _, name = (self.against or "").partition(":")
        words = {"action": f"giving everyone '{name}'", "column": f"the actions in '{name}'"}
        if self.against_share < 1:
            share = math.floor(1_000 * self.against_share) / 10
            return (
                f"giving '{name}' to the {share:g}% of cases where it is allowed and "
                "was tried, and the next best action to the others"
            )
        return words.get(kind, self.against or "")

    @property
    def finding(self) -> str:
        return " ".join(filter(None, [self._comparison(), self._valuation()]))

    def _comparison(self) -> str:
        if self.gain is None or self.gain_low is None or self.gain_high is None:
            return self.gain_reason or ""
        if self.gain_low == self.gain_high == 0:
            return f"The policy is the same as {self.rival}."
        gain = f"its gain is {Estimate(self.gain, self.gain_low, self.gain_high)}"
        if self.gain_low <= 0 <= self.gain_high:
            return f"The policy cannot be told apart from {self.rival}: {gain}."
        return f"The policy is {'better' if self.gain > 0 else 'worse'} than {self.rival}: {gain}."

    def _valuation(self) -> str:
        behaviour = self.behaviour_value
        own = "" if behaviour is None else f" The log's own is {number(behaviour)}"
        if self.value is None:
            why = f"{self.reason}{own and own + '.'}"
            return f"The log cannot support an estimate of this policy's value: {why}"
        found = f"The policy's value is {self.estimate}, by {self.method}."
        if self.behaviour_value is None or self.low is None or self.high is None:
            return found
        if self.against == BEHAVIOUR:  # the paired gain has said how they compare
            return f"{found}{own}."
        if self.low <= self.behaviour_value <= self.high:
            return f"{found}{own}, which cannot be told apart from it."
        return f"{found}{own}, which is {'lower' if self.behaviour_value < self.low else 'higher'}."

    def __str__(self) -> str:
        size = self.effective_sample_size
        rests = "It rests on the rows that got the policy's action, which count as"
        lines = [f"{rests} {size:,.0f} (the effective sample size)."] if size else []
        return "\n".join([self.finding, *lines, *self.notes])
