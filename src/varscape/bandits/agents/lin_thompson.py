"""Linear Thompson sampling (Agrawal and Goyal 2013).

a = argmax θ̃_aᵀx,  where θ̃_a ~ N(θ_a, v²·A_a⁻¹)

The chance of each action is worked out by quadrature, and the action is drawn from those.
"""

import math

import numpy as np

from varscape.bandits.contract import ContextualAgent
from varscape.bandits.linear_agents import LinearLearner, Ridge
from varscape.core.arrays import Floats
from varscape.core.jit import jitable
from varscape.core.settings import Positive

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


class Settings(Ridge):
    scale: Positive = 0.5


@jitable
def being_best(means: Floats, variances: Floats, settings: Floats, chances: Floats) -> None:
    for a in range(len(means)):
        chances[a] = 0
        for node in range(len(NODES)):
            draw, chance = (
                means[a] + settings[0] * math.sqrt(variances[a]) * NODES[node],
                WEIGHTS[node],
            )
            for b in range(len(means)):
                if b != a and chance > 1e-9:
                    chance *= (
                        math.erfc((means[b] - draw) / settings[0] / math.sqrt(2 * variances[b])) / 2
                    )
            chances[a] += chance


class LinThompson(LinearLearner[Settings]):
    rule = being_best

    def rule_settings(self, pending: int) -> Floats:
        return np.array([self.settings.scale])


AGENT = ContextualAgent(settings=Settings, create=LinThompson)
