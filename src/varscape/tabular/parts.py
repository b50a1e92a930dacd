"""What tabular agents are made from."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable
from varscape.core.settings import Fraction, Model, Probability

StepSize = Fraction | Literal["mean"]  # "mean" is 1/n, which averages all targets so far
UNKNOWN_HORIZON = 100  # the steps that a planner assumes of an episode with no stated limit
LEAST_EPSILON = 1e-300  # left to shrink for ever, ε would become a denormal number, which is slow
FORCED_SCORE = 1e200  # far above any value, since rewards lie within ±1e100


class Problem(NamedTuple):
    """All that an agent is told. A budget that is not known is 0."""

    n_states: int
    n_actions: int
    horizon: int = 0
    n_episodes: int = 0
    n_steps: int = 0

    def table(self, fill: float = 0.0) -> Floats:
        """States × actions."""
        return np.full((self.n_states, self.n_actions), fill)

    def records(self, dtype: np.dtype[np.void]) -> Records:
        """States × actions."""
        return np.zeros((self.n_states, self.n_actions), dtype)


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class EpsilonSchedule(Model):
    """ε = max(end, start · decay^episode)."""

    start: Probability = 1.0
    end: Probability = 0.01
    decay: Fraction = 0.995


EpsilonSetting = Probability | EpsilonSchedule


class Epsilon(NamedTuple):
    now: Floats  # one value
    end: float
    decay: float


def create_epsilon(setting: EpsilonSetting) -> Epsilon:
    if isinstance(setting, EpsilonSchedule):
        return Epsilon(np.array([max(setting.start, setting.end)]), setting.end, setting.decay)
    return Epsilon(np.array([setting]), setting, 1.0)


@jitable
def decay_after(epsilon: Epsilon, step: Step) -> None:
    if step.terminated or step.truncated:
        decayed = epsilon.now[0] * epsilon.decay
        epsilon.now[0] = max(epsilon.end, decayed if decayed > LEAST_EPSILON else 0.0)


def encode_step_size(alpha: StepSize) -> float:
    return 0.0 if alpha == "mean" else alpha


@jitable
def step_size(alpha: float, n: float) -> float:
    return alpha if alpha > 0 else 1 / n


@jitable
def below(count: int, rng: Generator) -> int:
    """A uniform draw from 0..count−1."""
    return int(rng.random() * count)


@jitable
def highest(values: Floats) -> float:
    best: float = values[0]
    for i in range(1, len(values)):
        best = values[i] if values[i] > best else best
    return best


@jitable
def argmax(values: Floats, rng: Generator) -> int:
    """The position of the highest value. Ties break at random."""
    best, choice, ties = highest(values), 0, 0
    for i in range(len(values)):
        tied = values[i] == best
        choice, ties = (i if tied else choice), ties + tied
    if ties > 1:
        skip = below(ties, rng)
        for i in range(len(values)):
            if values[i] == best:
                choice, skip = (i if skip == 0 else choice), skip - 1
    return choice


@jitable
def epsilon_greedy(values: Floats, epsilon: Epsilon, rng: Generator) -> int:
    if rng.random() < epsilon.now[0]:
        return below(len(values), rng)
    return argmax(values, rng)


@jitable
def greedy_target(q: Floats, gamma: float, step: Step) -> float:
    """r + γ·max Q(s′, ·). A time limit is no terminal state, so it still bootstraps."""
    return step.reward if step.terminated else step.reward + gamma * highest(q[step.next_state])


@jitable
def move_towards(q: Floats, step: Step, target: float, alpha: float) -> None:
    q[step.state, step.action] += alpha * (target - q[step.state, step.action])


@jitable
def forced(visits: float) -> float:
    """A score above any value, and the higher the fewer the visits."""
    return FORCED_SCORE / (1 + visits)
