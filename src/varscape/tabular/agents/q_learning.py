"""ε-greedy Q-learning (Watkins 1989).

Q(s,a) += α·[r + γ·max Q(s′,·) − Q(s,a)]
"""

from typing import NamedTuple

from numpy.random import Generator

from varscape.core.arrays import Floats
from varscape.core.jit import jitable
from varscape.core.settings import Probability
from varscape.tabular import parts
from varscape.tabular.parts import Problem, Step

DEFAULT_SCHEDULE = parts.EpsilonSchedule()


class QLearning(NamedTuple):
    q: Floats
    visits: Floats
    alpha: float
    gamma: float
    epsilon: parts.Epsilon
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    alpha: parts.StepSize = 0.1,
    gamma: Probability = 0.99,
    epsilon: parts.EpsilonSetting = DEFAULT_SCHEDULE,
) -> QLearning:
    step_size, schedule = parts.encode_step_size(alpha), parts.create_epsilon(epsilon)
    return QLearning(problem.table(), problem.table(), step_size, gamma, schedule, rng)


@jitable
def act(agent: QLearning, state: int) -> int:
    return parts.epsilon_greedy(agent.q[state], agent.epsilon, agent.rng)


@jitable
def update(agent: QLearning, step: Step) -> None:
    agent.visits[step.state, step.action] += 1
    alpha = parts.step_size(agent.alpha, agent.visits[step.state, step.action])
    parts.move_towards(agent.q, step, parts.greedy_target(agent.q, agent.gamma, step), alpha)
    parts.decay_after(agent.epsilon, step)
