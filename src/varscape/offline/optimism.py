"""The winner's curse: an action chosen for looking best on some rows is overvalued by them."""

import numpy as np

from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.offline.learning import row_weights
from varscape.offline.policy import Policy

SHARES = np.linspace(0, 1, 1_001)


def measure(policy: Policy, held_out: Dataset) -> tuple[float, float]:
    """The share of an action's lead that unseen rows do not bear out, and its standard error.

    They are a posterior's mean and spread, from a uniform prior.
    """
    logged = policy.encoding.inner_actions(held_out.actions)
    is_chosen = (in_chunks(policy.inner_actions, held_out.observations) == logged)[:, 0]
    value, lead = in_chunks(policy.value_and_lead, held_out.observations, logged).T
    weights = row_weights(held_out)
    weights = is_chosen * (1.0 if weights is None else weights)
    excess, unit = value - held_out.rewards, policy.encoding.reward_scale
    # A few chosen rows may hold no rare reward at all, so their noise is at least all rows'.
    variance = max(weights**2 @ excess**2, (weights @ weights) * excess.var(), (1e-6 * unit) ** 2)
    misfit = (weights @ excess - SHARES * (weights @ lead)) ** 2 / variance
    chances = np.exp((misfit.min() - misfit) / 2)
    share = np.average(SHARES, weights=chances)
    return float(share), float(np.average((SHARES - share) ** 2, weights=chances) ** 0.5)
