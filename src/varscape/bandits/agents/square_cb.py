"""SquareCB (Foster and Rakhlin 2020), with ridge regression as its oracle.

p(a) = 1 / (K + γ·√t·(best mean − its mean)), and the best action takes the rest
"""

import numpy as np

from varscape.bandits.contract import ContextualAgent
from varscape.bandits.linear_agents import LinearLearner, Ridge
from varscape.core.arrays import Floats
from varscape.core.jit import jitable
from varscape.core.settings import Positive


class Settings(Ridge):
    gamma_scale: Positive = 10.0


@jitable
def inverse_gaps(means: Floats, variances: Floats, settings: Floats, chances: Floats) -> None:
    best, others = means.argmax(), 0.0
    for a in range(len(means)):
        chances[a] = 1 / (len(means) + settings[0] * (means[best] - means[a]))
        others += chances[a] * (a != best)
    chances[best] = 1 - others


class SquareCB(LinearLearner[Settings]):
    rule = inverse_gaps

    def rule_settings(self, pending: int) -> Floats:
        return np.array([self.settings.gamma_scale * (1 + self.history.count) ** 0.5])


AGENT = ContextualAgent(settings=Settings, create=SquareCB)
