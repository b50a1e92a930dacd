"""Thompson sampling (Thompson 1933): act on one draw from each action's posterior.

While all rewards are 0 or 1 the posterior is Beta. Otherwise it is Student's t, for Gaussian
rewards of unknown variance. With several states, the samples are TD targets.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from varscape.core.arrays import Bools, Floats, Records
from varscape.core.jit import jitable
from varscape.core.settings import Count, Positive, Probability
from varscape.estimators import cells
from varscape.tabular import parts
from varscape.tabular.parts import Problem, Step


class Thompson(NamedTuple):
    q: Floats
    targets: Records
    is_binary: Bools  # one value
    scores: Floats
    alpha: float
    gamma: float
    scale: float
    min_pulls: int
    prior_failures: float
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    alpha: parts.StepSize = "mean",
    gamma: Probability = 0.99,
    scale: Positive = 1.0,
    min_pulls: Annotated[Count, Field(ge=2)] = 3,
    prior_failures: Positive = 1.0,
) -> Thompson:
    return Thompson(
        problem.table(),
        problem.records(cells.MOMENTS),
        np.array([problem.n_states == 1]),
        np.zeros(problem.n_actions),
        parts.encode_step_size(alpha),
        gamma,
        scale,
        min_pulls,
        prior_failures,
        rng,
    )


@jitable
def act(agent: Thompson, state: int) -> int:
    for a in range(len(agent.scores)):
        cell = agent.targets[state, a]
        n, hits = cell["n"], cell["n"] * cell["mean"]
        if agent.is_binary[0]:
            good, bad = 1 + hits, agent.prior_failures + max(n - hits, 0.0)
            agent.scores[a] = agent.rng.beta(good / agent.scale**2, bad / agent.scale**2)
        elif n < agent.min_pulls:
            agent.scores[a] = parts.forced(n)
        else:
            error = math.sqrt(cells.live_variance(cell) / n) * agent.rng.standard_t(n - 1)
            agent.scores[a] = agent.q[state, a] + agent.scale * error
    return parts.argmax(agent.scores, agent.rng)


@jitable
def update(agent: Thompson, step: Step) -> None:
    cell = agent.targets[step.state, step.action]
    target = parts.greedy_target(agent.q, agent.gamma, step)
    cells.observe(cell, target)
    parts.move_towards(agent.q, step, target, parts.step_size(agent.alpha, cell["n"]))
    agent.is_binary[0] &= target == 0 or target == 1
