"""How unsure a mean is: Bayesian linear regression of what the members have missed.

Its features are a constant, and the main directions of the inputs and of a network's last hidden
layer. So ignorance is high where an action has met few cases that are like this one.
"""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.deep.networks import Net
from varscape.rewards.members import REACH, hidden

MOST_ENTRIES = 4_000_000  # actions × features²
MOST_INPUTS, SAMPLED_ROWS = 256, 4_000


class Features(NamedTuple):
    """Their squares add up to about 2, half of it the constant's."""

    net: Net  # empty if there is none
    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, net: Net, states: Floats, most: int, n_actions: int) -> "Features":
        """`states` are a sample of the rows."""
        raw = _raw(net, states).astype(float)
        blocks = np.split(np.arange(raw.shape[1]), [min(states.shape[1], MOST_INPUTS)])
        sizes = np.concatenate([np.full(len(x), raw[:, x].var(axis=0).sum()) for x in blocks])
        scales = np.where(sizes > 1e-12, 1 / np.sqrt(sizes + 1e-12), 0)
        scaled = (raw - raw.mean(axis=0)) * scales
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(raw))
        count = min(most, int((MOST_ENTRIES / n_actions) ** 0.5), len(variances))
        kept = scales[:, None] * axes[:, -count:] / (variances[-count:].sum() + 1e-12) ** 0.5
        return cls(net, raw.mean(axis=0).astype(np.float32), kept.astype(np.float32))

    def __call__(self, states: Floats) -> Floats:
        found = np.ones((len(states), self.directions.shape[1] + 1), np.float32)
        found[:, 1:] = (_raw(self.net, states) - self.centre) @ self.directions
        return found


def _raw(net: Net, states: Floats) -> Floats:
    inputs = np.minimum(np.maximum(states[:, :MOST_INPUTS], -REACH), REACH)
    return np.concatenate([inputs, hidden(net, 0, states)], axis=1) if net else inputs


def variances(features: Floats, covariances: Floats, actions: Ints) -> Floats:
    """φᵀΣφ, with each row's own action's Σ."""
    if len(actions) == 1:
        return np.asarray(np.vecdot(features @ covariances[actions[0]], features))
    found = np.empty(len(actions), np.float32)
    for action in np.unique(actions):
        own = features[rows := np.flatnonzero(actions == action)]
        found[rows] = np.vecdot(own @ covariances[action], own)
    return found
