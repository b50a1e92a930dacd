"""How unsure a mean is: Bayesian linear regression of what the members have missed.

Its features are a constant, and the main directions of the inputs and of a network's last hidden
layer. So ignorance is high where an action has met few cases that are like this one.
"""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.deep.networks import Net
from varscape.rewards.members import hidden, within

MOST_ENTRIES = 4_000_000  # actions × features²
FEWEST_HIDDEN, MOST_HIDDEN = 8, 48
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
        _, axes = _main_axes(raw * scales, min(most, int((MOST_ENTRIES / n_actions) ** 0.5)))
        return cls(
            net, raw.mean(axis=0).astype(np.float32), (scales[:, None] * axes).astype(np.float32)
        )

    @classmethod
    def with_inputs(cls, net: Net, states: Floats, sizes: tuple[int, ...], most: int) -> "Features":
        """If there is room, each input is a feature of its own, even a label that has not come
        yet."""
        width = states.shape[1] if sizes else 0
        if len(states) > 1 and width > most - FEWEST_HIDDEN:
            return cls.of(net, states, most, 1)
        width = min(width, most)
        share = 0.5 if net else 1.0
        inputs = (
            np.eye(min(states.shape[1], MOST_INPUTS), width) * (share / max(len(sizes), 1)) ** 0.5
        )
        if not net:
            return cls(net, np.zeros(len(inputs), np.float32), inputs.astype(np.float32))
        centre, axes = _main_axes(
            hidden(net, 0, states).astype(float), min(most - width, MOST_HIDDEN)
        )
        directions = np.zeros((len(inputs) + len(axes), width + axes.shape[1]), np.float32)
        directions[: len(inputs), :width], directions[len(inputs) :, width:] = (
            inputs,
            axes * share**0.5,
        )
        return cls(net, np.append(np.zeros(len(inputs)), centre).astype(np.float32), directions)

    def __call__(self, states: Floats) -> Floats:
        found = np.ones((len(states), self.directions.shape[1] + 1), np.float32)
        found[:, 1:] = (_raw(self.net, states) - self.centre) @ self.directions
        return found


def _main_axes(raw: Floats, count: int) -> tuple[Floats, Floats]:
    """The rows' mean, and the directions in which they vary most, with a total variance of 1."""
    centred = raw - raw.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(raw))
    return raw.mean(axis=0), axes[:, -count:] / (abs(variances[-count:]).sum() + 1e-12) ** 0.5


def _raw(net: Net, states: Floats) -> Floats:
    inputs = within(states[:, :MOST_INPUTS])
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
