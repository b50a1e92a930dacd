"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013).

Each episode follows the optimal finite-horizon policy of one model drawn from the posterior:
normal-gamma for rewards, and Dirichlet for transitions. The Dirichlet's prior mass falls on one
random outcome for each draw, which is what a sparse prior does, and keeps a draw cheap.
With `patience`, it draws again after that many steps, rather than follow a wrong model to the end.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints, Records
from varscape.core.jit import jitable
from varscape.core.settings import Count, Number, Positive
from varscape.estimators import cells
from varscape.tabular import parts, successors
from varscape.tabular.parts import Problem, Step

LONGEST_PLAN = 500  # steps, which bounds the time of a draw
PLAN_ENTRIES = 20_000_000  # steps × states, which is 80 MB
LEAST_MASS = 1e-300  # a gamma draw of small shape can be 0, and may be all that a pair has
PRIOR_SAMPLES = 2  # what the prior on the noise counts for
MODEL = np.dtype([("reward", "f8"), ("prior_chance", "f8"), ("prior_state", "i8")])


class PSRL(NamedTuple):
    q: Floats
    rewards: Records  # of each pair
    endings: Floats
    successors: successors.Successors
    model: Records  # as drawn, for each pair
    chances: Floats  # of each link
    values: Floats  # of two steps in turn, with a last state that stands for the end
    plan: Ints  # steps left × states
    clock: Ints  # the steps left in the episode, and those since the last draw
    horizon: int
    prior: tuple[float, float, float]  # of rewards: its mean, std and strength
    concentration: float
    scale: float
    patience: int
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    prior_mean: Number = 0.0,
    prior_std: Positive = 1.0,
    prior_strength: Positive = 1.0,
    concentration: Positive = 0.3,
    scale: Positive = 1.0,
    patience: Count | None = None,
) -> PSRL:
    pairs, links = problem.n_states * problem.n_actions, successors.create_successors(problem)
    horizon = problem.horizon or parts.UNKNOWN_HORIZON
    depth = max(1, min(horizon, LONGEST_PLAN, PLAN_ENTRIES // problem.n_states))
    return PSRL(
        q=problem.table(),
        rewards=np.zeros(pairs, cells.MOMENTS),
        endings=np.zeros(pairs),
        successors=links,
        model=np.zeros(pairs, MODEL),
        chances=np.zeros(len(links.links)),
        values=np.zeros((2, problem.n_states + 1)),
        plan=np.zeros((depth, problem.n_states), np.int32),
        clock=np.array([horizon, horizon]),
        horizon=horizon,
        prior=(prior_mean, prior_std, prior_strength),
        concentration=concentration,
        scale=scale,
        patience=min(patience or horizon, horizon),
        rng=rng,
    )


@jitable
def act(agent: PSRL, state: int) -> int:
    if agent.clock[1] >= agent.patience:
        for pair in range(len(agent.model)):
            draw_reward(agent, pair)
            draw_transitions(agent, pair)
        plan(agent)
        agent.clock[1] = 0
    return int(agent.plan[min(agent.clock[0], len(agent.plan)) - 1, state])


@jitable
def update(agent: PSRL, step: Step) -> None:
    pair = step.state * agent.q.shape[1] + step.action
    cells.observe(agent.rewards[pair], step.reward)
    if step.terminated:
        agent.endings[pair] += 1
    else:
        successors.count(agent.successors, pair, step.next_state)
    agent.clock[0], agent.clock[1] = agent.clock[0] - 1, agent.clock[1] + 1
    if step.terminated or step.truncated or not agent.clock[0]:
        agent.clock[:] = agent.horizon


@jitable
def draw_reward(agent: PSRL, pair: int) -> None:
    cell, (prior_mean, prior_std, prior_strength) = agent.rewards[pair], agent.prior
    n, offset = cell["n"], cell["mean"] - prior_mean
    weight, df = n + prior_strength, n + PRIOR_SAMPLES
    squares = PRIOR_SAMPLES * prior_std**2 + cell["m2"] + offset**2 * n * (1 - n / weight)
    error = math.sqrt(squares / df / weight) * agent.rng.standard_t(df)
    agent.model[pair]["reward"] = prior_mean + offset * n / weight + agent.scale * error


@jitable
def draw_transitions(agent: PSRL, pair: int) -> None:
    links, model, rng = agent.successors.links, agent.model[pair], agent.rng
    model["prior_chance"] = rng.standard_gamma(agent.concentration) + LEAST_MASS
    model["prior_state"] = parts.below(agent.values.shape[1], rng)
    ending = rng.standard_gamma(agent.endings[pair]) if agent.endings[pair] else 0.0
    total, at = model["prior_chance"] + ending, agent.successors.first[pair]
    while at:
        agent.chances[at] = rng.standard_gamma(links[at]["count"])
        total, at = total + agent.chances[at], links[at]["next"]
    model["prior_chance"], at = model["prior_chance"] / total, agent.successors.first[pair]
    while at:
        agent.chances[at], at = agent.chances[at] / total, links[at]["next"]


@jitable
def plan(agent: PSRL) -> None:
    n_states, n_actions = agent.q.shape
    links = agent.successors.links
    agent.values[0, :] = 0.0
    for depth in range(len(agent.plan)):
        later, now = agent.values[depth % 2], agent.values[1 - depth % 2]
        for state in range(n_states):
            best, choice = -np.inf, 0
            for action in range(n_actions):
                model = agent.model[state * n_actions + action]
                q = model["reward"] + model["prior_chance"] * later[model["prior_state"]]
                at = agent.successors.first[state * n_actions + action]
                while at:
                    q, at = q + agent.chances[at] * later[links[at]["state"]], links[at]["next"]
                agent.q[state, action] = q
                best, choice = (q, action) if q > best else (best, choice)
            now[state], agent.plan[depth, state] = best, choice
