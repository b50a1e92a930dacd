"""Synthetic bandits."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.errors import InputError
from varscape.core.settings import Count, Index, NonNegative, Number
from varscape.envs.instances import instance_rng, log_uniform
from varscape.envs.mdp import BERNOULLI, GAUSSIAN, LOGNORMAL, FiniteMDP, Outcome, check_size

QUIET, NOISY = 0.1, 5.0  # the least and the most σ of a random arm
TOP_CLICK_RATE = 0.015


def bandit(means: ArrayLike, stds: ArrayLike = 0.0, noise: int = GAUSSIAN) -> FiniteMDP:
    arms = np.arange(np.size(means))
    pulls = Outcome(0, arms, 0, reward_mean=means, reward_std=stds, terminal=True, noise=noise)
    return FiniteMDP(1, len(arms), [pulls], start=0, horizon=1)


def heteroskedastic_bandit(
    *,
    means: Sequence[Number] = (0.0, 0.25, 0.5, 0.75, 1.0),
    stds: Sequence[NonNegative] = (0.1, 2.0, 0.5, 3.0, 1.0),
) -> FiniteMDP:
    """Gaussian arms, each with its own mean and standard deviation."""
    if len(means) != len(stds) or not means:
        sizes = f"means has {len(means)} values and stds has {len(stds)}"
        raise InputError(f"{sizes}. Give one of each per arm.")
    return bandit(means, stds)


Family = Literal[
    "unequal", "noisy_best", "quiet_best", "equal", "heavy_tails", "clicks", "two_arms"
]


def random_bandit(
    *, family: Family = "unequal", n_arms: Count | None = None, instance: Index | None = None
) -> FiniteMDP:
    """A bandit drawn from a family: means from N(0, 1), and σ log-uniform in 0.1–5.

    `noisy_best` gives the best arm σ = 5 and the others 0.1, and `quiet_best` the reverse. `equal`
    has σ = 1, and `heavy_tails` lognormal noise. `clicks` has 34 arms with rates of 0–1.5%.
    """
    n_arms = n_arms or {"clicks": 34, "two_arms": 2}.get(family, 10)
    check_size(1, n_arms)
    rng = instance_rng(instance)
    if family == "clicks":
        return bandit(rng.uniform(0, TOP_CLICK_RATE, n_arms), noise=BERNOULLI)
    means, stds = rng.normal(size=n_arms), log_uniform(rng, QUIET, NOISY, n_arms)
    if family in ("noisy_best", "quiet_best"):
        stds = np.where((means == means.max()) == (family == "noisy_best"), NOISY, QUIET)
    noise = LOGNORMAL if family == "heavy_tails" else GAUSSIAN
    return bandit(means, 1.0 if family == "equal" else stds, noise)
