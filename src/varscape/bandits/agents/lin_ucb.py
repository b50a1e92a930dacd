"""LinUCB (Li, Chu, Langford and Schapire 2010).

a = argmax θ_aᵀx + α·√(xᵀA_a⁻¹x)
"""

import numpy as np

from varscape.bandits.contract import ContextualAgent
from varscape.bandits.linear_agents import LinearLearner, Ridge
from varscape.core.arrays import Floats
from varscape.core.jit import jitable
from varscape.core.settings import NonNegative


class Settings(Ridge):
    alpha: NonNegative = 1.0


@jitable
def upper_bound(means: Floats, variances: Floats, settings: Floats, chances: Floats) -> None:
    best = -np.inf
    for a in range(len(means)):
        chances[a] = means[a] + settings[0] * np.sqrt(variances[a])
        best = chances[a] if a == 0 else max(best, chances[a])
    for a in range(len(means)):
        chances[a] = chances[a] >= best - 1e-12


class LinUCB(LinearLearner[Settings]):
    rule = upper_bound

    def rule_settings(self, pending: int) -> Floats:
        return np.array([self.settings.alpha])


AGENT = ContextualAgent(settings=Settings, create=LinUCB)
