"""Whether a log has tried an action in such a state, by a network that learned how it acted."""

import numpy as np

from varscape.core.arrays import Bools, Floats
from varscape.deep.actors import gaussian
from varscape.deep.networks import Net, forward

RAREST_CHANCE = 0.02  # of what uniform choice would give; an action with less counts as untried
FARTHEST_DEVIATIONS = 3.0
LEAST_DEVIATION = 0.02  # else beside a log with no noise, every action would be untried


def is_tried(actor: Net, states: Floats, actions: Floats, continuous: bool) -> Bools:
    if continuous:
        mean, log_std = gaussian(actor, states)
        deviations = (actions - mean) / np.hypot(np.exp(log_std), LEAST_DEVIATION)
        return np.asarray((deviations**2).mean(-1) <= FARTHEST_DEVIATIONS**2)
    scores = np.asarray(forward(actor, states))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    own = odds[np.arange(len(odds)), actions[:, 0].astype(int)]
    return np.asarray(own > RAREST_CHANCE * odds.mean(axis=1))
