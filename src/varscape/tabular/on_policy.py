"""What the four SARSA variants share: their state, their settings, and how they act."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import jitable
from varscape.core.settings import Fraction, Probability
from varscape.tabular import parts
from varscape.tabular.parts import Problem, Step

NO_PLAN = -1


class Sarsa(NamedTuple):
    q: Floats  # for the double methods, the mean of their two tables
    tables: Floats  # Q_A and Q_B × states × actions, which only the double methods use
    plan: Ints  # the state in which the next action was drawn, and that action
    alpha: float
    gamma: float
    epsilon: parts.Epsilon
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    alpha: Fraction = 0.1,
    gamma: Probability = 0.9,
    epsilon: parts.EpsilonSetting = 0.1,
) -> Sarsa:
    tables = np.zeros((2, problem.n_states, problem.n_actions))
    plan = np.array([NO_PLAN, 0])
    return Sarsa(problem.table(), tables, plan, alpha, gamma, parts.create_epsilon(epsilon), rng)


@jitable
def act(agent: Sarsa, state: int) -> int:
    if agent.plan[0] == state:
        agent.plan[0] = NO_PLAN
        return int(agent.plan[1])
    return parts.epsilon_greedy(agent.q[state], agent.epsilon, agent.rng)


@jitable
def draw_next_action(agent: Sarsa, step: Step) -> int:
    """a′, drawn before the update. It is the next action taken, unless the episode is over."""
    action = 0
    if not step.terminated:
        action = parts.epsilon_greedy(agent.q[step.next_state], agent.epsilon, agent.rng)
    agent.plan[0] = NO_PLAN if step.terminated or step.truncated else step.next_state
    agent.plan[1] = action
    return action


@jitable
def expectation(agent: Sarsa, values: Floats, state: int) -> float:
    """Σ π(a|s)·values(s, a) under the agent's ε-greedy policy, with ties split evenly."""
    best = parts.highest(agent.q[state])
    total = greedy_total = ties = 0.0
    for a in range(values.shape[1]):
        tied = agent.q[state, a] == best
        total += values[state, a]
        greedy_total += values[state, a] if tied else 0.0
        ties += tied
    epsilon, n_actions = float(agent.epsilon.now[0]), len(values[state])
    return epsilon * total / n_actions + (1 - epsilon) * greedy_total / ties


@jitable
def learn(agent: Sarsa, table: Floats, step: Step, next_value: float) -> None:
    """Q(s,a) += α·[r + γ·next_value − Q(s,a)], where a terminal state has no value."""
    target = step.reward if step.terminated else step.reward + agent.gamma * next_value
    parts.move_towards(table, step, target, agent.alpha)
    parts.decay_after(agent.epsilon, step)


@jitable
def toss_tables(agent: Sarsa) -> tuple[Floats, Floats]:
    """The table to update, by a fair coin, and the other."""
    side = parts.below(2, agent.rng)
    return agent.tables[side], agent.tables[1 - side]


@jitable
def average_tables(agent: Sarsa, step: Step) -> None:
    s, a = step.state, step.action
    agent.q[s, a] = (agent.tables[0, s, a] + agent.tables[1, s, a]) / 2
