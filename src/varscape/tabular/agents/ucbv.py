"""UCB-V on Q-learning's values (Audibert, Munos and Szepesvári 2007).

a = argmax Q(s,a) + √(2·V·ln t / n) + 3·b·ln t / n,  where V is the variance of the TD targets
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable
from varscape.core.settings import NonNegative, Probability
from varscape.estimators import cells
from varscape.tabular import parts
from varscape.tabular.parts import Problem, Step


class UCBV(NamedTuple):
    q: Floats
    targets: Records
    # The index is base + width·√(ln t) + slack·ln t. Only an update changes these three.
    base: Floats
    width: Floats
    slack: Floats
    scores: Floats
    t: Floats
    alpha: float
    gamma: float
    b: float
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    alpha: parts.StepSize = 0.1,
    gamma: Probability = 0.99,
    b: NonNegative = 1.0,
) -> UCBV:
    return UCBV(
        q=problem.table(),
        targets=problem.records(cells.MOMENTS),
        base=problem.table(parts.forced(0)),
        width=problem.table(),
        slack=problem.table(),
        scores=np.zeros(problem.n_actions),
        t=np.ones(1),
        alpha=parts.encode_step_size(alpha),
        gamma=gamma,
        b=b,
        rng=rng,
    )


@jitable
def act(agent: UCBV, state: int) -> int:
    log_t = math.log(agent.t[0])
    root = math.sqrt(log_t)
    for a in range(len(agent.scores)):
        bonus = agent.width[state, a] * root + agent.slack[state, a] * log_t
        agent.scores[a] = agent.base[state, a] + bonus
    return parts.argmax(agent.scores, agent.rng)


@jitable
def update(agent: UCBV, step: Step) -> None:
    pair = step.state, step.action
    cell, target = agent.targets[pair], parts.greedy_target(agent.q, agent.gamma, step)
    cells.observe(cell, target)
    parts.move_towards(agent.q, step, target, parts.step_size(agent.alpha, cell["n"]))
    agent.base[pair] = agent.q[pair]
    agent.width[pair] = math.sqrt(2 * cells.live_variance(cell) / cell["n"])
    agent.slack[pair] = 3 * agent.b / cell["n"]
    agent.t[0] += 1
