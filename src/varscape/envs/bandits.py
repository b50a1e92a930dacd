"""Synthetic bandits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.errors import InputError
from varscape.core.settings import NonNegative, Number
from varscape.envs.mdp import GAUSSIAN, FiniteMDP, Outcome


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
        raise InputError(
            f"means has {len(means)} values and stds has {len(stds)}. Give one of each per arm."
        )
    return bandit(means, stds)
