"""Generated contextual bandits. Each draws a problem, and then cases with their true means."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from varscape.core.arrays import Floats

SEGMENTS = 4  # the last column is a label with so many values
TRAITS = 4  # of each action, where actions have features


class Cases(NamedTuple):
    """Rows of contexts; and for each row and action, the mean reward and one draw of it."""

    contexts: Floats
    means: Floats
    rewards: Floats
    action_features: Floats | None = None


class Draw(NamedTuple):
    """`problem` draws what all cases share, and `rng` the cases."""

    problem: Generator
    rng: Generator
    contexts: Floats
    n_actions: int

    def linear(self, outputs: int = 0) -> Floats:
        """Random linear functions of the context, each with a variance near 1."""
        numbers, segment = self.contexts[:, :-1], self.contexts[:, -1].astype(int)
        shape = numbers.shape[1], outputs or self.n_actions
        slopes = self.problem.normal(size=shape) * self.problem.exponential(size=(shape[0], 1))
        slopes /= np.linalg.norm(slopes, axis=0)
        return np.asarray(
            numbers @ slopes + self.problem.normal(0, 0.5, (SEGMENTS, shape[1]))[segment]
        )

    def smooth(self) -> Floats:
        waves = np.sin(1.2 * self.linear(6) + self.problem.uniform(0, 2 * np.pi, 6))
        return np.asarray(waves @ self.problem.normal(0, 0.6, (6, self.n_actions)))

    def steps(self) -> Floats:
        """Sums of rules, each on two columns."""
        columns = self.problem.integers(self.contexts.shape[1], size=(2, 6))
        above = self.contexts[:, columns] > self.problem.normal(0, 0.6, (2, 6))
        rules = above.all(axis=1) - 0.25
        return np.asarray(rules @ self.problem.normal(size=(6, self.n_actions)))

    def offsets(self, spread: float) -> Floats:
        return self.problem.normal(0, spread, self.n_actions)

    def click_rates(self) -> Floats:
        """Near 7%. The case matters more than the action, as in real logs."""
        suits = 0.3 * self.linear() + 0.2 * self.smooth() + 0.2 * self.steps()
        return np.asarray(expit(-3 + 0.7 * self.linear(1) + self.offsets(0.2) + suits))

    def with_noise(self, means: Floats) -> Cases:
        std = np.exp(self.problem.uniform(np.log(0.3), np.log(3), self.n_actions))
        return Cases(self.contexts, means, self.rng.normal(means, std))

    def with_clicks(self, rates: Floats) -> Cases:
        return Cases(self.contexts, rates, (self.rng.random(rates.shape) < rates).astype(float))


def _revenue(draw: Draw) -> Cases:
    clicks = draw.with_clicks(draw.click_rates())
    basket = np.exp(3 + 0.3 * draw.linear(1) + draw.offsets(0.15))
    amounts = basket * draw.rng.lognormal(-0.5, 1, basket.shape)
    return Cases(draw.contexts, clicks.means * basket, clicks.rewards * amounts)


def _drift(draw: Draw) -> Cases:
    """Halfway through, the actions change places."""
    means, half = 0.5 * draw.linear() + draw.offsets(0.5), len(draw.contexts) // 2
    means[half:] = np.roll(means[half:], 1, axis=1)
    return draw.with_noise(means)


def _many_actions(draw: Draw) -> Cases:
    traits = draw.problem.normal(size=(draw.n_actions, TRAITS))
    tastes = 0.4 * draw.linear(TRAITS) + draw.problem.normal(0, 0.2, TRAITS)
    rates = expit(-2.5 + tastes @ traits.T + draw.offsets(0.1))
    return draw.with_clicks(rates)._replace(action_features=traits)


FAMILIES: dict[str, Callable[[Draw], Cases]] = {
    "linear": lambda draw: draw.with_noise(
        0.5 * draw.linear() + draw.linear(1) + draw.offsets(0.3)
    ),
    "smooth": lambda draw: draw.with_noise(draw.smooth()),
    "rules": lambda draw: draw.with_noise(draw.steps()),
    "clicks": lambda draw: draw.with_clicks(draw.click_rates()),
    "revenue": _revenue,
    "irrelevant": lambda draw: draw.with_noise(0 * draw.linear() + draw.offsets(0.3)),
    "drift": _drift,
    "many_actions": _many_actions,
}


def draw_cases(
    family: str, problem: Generator, rng: Generator, rows: int, n_actions: int, n_features: int
) -> Cases:
    numbers = rng.normal(size=(rows, n_features - 1))
    contexts = np.column_stack([numbers, rng.integers(SEGMENTS, size=rows)])
    return FAMILIES[family](Draw(problem, rng, contexts, n_actions))
