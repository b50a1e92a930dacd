"""The exact bias and variance of the SARSA variants' update targets, for frozen tables."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.envs.mdp import FiniteMDP
from varscape.envs.solver import solve, successor_values

METHODS = ("sarsa", "expected_sarsa", "double_sarsa", "double_expected_sarsa")


@dataclass(frozen=True)
class TargetMoments:
    """States × actions arrays for a target X. The three noises add up to its variance."""

    mean: Floats
    bias: Floats  # Q^π − E[X]
    reward_noise: Floats  # E[Var(r | s′)]
    transition_noise: Floats  # Var(E[X | s′])
    policy_noise: Floats  # γ²·E[Var_π Q(s′,·)], which taking the expectation removes

    @property
    def variance(self) -> Floats:
        return self.reward_noise + self.transition_noise + self.policy_noise


def exact_moments(
    mdp: FiniteMDP, tables: Sequence[Floats], policy: Floats, gamma: float
) -> dict[str, TargetMoments]:
    """The single methods bootstrap from the tables' mean.

    A double method's coin picks which table learns, not what one table learns from. So its
    moments are those of each table's own target, averaged over the coin.
    """
    true_q = solve(mdp, gamma, policy).q
    single = _sarsa_moments(mdp, np.mean(tables, axis=0), policy, gamma, true_q)
    sides = [astuple(_sarsa_moments(mdp, table, policy, gamma, true_q)) for table in tables]
    double = TargetMoments(*np.mean(sides, axis=0))
    none = np.zeros_like(true_q)
    moments = single, replace(single, policy_noise=none), double, replace(double, policy_noise=none)
    return dict(zip(METHODS, moments, strict=True))


def _sarsa_moments(
    mdp: FiniteMDP, q: Floats, policy: Floats, gamma: float, true_q: Floats
) -> TargetMoments:
    """X = r + γ·Q(s′,a′), split by the law of total variance."""
    values, spread = _weighted_moments(q, policy)
    given_outcome = mdp.outcomes["reward_mean"] + gamma * successor_values(mdp, values)
    mean = mdp.expect(given_outcome)
    return TargetMoments(
        mean=mean,
        bias=true_q - mean,
        reward_noise=mdp.expect(mdp.outcomes["reward_std"] ** 2),
        transition_noise=mdp.variance(given_outcome),
        policy_noise=gamma**2 * mdp.expect(successor_values(mdp, spread)),
    )


def weighted_variance(values: ArrayLike, weights: ArrayLike) -> Floats:
    """Computes Σ w·(x − x̄)² / (1 − Σ w²) over the last axis, with weights scaled to sum to 1.

    This is unbiased for independent draws. It is NaN where one value has all the weight.

    Args:
        values: The samples, along the last axis.
        weights: The weight of each sample.
    """
    x, w = np.asarray(values, dtype=float), np.asarray(weights, dtype=float)
    if x.shape != w.shape or not x.size or not (w >= 0).all() or not w.sum(axis=-1).all():
        raise InputError("Give one weight per value, none negative and not all zero.")
    w = w / w.sum(axis=-1, keepdims=True)
    correction = 1 - (w**2).sum(axis=-1)
    return _weighted_moments(x, w)[1] / np.where(correction > 0, correction, np.nan)


def _weighted_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = (weights * values).sum(axis=-1)
    return mean, (weights * (values - np.expand_dims(mean, -1)) ** 2).sum(axis=-1)
