"""An agent of your own: Q-learning that samples its actions from a softmax."""

import math
from typing import NamedTuple

import numpy as np

from varscape import jitable


class SoftmaxQ(NamedTuple):
    q: np.ndarray
    alpha: float
    temperature: float
    rng: np.random.Generator


def create(problem, rng, *, alpha: float = 0.1, temperature: float = 0.5):
    return SoftmaxQ(problem.table(), alpha, temperature, rng)


@jitable
def act(agent, state):
    best, choice = -math.inf, 0
    for action, value in enumerate(agent.q[state]):
        # The largest value plus Gumbel noise is a draw from the softmax.
        score = value - agent.temperature * math.log(agent.rng.standard_exponential())
        if score > best:
            best, choice = score, action
    return choice


@jitable
def update(agent, step):
    ahead = 0.0 if step.terminated else 0.99 * agent.q[step.next_state].max()
    error = step.reward + ahead - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += agent.alpha * error
