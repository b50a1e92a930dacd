"""A policy's value from a log with continuous actions, or the reason that the log cannot give
it."""

import math
from dataclasses import replace

import numpy as np

from varscape.analysis.estimate import Estimate
from varscape.analysis.intervals import Difference
from varscape.core.arrays import Array, Floats
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Actions, Dataset
from varscape.ope import behaviour_model, fqe, overlap, rules
from varscape.ope.evaluation import BEHAVIOUR, UNCONFOUNDED, Evaluation, Relearn
from varscape.ope.models import fit_model
from varscape.ope.sequential import FEWEST_TRANSITIONS, Contender
from varscape.ope.sequential_log import independent_units
from varscape.policy import habits
from varscape.policy.encoding import Encoding
from varscape.policy.observations import translated
from varscape.policy.protocol import Policy
from varscape.policy.record import CLONE
from varscape.rewards.folds import folds_of
from varscape.runs.streams import Stream, generator

type Actings = tuple[Array, Array]  # a policy's actions at each observation, and at each next one

MOST_RISK = 0.25  # the discounted chance of reaching an action that the log has not tried
RISK_SCALE = 0.3  # chances, in units that make them of order 1
APPROXIMATION = 0.02  # of the value: the networks' smoothing, which no resampling shows
NEGLIGIBLE_TAIL = 0.01


def evaluate(
    policy: Contender,
    rival: Contender | None,
    data: Dataset,
    gamma: float,
    seed: int,
    overlaps: bool | None,
    relearn: Relearn,
    known: fqe.Fitted | None = None,
) -> Evaluation:
    """`known` is the policy's fitted values on this very log, if they are at hand."""

    def valued(contender: Contender, known: fqe.Fitted | None = None) -> Evaluation:
        if not isinstance(contender, Policy):
            amounts = rules.amounts_of(contender, data)
            following = amounts[np.arange(len(data)) + ~data.last]
            return of_actions((amounts, following), data, gamma, seed)
        is_harmless = contender.record.agent == CLONE or len(data) < FEWEST_TRANSITIONS
        if is_harmless or not overlap.overlaps(contender, data, overlaps):
            return of_actions(_actions(contender, data), data, gamma, seed, known)
        return _held_out(contender, data, gamma, seed, relearn, known)

    own = _behaviour_value(data, gamma, seed)
    result = replace(valued(policy, known), behaviour_value=own.value, against=BEHAVIOUR)
    theirs: Estimate | None = own
    if rival is not None:
        other = valued(rival)
        name = "the other policy" if isinstance(rival, Policy) else rules.name_of(rival)
        result, theirs = replace(result, against=name), other.estimate
        if not theirs:
            result = result.without_gain(f"for the rival, {other.reason}")
    return result.gaining(_apart(result.estimate, theirs)) if result.estimate and theirs else result


def _held_out(
    policy: Policy,
    data: Dataset,
    gamma: float,
    seed: int,
    relearn: Relearn,
    known: fqe.Fitted | None,
) -> Evaluation:
    held = independent_units(data) % 2 == 0
    if data.is_one_step:
        held = folds_of(data.unit_numbers, generator(seed, Stream.FOLDS)) == 0
    twin, part = relearn(policy, data.excerpt(~held)), data.excerpt(held)
    result = of_actions(_actions(twin, part), part, gamma, seed)
    result.notes.append(
        "The policy learned from this log, so one that learned from the other rows is judged "
        f"on {held.sum():,} that were held out."
    )
    if data.is_one_step or result.value is None:
        return result
    # With twice the rows, the policy itself may be anywhere up to its own flattering value.
    if not known:
        encoding = Encoding.of(data, gamma)
        known = fqe.fit_values(
            data, encoding, gamma, _inner(_actions(policy, data), encoding), seed
        )
    own = _interval(known, 0.0, fqe.value_bounds(data, gamma), data.returns(gamma))
    low, high = min(result.low or 0, own.low or 0), max(result.high or 0, own.high or 0)
    return replace(result, low=low, high=high)


def _apart(ours: Estimate, theirs: Estimate) -> Estimate:
    """The difference, from each one's own limits (Zou and Donner 2008)."""
    gap = ours.value - theirs.value
    down = math.hypot(ours.value - (ours.low or 0), (theirs.high or 0) - theirs.value)
    up = math.hypot((ours.high or 0) - ours.value, theirs.value - (theirs.low or 0))
    return Estimate(gap, gap - down, gap + up)


def _actions(policy: Policy, data: Dataset) -> Actings:
    def act(rows: Array) -> Array:
        inner = policy.inner_actions(translated(rows, data, policy.encoding))
        return policy.encoding.outer_actions(inner)

    return in_chunks(act, data.observations), in_chunks(act, data.next_observations)


def _inner(actions: Actings, encoding: Encoding) -> Actings:
    here, there = (encoding.inner_actions(x, clipped=False) for x in actions)
    return here, there


def of_actions(
    actions: Actings, data: Dataset, gamma: float, seed: int, known: fqe.Fitted | None = None
) -> Evaluation:
    """They are in the user's units, and were not learned from these rewards."""
    encoding = Encoding.of(data, gamma)
    chosen = _inner(actions, encoding)
    method = "fitted Q evaluation" + ("" if data.is_one_step else f" with γ = {gamma:g}")
    result = Evaluation(method, gamma=gamma, episodes=data.n_episodes, notes=[UNCONFOUNDED])
    if len(data) < FEWEST_TRANSITIONS:
        reason = f"it needs {FEWEST_TRANSITIONS} usable transitions, and has {len(data)}."
        return replace(result, reason=reason)
    risk = _risk(data, encoding, gamma, chosen, seed)
    if risk > MOST_RISK:
        strays = "the policy comes to take an action that the log has not tried in such a state"
        return replace(result, reason=f"with a chance of {risk:.0%}, {strays}.")
    fitted = known or fqe.fit_values(data, encoding, gamma, chosen, seed)
    if not fitted.converged:
        return replace(result, reason="fitted Q evaluation did not converge.")
    bounds = fqe.value_bounds(data, gamma)
    return result.estimated(_interval(fitted, risk, bounds, data.returns(gamma)))


def _interval(
    fitted: fqe.Fitted, risk: float, bounds: tuple[float, float], returns: Floats
) -> Estimate:
    """From the transitions and starts sampled, the last cycle, the networks and the risk."""
    critics, starts = fitted.at_points.shape
    errors = [
        fitted.at_points.mean(axis=1).std(ddof=1),
        fitted.at_points.mean(axis=0).std() / starts**0.5,
        fitted.drift,
        APPROXIMATION / 2 * abs(fitted.value),
        risk * returns.std() / 2,
    ]
    found = Difference(fitted.value, math.hypot(*errors), critics - 1).estimate
    clipped = (float(np.clip(x or 0, *bounds)) for x in (found.value, found.low, found.high))
    return Estimate(*clipped)


def _risk(data: Dataset, encoding: Encoding, gamma: float, chosen: Actings, seed: int) -> float:
    """The value of a task that pays 1, and ends, when the policy takes an untried action."""
    nets = fit_model(behaviour_model.MODEL, data, encoding, seed)

    def untried(observations: Array, actions: Array) -> Array:
        return ~habits.is_tried(nets["actor"], encoding.states(observations), actions, True)

    starts = fqe.episode_starts(data)
    at_once = in_chunks(untried, data.observations[starts], chosen[0][starts])
    leaves = in_chunks(untried, data.next_observations, chosen[1]) & ~data.terminated
    if at_once.all() or not leaves.any():
        return float(at_once.mean())
    task = replace(
        data,
        rewards=np.where(leaves, gamma, 0.0),
        terminated=data.terminated | leaves,
        truncated=data.truncated & ~leaves,
        propensities=None,
    )
    points = data.observations[starts], chosen[0][starts]
    in_risk_units = replace(encoding, reward_centre=0.0, reward_scale=RISK_SCALE)
    later = fqe.fit_values(task, in_risk_units, gamma, chosen, seed, points)
    return float(np.where(at_once, 1, later.at_points.mean(axis=0)).mean())


def _behaviour_value(data: Dataset, gamma: float, seed: int) -> Estimate:
    """The logged returns. As for the policy, an episode cut short is valued as if it went on."""
    ends, whole = np.flatnonzero(data.last), data.first[data.starts] | ~data.first.any()
    tails = (data.truncated[ends] * gamma ** (ends - data.starts + 1.0))[whole]
    returns, errors = data.returns(gamma)[whole], []
    if tails.mean() >= NEGLIGIBLE_TAIL and gamma < 1:
        same = np.zeros((len(data), 1), np.float32)
        one_action = Actions(("action",), (0,))
        blind = replace(data, action_space=one_action, actions=same[:, 0].astype(int))
        cut = ends[whole][tails > 0]
        points = data.next_observations[cut], same[cut]
        rest = fqe.fit_values(blind, Encoding.of(blind, gamma), gamma, (same, same), seed, points)
        later = tails[tails > 0] * rest.at_points
        returns[tails > 0] += later.mean(axis=0)
        errors.append(later.sum(axis=1).std(ddof=1) / len(tails))
    pulls = np.bincount(data.unit_numbers[data.starts[whole]], returns - returns.mean())
    error = math.hypot(np.linalg.norm(pulls) / len(returns), *errors)
    return Difference(float(returns.mean()), error, max(len(pulls) - 1, 1)).estimate
