"""A policy's value from a log with continuous actions, or the reason that the log cannot give
it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from varscape.analysis.estimate import Estimate
from varscape.analysis.intervals import Difference
from varscape.core.arrays import Array, Floats
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Actions, Dataset
from varscape.ope import behaviour_model, fqe, overlap
from varscape.ope.evaluation import UNCONFOUNDED, Evaluation, Relearn
from varscape.ope.models import fit_model
from varscape.ope.sequential import FEWEST_TRANSITIONS
from varscape.ope.sequential_log import independent_units
from varscape.policy.encoding import Encoding
from varscape.policy.observations import translated
from varscape.policy.protocol import Policy
from varscape.policy.record import CLONE
from varscape.rewards.folds import folds_of
from varscape.runs.streams import Stream, generator

type Act = Callable[[Array], Array]

MOST_RISK = 0.25  # the discounted chance of reaching an action that the log has not tried
RISK_SCALE = 0.3  # chances, in units that make them of order 1
APPROXIMATION = 0.02  # of the value: the networks' smoothing, which no resampling shows
NEGLIGIBLE_TAIL = 0.01


def from_log(
    policy: Policy,
    data: Dataset,
    seed: int,
    overlaps: bool | None,
    relearn: Relearn,
    known: fqe.Fitted | None = None,
) -> Evaluation:
    """`known` is the policy's fitted values on this very log, if they are at hand."""
    act, gamma = _acting(policy, data), policy.gamma
    is_harmless = policy.record.agent == CLONE or len(data) < FEWEST_TRANSITIONS
    if is_harmless or not overlap.overlaps(policy, data, overlaps):
        return of_actions(act, data, gamma, seed, known)
    held = independent_units(data) % 2 == 0
    if data.is_one_step:
        held = folds_of(data.unit_numbers, generator(seed, Stream.FOLDS)) == 0
    twin = relearn(policy, data.excerpt(~held))
    result = of_actions(_acting(twin, data), data.excerpt(held), gamma, seed)
    result.notes.append(
        "The policy learned from this log, so one that learned from the other rows is judged "
        f"on {held.sum():,} that were held out."
    )
    if data.is_one_step or result.value is None:
        return result
    # With twice the rows, the policy itself may be anywhere up to its own flattering value.
    encoding = Encoding.of(data, gamma)
    own = (known or fqe.fit_values(data, encoding, gamma, _chosen(act, data, encoding), seed)).value
    return replace(result, low=min(result.low or 0, own), high=max(result.high or 0, own))


def _acting(policy: Policy, data: Dataset) -> Act:
    def act(rows: Array) -> Array:
        inner = policy.inner_actions(translated(rows, data, policy.encoding))
        return policy.encoding.outer_actions(inner)

    return lambda observations: in_chunks(act, observations)


def _chosen(act: Act, data: Dataset, encoding: Encoding) -> tuple[Array, Array]:
    """In the log's terms, at each observation and each next one."""
    here, there = (act(x) for x in (data.observations, data.next_observations))
    return encoding.inner_actions(here, clipped=False), encoding.inner_actions(there, clipped=False)


def of_actions(
    act: Act, data: Dataset, gamma: float, seed: int, known: fqe.Fitted | None = None
) -> Evaluation:
    """`act` gives actions in the user's units, and has not learned from these rewards."""
    encoding = Encoding.of(data, gamma)
    chosen = _chosen(act, data, encoding)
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
        return behaviour_model.is_untried(nets["actor"], states, actions)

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
