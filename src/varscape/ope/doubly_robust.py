"""A policy's value, and its gain over a rival, from a one-step log (Dudík, Langford and Li 2011).

A row's score is the model's mean for the policy's action, plus the weighted error if it was taken.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from varscape.analysis.estimate import TINY, Estimate
from varscape.analysis.means import weighted_mean
from varscape.core.arrays import Bools, Floats
from varscape.ope import live_log
from varscape.ope.evaluation import UNCONFOUNDED, Evaluation
from varscape.ope.many_labels import among_fellows
from varscape.ope.one_step_log import Choices, OneStepLog, Picks, chosen, share_of

METHOD = "doubly robust estimation"
FEWEST_EFFECTIVE_ROWS = 10
MOST_UNTRIED = 0.005  # of the cases; what an untried action earns there has no bounds
MOST_LEFT_BEHIND = 0.1  # of the cases, with an action that a live bandit has stopped trying
MOST_SHORTFALL, SHORTFALL_ERRORS = 0.02, 3.5  # of the weights' mean from 1
MOST_UNMEASURED = 0.45  # of the rows
ADAPTIVE_SHARE = 0.5  # of an interval's width, added for a live bandit's pooled log
POOLED_WEIGHT = 0.15  # the most that a row of such a log weighs, over the root of their number
EXPECTED_NOISE = 0.8  # the least share of the variance that the model expects, where rows show less
UNSTABLE_WEIGHT = 3.0  # folds that chase each other's noise vary together, where they disagree


@dataclass(frozen=True)
class Judged:
    """A policy on a log. If it learned from that log, `picks` are out of fold.

    `final` are then its own choices, and `lead` is what it expects those to earn over the picks.
    """

    log: OneStepLog
    name: str
    picks: Picks
    final: Choices | None = None
    lead: Floats | float = 0.0
    stride: float = 1.0  # the rows for which each one of `final` that was asked stands
    lag: Floats | float = 0.0  # the same the other way, if another learner made `final`
    most_untried: float = MOST_UNTRIED

    @property
    def own(self) -> Choices:
        return self.picks.choices if self.final is None else self.final

    @cached_property
    def weights(self) -> Floats:
        return share_of(self.picks.choices, self.log.data.actions) / self.log.chances

    @cached_property
    def truncated(self) -> Floats:
        """A bandit's few stray tries would swamp the rest (Ionides 2008)."""
        most = POOLED_WEIGHT * len(self.weights) ** 0.5 if self.log.is_pooled else np.inf
        return self.weights.clip(max=most)

    @cached_property
    def scores(self) -> Floats:
        weights = self.truncated
        for labels in self.log.strata:
            weights = among_fellows(weights, labels, self.weights > 0)
        return self.picks.direct + weights * self.log.errors

    @cached_property
    def instability(self) -> Floats:
        if self.final is None:
            return np.zeros(len(self.weights))
        return np.asarray(self.final != self.picks.choices) * self.stride

    @cached_property
    def untried(self) -> Floats:
        return self.log.untried_share(self.own)

    @property
    def effective_rows(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights + TINY))

    def doubt(self, rows: Bools | slice = slice(None)) -> str:
        """Why these rows cannot value it, if that is so. Shares are of the whole log."""
        weights, total = self.weights[rows], len(self.weights)
        if (untried := self.untried[rows].sum() / total) > self.most_untried:
            fault = "was not allowed, or " * bool(self.log.data.allowed) + "had no chance"
            return f"in {untried:.1%} of the cases, the action of {self.name} {fault}."
        if (size := self.effective_rows) < FEWEST_EFFECTIVE_ROWS:
            return f"the rows with the action of {self.name} count as only {size:.1f}."
        if self.log.is_pooled:
            is_left = live_log.left_behind(self.log.data)
            left = chosen(np.broadcast_to(is_left, (total, len(is_left))), self.own)
            if left[rows].sum() > MOST_LEFT_BEHIND * total:
                return (
                    f"the later half of the log hardly has the action of {self.name}, whose "
                    "rewards may have changed. A bandit's `min_probability` keeps it tried."
                )
        lacking = np.bincount(self.log.data.unit_numbers[rows], 1 - weights)
        is_clear = lacking.sum() > SHORTFALL_ERRORS * np.linalg.norm(lacking)
        if is_clear and (share := lacking.sum() / total) > MOST_SHORTFALL:
            return (
                f"in about {share:.0%} of the cases, the action of {self.name} had little chance."
            )
        return ""

    @cached_property
    def confounding(self) -> Floats:
        """Each row's possible bias from estimated chances: their doubt, times the model's error.

        Weight that was truncated rests on the model, which may be off by the rewards' spread.
        """
        behaviour, found = self.log.behaviour, np.zeros(len(self.weights))
        if self.log.data.propensities is None and behaviour.members:
            rows = behaviour.sample()
            first, second = (
                chosen(behaviour.chances(rows, x), self.picks.choices[rows]) for x in (0, 1)
            )
            doubt = abs(first - second) / (first + second + 1e-12)
            found[rows] = doubt**2 * np.sqrt(self.log.noise[rows]) * len(found) / len(rows)
            # What the models have missed would adjust the plain mean further, in proportion.
            plain = np.average(
                self.log.data.rewards, weights=self.weights * self.log.chances + TINY
            )
            rest = abs(self.scores.mean() - plain) * self.log.rewards.unlearned
            found += max(rest - found.mean(), 0)
        errors = abs(self.log.errors).clip(self.log.data.rewards.std())
        return np.asarray(found + (self.weights - self.truncated) * errors)


def evaluation(policy: Judged, rival: Judged) -> Evaluation:
    log, data = policy.log, policy.log.data
    notes = [f"The log has no propensities, so they were estimated. {UNCONFOUNDED}"]
    if data.about.get("is_live"):
        notes = [
            "The bandit left some actions little chance, so their shares of the whole run "
            "were used."
        ]
    result = Evaluation(METHOD, behaviour_value=float(data.rewards.mean()), episodes=len(data))
    result = replace(result, effective_sample_size=policy.effective_rows, against=rival.name)
    result.notes.extend(notes if data.propensities is None else [])
    result.notes.extend(log.notes)
    differ = _differ(policy, rival)
    if reason := differ.any() and (policy.doubt(differ) or rival.doubt(differ)):
        result = result if policy.doubt() else result.without_gain(reason)
    elif _unmeasured(policy, rival) > MOST_UNMEASURED:
        result = result.without_gain(f"parts of the log teach other actions than {policy.name}'s.")
    else:
        result = result.gaining(gain(policy, rival))
    if reason := policy.doubt():
        return replace(result, reason=reason)
    bias = float(policy.confounding.mean())
    allowances = bias + float(np.mean(policy.lag)), bias + float(np.mean(policy.lead))
    robust = _interval(log, policy.scores, policy.truncated, policy.instability, slice(None))
    plain = weighted_mean(
        *_by_unit(log, data.rewards * policy.weights, policy.weights, slice(None))
    )
    robust, plain = (_allowing(estimate, *allowances) for estimate in (robust, plain))
    limits = (
        0 if data.rewards.min() >= 0 else -np.inf,
        1 if np.isin(data.rewards, (0, 1)).all() else np.inf,
    )
    robust = Estimate(*np.clip([robust.value, robust.low or 0, robust.high or 0], *limits).tolist())
    return replace(
        result.estimated(robust),
        doubly_robust=robust,
        self_normalised=None if log.strata else plain,
    )


def gain(policy: Judged, rival: Judged, rows: Bools | slice = slice(None)) -> Estimate:
    if not _apart(policy.own, rival.own)[rows].any():  # whatever the folds' policies do
        return Estimate(0.0, 0.0, 0.0)
    differ = _differ(policy, rival)
    if not differ[rows].any():  # though they may differ where the folds' policies do not
        doubts = (np.broadcast_to(x.lead + x.lag, differ.shape)[rows] for x in (policy, rival))
        reach = float(sum(x.sum() for x in doubts) / max(len(differ[rows]), 1))
        return Estimate(0.0, 0.0 - reach, reach)
    scores, weights = policy.scores - rival.scores, policy.truncated - rival.truncated
    found = _interval(
        policy.log, scores, weights, np.maximum(policy.instability, rival.instability), rows
    )
    bias = float(((policy.confounding + rival.confounding) * differ)[rows].mean())
    below, above = (
        bias + float(np.broadcast_to(x.lag + y.lead, differ.shape)[rows].mean())
        for x, y in ((policy, rival), (rival, policy))
    )
    return _allowing(found, below, above)


def _differ(policy: Judged, rival: Judged) -> Bools:
    return _apart(policy.picks.choices, rival.picks.choices)


def _apart(ours: Choices, theirs: Choices) -> Bools:
    if ours.ndim == theirs.ndim:
        return np.asarray((ours != theirs).reshape(len(ours), -1).any(axis=1))
    chances, actions = (ours, theirs) if ours.ndim > 1 else (theirs, ours)
    return chosen(chances, actions) < 1


def _unmeasured(policy: Judged, rival: Judged) -> float:
    """The share of rows in which they differ, and what stands in for them does not."""
    return float(np.mean(_apart(policy.own, rival.own) & ~_differ(policy, rival)))


def _interval(
    log: OneStepLog, scores: Floats, weights: Floats, instability: Floats, rows: Bools | slice
) -> Estimate:
    expected, unstable = _variances(log, weights, instability, rows)
    found = weighted_mean(*_by_unit(log, scores, np.ones(len(scores)), rows), expected, unstable)
    if not log.is_pooled:
        return found
    # A bandit follows its luck, which biases a mean by about its error (Nie et al. 2018).
    below, above = (ADAPTIVE_SHARE * abs((x or 0) - found.value) for x in (found.low, found.high))
    return _allowing(found, below, above)


def _variances(
    log: OneStepLog, weights: Floats, instability: Floats, rows: Bools | slice
) -> tuple[float, float]:
    """Of the mean score: the least that the model expects, and what unstable folds add."""
    variances = (weights**2 * log.noise)[rows]
    pulls = weights * log.errors * np.sqrt(instability)
    by_unit = np.bincount(log.data.unit_numbers[rows], pulls[rows])
    unstable = max(float(variances @ instability[rows]), float(by_unit @ by_unit))
    scale = len(variances) ** 2
    return EXPECTED_NOISE * float(variances.sum()) / scale, UNSTABLE_WEIGHT * unstable / scale


def _by_unit(
    log: OneStepLog, sums: Floats, weights: Floats, rows: Bools | slice
) -> tuple[Floats, Floats]:
    units = log.data.unit_numbers[rows]
    sums, weights = (np.bincount(units, x[rows]).astype(float) for x in (sums, weights))
    return sums[weights > 0] / weights[weights > 0], weights[weights > 0]


def _allowing(estimate: Estimate, below: float, above: float) -> Estimate:
    return Estimate(estimate.value, (estimate.low or 0) - below, (estimate.high or 0) + above)
