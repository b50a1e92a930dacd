"""A policy's value from a log alone, or the reason that the log cannot give it."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from varscape.analysis.estimate import Estimate
from varscape.analysis.intervals import Difference
from varscape.analysis.means import weighted_mean
from varscape.core.arrays import Array, Floats
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.data.dataset import Actions, Dataset
from varscape.ope import behaviour_model, fqe
from varscape.ope.evaluation import Evaluation
from varscape.ope.held_out import unseen_rows
from varscape.ope.models import fit_model
from varscape.policy.encoding import Encoding
from varscape.policy.observations import translated, with_own_actions
from varscape.policy.protocol import Policy

FEWEST_EFFECTIVE_ROWS = 10
FEWEST_TRANSITIONS = 20
MOST_RISK = 0.25  # the discounted chance of reaching an action that the log has not tried
LEAST_COVERAGE, FULL_COVERAGE = 0.8, 0.97  # shares of cases in which the action had a chance
COVERAGE_ERRORS = 3  # standard errors, so that chance alone seldom refuses an estimate
RISK_SCALE = 0.3  # chances, in units that make them of order 1
APPROXIMATION = 0.02  # of the value: the networks' smoothing, which no resampling shows
NEGLIGIBLE_TAIL = 0.01
UNCONFOUNDED = (
    "This assumes that nothing outside the observations swayed both the logged "
    "action and its outcome."
)


def from_log(
    policy: Policy, data: Dataset, seed: int, known: fqe.Fitted | None = None
) -> Evaluation:
    """`known` is the policy's fitted values on this very log, if they are at hand."""
    logged, own = data.action_space, policy.encoding.actions
    if bool(logged.labels) == policy.encoding.continuous or len(logged.low) != len(own.low):
        raise InputError(f"{data.title}'s actions are {logged}, but the policy's are {own}.")
    data = with_own_actions(data, policy.encoding)
    unseen = unseen_rows(policy, data)
    is_split = unseen is not None
    fair = np.ones(len(data), bool) if unseen is None else unseen
    if not fair.any():
        return Evaluation("held-out rows", reason="the policy was fitted on all of its rows.")
    if data.is_one_step and not policy.encoding.continuous:
        result = _by_weighting(policy, data, fair, seed)
    else:
        judged, reused = (data.subset(fair), None) if is_split else (data, known)
        result = _by_fitting(policy, judged, seed, reused)
    if is_split:
        result.notes.append(
            f"The policy was fitted on rows of this log, so its value comes from {fair.sum():,} "
            "that were held out. Figures on the whole log flatter it."
        )
    elif data.fingerprint == policy.record.log:
        result.notes.append(
            "The policy was fitted on this log, which flatters it where rewards are noisy."
        )
    return result


def _chosen(policy: Policy, data: Dataset, encoding: Encoding, observations: Array) -> Array:
    """The policy's actions in the log's terms. A label that the log lacks is −1."""
    inner = in_chunks(
        lambda rows: policy.inner_actions(translated(rows, data, policy.encoding)), observations
    )
    if policy.encoding.continuous:
        return encoding.inner_actions(policy.encoding.outer_actions(inner), clipped=False)
    logged = {label: code for code, label in enumerate(data.action_space.labels)}
    codes = np.array(
        [logged.get(label, -1) for label in policy.encoding.actions.labels], np.float32
    )
    return np.asarray(codes[inner.astype(int)])


def _by_weighting(policy: Policy, data: Dataset, fair: Array, seed: int) -> Evaluation:
    encoding = Encoding.of(data, policy.gamma)
    chosen = _chosen(policy, data, encoding, data.observations)
    chances, notes = data.propensities, []
    if chances is None:
        nets = fit_model(behaviour_model.MODEL, data, encoding, seed)
        chances = in_chunks(
            lambda rows, a: behaviour_model.chances(nets["actor"], encoding.states(rows), a),
            data.observations,
            chosen,
        )
        rarest = behaviour_model.RAREST_SHARE / encoding.n_actions
        chances = np.maximum(chances, rarest).astype(float)
        notes.append(f"The log has no propensities, so they were estimated. {UNCONFOUNDED}")
    weights, rewards = (chosen[:, 0] == data.actions) / chances, data.rewards
    method, own = "self-normalised importance weighting", float(rewards.mean())
    result = Evaluation(method, behaviour_value=own, episodes=len(data), notes=notes)
    effective = float(weights[fair].sum() ** 2 / max((weights[fair] ** 2).sum(), 1e-300))
    result = replace(result, effective_sample_size=effective)
    if effective < FEWEST_EFFECTIVE_ROWS:
        reason = f"the rows where it took the policy's action count as only {effective:.1f}."
        return replace(result, reason=reason)
    # The weights average 1, less the share of cases in which the action had no chance.
    coverage = weights.mean()
    at_most = coverage + COVERAGE_ERRORS * weights.std() / len(data) ** 0.5
    if at_most < FULL_COVERAGE and coverage < LEAST_COVERAGE:
        cases = f"in about {1 - coverage:.0%} of its cases"
        return replace(result, reason=f"{cases}, the policy's action had no chance of being taken.")

    def predicted(rows: Array) -> Array:
        own = translated(rows, data, policy.encoding)
        return policy.values_at(own, policy.inner_actions(own))[:, 0]

    direct = in_chunks(predicted, data.observations)
    robust = weighted_mean(direct + weights * (rewards - direct), np.ones(len(data)))
    result = replace(result, self_normalised=weighted_mean(rewards, weights), doubly_robust=robust)
    return result.estimated(weighted_mean(rewards, weights * fair))


def _by_fitting(policy: Policy, data: Dataset, seed: int, known: fqe.Fitted | None) -> Evaluation:
    gamma, encoding = policy.gamma, Encoding.of(data, policy.gamma)
    choose = partial(_chosen, policy, data, encoding)
    chosen = choose(data.observations), choose(data.next_observations)
    method = "fitted Q evaluation" + ("" if data.is_one_step else f" with γ = {gamma:g}")
    result = Evaluation(method, gamma=gamma, episodes=data.n_episodes, notes=[UNCONFOUNDED])
    result = replace(result, behaviour_value=_behaviour_value(data, gamma, seed))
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


def _risk(
    data: Dataset, encoding: Encoding, gamma: float, chosen: tuple[Array, Array], seed: int
) -> float:
    """The value of a task that pays 1, and ends, when the policy takes an untried action."""
    nets = fit_model(behaviour_model.MODEL, data, encoding, seed)

    def untried(observations: Array, actions: Array) -> Array:
        states = encoding.states(observations)
        return behaviour_model.is_untried(nets["actor"], states, actions, encoding)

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


def _behaviour_value(data: Dataset, gamma: float, seed: int) -> float:
    """The logged returns. As for the policy, an episode cut short is valued as if it went on."""
    ends, whole = np.flatnonzero(data.last), data.first[data.starts] | ~data.first.any()
    tails = (data.truncated[ends] * gamma ** (ends - data.starts + 1.0))[whole]
    value = float(data.returns(gamma)[whole].mean())
    if tails.mean() < NEGLIGIBLE_TAIL or gamma == 1:
        return value
    same = np.zeros((len(data), 1), np.float32)
    blind = replace(data, action_space=Actions(("action",), (0,)), actions=same[:, 0].astype(int))
    cut = ends[whole][tails > 0]
    points = data.next_observations[cut], same[cut]
    rest = fqe.fit_values(blind, Encoding.of(blind, gamma), gamma, (same, same), seed, points)
    return value + float(tails[tails > 0] @ rest.at_points.mean(axis=0)) / len(tails)
