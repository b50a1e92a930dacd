"""VLM-Q: Q-learning that explores by a map of reward noise.

a = argmax Q(s,a) + c₁·√(σ̂²·ln t / n) + c₂·√(ln t / n)

While a state has gated actions, the least visited of them is taken instead. The gate opens at
n ≥ max(2, k·σ̂²) for `noise`, at n ≥ k/σ̂² for `inverse`, and after one try for `none`.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable
from varscape.core.settings import NonNegative, Positive, Probability
from varscape.estimators import cells
from varscape.estimators.variance_map import Window
from varscape.tabular import parts
from varscape.tabular.parts import Problem, Step

NOISE, INVERSE, NONE = range(3)


class VLMQ(NamedTuple):
    q: Floats
    landscape: Records
    history: Floats  # states × actions × window
    # The index is base + width·√(ln t). Only an update changes these two.
    base: Floats
    width: Floats
    scores: Floats
    t: Floats
    alpha: float
    gamma: float
    c1: float
    c2: float
    k: float
    gate: int
    threshold: float
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    alpha: parts.StepSize = 0.1,
    gamma: Probability = 0.99,
    c1: NonNegative = 1.0,
    c2: NonNegative = 0.5,
    k: NonNegative = 50.0,
    gate: Literal["noise", "inverse", "none"] = "noise",
    variance_window: Window = 50,
    variance_stability_threshold: Positive = 0.05,
) -> VLMQ:
    return VLMQ(
        q=problem.table(),
        landscape=problem.records(cells.LANDSCAPE),
        history=np.zeros((problem.n_states, problem.n_actions, variance_window)),
        base=problem.table(parts.forced(0)),
        width=problem.table(),
        scores=np.zeros(problem.n_actions),
        t=np.ones(1),
        alpha=parts.encode_step_size(alpha),
        gamma=gamma,
        c1=c1,
        c2=c2,
        k=k,
        gate={"noise": NOISE, "inverse": INVERSE, "none": NONE}[gate],
        threshold=variance_stability_threshold,
        rng=rng,
    )


@jitable
def act(agent: VLMQ, state: int) -> int:
    root = math.sqrt(math.log(agent.t[0]))
    for a in range(len(agent.scores)):
        agent.scores[a] = agent.base[state, a] + agent.width[state, a] * root
    return parts.argmax(agent.scores, agent.rng)


@jitable
def is_gated(agent: VLMQ, n: float, variance: float) -> bool:
    if agent.gate == NOISE:
        return n < max(2.0, agent.k * variance)
    return agent.gate == INVERSE and n * variance < agent.k


@jitable
def update(agent: VLMQ, step: Step) -> None:
    pair = step.state, step.action
    cell = agent.landscape[pair]
    cells.observe_and_freeze(cell, agent.history[pair], step.reward, agent.threshold)
    n, variance = cell["n"], cells.settled_variance(cell)
    target = parts.greedy_target(agent.q, agent.gamma, step)
    parts.move_towards(agent.q, step, target, parts.step_size(agent.alpha, n))
    agent.base[pair] = parts.forced(n) if is_gated(agent, n, variance) else agent.q[pair]
    agent.width[pair] = (agent.c1 * math.sqrt(variance) + agent.c2) / math.sqrt(n)
    agent.t[0] += 1
