"""Exact values of a finite environment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.core.jit import compiled
from varscape.envs.mdp import Dynamics, FiniteMDP

# Gaps depend on the step of the episode. At most this many are held at once, whatever the horizon.
GAPS_IN_MEMORY = 2_000_000
ENDLESS_STEPS = 1e12  # episodes this long on average end only through rounding
LEAST_IMPROVEMENT = 1e-11  # of the largest value: less is rounding, and could cycle for ever


@dataclass(frozen=True)
class Solution:
    """`q` and `policy` are states × actions, and `values` has one for each state."""

    q: Floats
    values: Floats
    start_value: float
    policy: Floats

    @property
    def gaps(self) -> Floats:
        """V(s) − Q(s, a): the regret of each action."""
        return self.values[:, None] - self.q


def solve(mdp: FiniteMDP, gamma: float | None = None, policy: ArrayLike | None = None) -> Solution:
    """The optimal values, or those of `policy`.

    Without `gamma` they are undiscounted, over the environment's horizon, as at an episode's first
    step. With it they are discounted, with no time limit.
    """
    chances = None if policy is None else checked_policy(policy, mdp)
    if gamma is None:
        q = _finite_horizon_q(mdp, chances)
    elif not 0 <= gamma <= 1:
        raise InputError(f"gamma must be from 0 to 1, not {gamma}.")
    else:
        q = _policy_iteration(mdp, gamma) if chances is None else _evaluate(mdp, gamma, chances)
    chances = greedy_policy(q) if chances is None else chances
    values = (chances * q).sum(axis=1)
    return Solution(q, values, float(mdp.start @ values), chances)


def greedy_policy(q: Floats, epsilon: float = 0.0) -> Floats:
    """ε-greedy action probabilities, with ties split evenly."""
    best = q == q.max(axis=1, keepdims=True)
    chances: Floats = (1 - epsilon) * best / best.sum(axis=1, keepdims=True) + epsilon / q.shape[1]
    return chances


def checked_table(table: ArrayLike, mdp: FiniteMDP, what: str) -> Floats:
    values = np.atleast_2d(np.asarray(table, dtype=float))
    if values.shape != (mdp.n_states, mdp.n_actions) or not np.isfinite(values).all():
        raise InputError(
            f"{what} must hold finite numbers in the shape {mdp.n_states} states × "
            f"{mdp.n_actions} actions; its shape is {values.shape}."
        )
    return values


def checked_policy(policy: ArrayLike, mdp: FiniteMDP) -> Floats:
    chances = checked_table(policy, mdp, "The policy")
    if chances.min() < 0 or not np.allclose(chances.sum(axis=1), 1):
        raise InputError("Each row of the policy must hold probabilities that sum to 1.")
    return chances


def backup(mdp: FiniteMDP, values: Floats, gamma: float) -> Floats:
    """E[r + γ·V(s′)] for each state and action."""
    return mdp.reward_means + gamma * mdp.expect(successor_values(mdp, values))


def successor_values(mdp: FiniteMDP, values: Floats) -> Floats:
    """V(s′) for each outcome, and 0 where the episode ends."""
    return np.where(mdp.outcomes["terminal"], 0.0, values[mdp.outcomes["next_state"]])


def _finite_horizon_q(mdp: FiniteMDP, policy: Floats | None) -> Floats:
    values: Floats = np.zeros(mdp.n_states)
    for _ in range(mdp.horizon):
        q = backup(mdp, values, 1.0)
        earlier, values = values, q.max(axis=1) if policy is None else (policy * q).sum(axis=1)
        if np.array_equal(values, earlier):
            break
    return q


def _evaluate(mdp: FiniteMDP, gamma: float, policy: Floats) -> Floats:
    """Solves (I − γ·P)·V = r on the states that an episode can visit, or on all if γ < 1."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    state = mdp.pair // mdp.n_actions
    weights = gamma * policy.ravel()[mdp.pair] * mdp.probability * ~mdp.outcomes["terminal"]
    if gamma == 1:
        weights = weights * mdp.acting_states[state]
    shape = (mdp.n_states, mdp.n_states)
    transitions = sparse.csc_array((weights, (state, mdp.outcomes["next_state"])), shape)
    endless = InputError("Under this policy some episodes never end, so gamma must be below 1.")
    try:
        factors = splu(sparse.eye_array(mdp.n_states, format="csc") - transitions)
    except RuntimeError:
        raise endless from None
    if gamma == 1 and np.abs(factors.solve(np.ones(mdp.n_states))).max() > ENDLESS_STEPS:
        raise endless
    return backup(mdp, factors.solve((policy * mdp.reward_means).sum(axis=1)), gamma)


def _policy_iteration(mdp: FiniteMDP, gamma: float) -> Floats:
    policy = greedy_policy(np.zeros((mdp.n_states, mdp.n_actions)))
    while True:
        q = _evaluate(mdp, gamma, policy)
        advantage = q.max(axis=1) - (policy * q).sum(axis=1)
        improves = advantage > LEAST_IMPROVEMENT * np.abs(q).max()
        if not improves.any():
            return q
        policy = np.where(improves[:, None], greedy_policy(q), policy)


def gap_blocks(mdp: FiniteMDP) -> Iterator[tuple[int, Floats]]:
    """V*ₜ(s) − Q*ₜ(s, a) as steps × pairs blocks, each with its first step, the latest first.

    The blocks share one buffer, so use each before asking for the next.
    """
    n_pairs = mdp.n_states * mdp.n_actions
    depth = min(mdp.horizon, max(1, GAPS_IN_MEMORY // n_pairs))
    values, buffer = np.zeros(mdp.n_states), np.zeros((depth, n_pairs))
    for first in reversed(range(0, mdp.horizon, depth)):
        block = buffer[: min(depth, mdp.horizon - first)]
        _induct(mdp.dynamics, mdp.probability, values, block)
        yield first, block


@lru_cache(maxsize=2)
def early_gaps(mdp: FiniteMDP) -> Floats:
    """The block that starts at step 0, which for most environments is the whole horizon."""
    *_, (_, block) = gap_blocks(mdp)
    return block


@compiled
def _induct(dynamics: Dynamics, probability: Floats, values: Floats, gaps: Floats) -> None:
    """Backward induction through one block. `values` moves from its end to its start."""
    n_actions = dynamics.n_actions
    for t in range(len(gaps) - 1, -1, -1):
        q = gaps[t]
        for pair in range(len(q)):
            total = 0.0
            for row in range(dynamics.first[pair], dynamics.first[pair + 1]):
                outcome = dynamics.outcomes[row]
                ahead = 0.0 if outcome["terminal"] else values[outcome["next_state"]]
                total += probability[row] * (outcome["reward_mean"] + ahead)
            q[pair] = total
        for state in range(len(values)):
            best = q[state * n_actions]
            for pair in range(state * n_actions, (state + 1) * n_actions):
                best = max(best, q[pair])
            for pair in range(state * n_actions, (state + 1) * n_actions):
                q[pair] = best - q[pair]
            values[state] = best
