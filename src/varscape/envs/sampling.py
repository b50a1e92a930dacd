"""Drawing from a finite environment, in compiled loops and in Python alike."""

import math

import numpy as np

from varscape.core.jit import jitable
from varscape.envs.mdp import BERNOULLI, GAUSSIAN, Dynamics

# The mean and standard deviation of exp(N(0, 1)).
LOGNORMAL_MEAN = math.exp(0.5)
LOGNORMAL_STD = math.sqrt((math.e - 1) * math.e)


@jitable
def draw_start(dynamics: Dynamics, rng: np.random.Generator) -> int:
    low, high = 0, len(dynamics.start_states) - 1
    if high:
        chance = rng.random()
        while low < high:
            middle = (low + high) // 2
            if dynamics.start_cumulative[middle] <= chance:
                low = middle + 1
            else:
                high = middle
    return int(dynamics.start_states[low])


@jitable
def draw_outcome(dynamics: Dynamics, pair: int, rng: np.random.Generator) -> np.void:
    row, last = dynamics.first[pair], dynamics.first[pair + 1] - 1
    if row < last:
        chance = rng.random()
        for candidate in range(row, last):  # counts instead of searching: no branch to mispredict
            row += dynamics.outcomes[candidate]["cumulative"] <= chance
    outcome: np.void = dynamics.outcomes[row]
    return outcome


@jitable
def draw_reward(outcome: np.void, rng: np.random.Generator) -> float:
    mean, std = float(outcome["reward_mean"]), float(outcome["reward_std"])
    if std == 0:
        return mean
    if outcome["noise"] == BERNOULLI:
        return 1.0 if rng.random() < mean else 0.0
    noise = rng.standard_normal()
    if outcome["noise"] != GAUSSIAN:
        noise = (math.exp(noise) - LOGNORMAL_MEAN) / LOGNORMAL_STD
    return mean + std * noise
