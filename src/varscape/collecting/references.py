"""The returns that a normalised score is measured between."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.collecting.controllers import CONTROLLERS
from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.envs.interface import Interface, action_interface
from varscape.envs.rollout import Act, episode_returns
from varscape.envs.solver import solve
from varscape.envs.task import Task
from varscape.runs.streams import Stream, generator

COMPILED_EPISODES, STEPPED_EPISODES = 300, 50  # stepping in Python costs far more
# D4RL's (Fu et al. 2020).
PUBLISHED = {
    "HalfCheetah": (-280.18, 12135.0),
    "Hopper": (-20.27, 3234.3),
    "Walker2d": (1.63, 4592.3),
}


class References(NamedTuple):
    random: float
    expert: float | None

    def score(self, value: float) -> float:
        """100·(R − random)/(expert − random)."""
        assert self.expert is not None
        if self.expert <= self.random:
            random = f"a random policy's ({self.random:g})"
            raise InputError(f"The expert's return ({self.expert:g}) must be above {random}.")
        return 100 * (value - self.random) / (self.expert - self.random)

    def describe(self, value: float) -> str:
        """Where a return lies. Without an expert that beats random, it has no score."""
        if self.expert is None or self.expert <= self.random:
            return f"{value:,.1f}, against a random policy's {self.random:,.1f}"
        ends = f"random ({self.random:,.1f}) and expert ({self.expert:,.1f})"
        return f"{value:,.1f}, which scores {self.score(value):.0f} between {ends}"


def random_actions(rng: Generator, shape: tuple[int, int], choices: int, continuous: bool) -> Array:
    """Uniform, and as networks see them: within ±1, or action numbers."""
    chances = rng.random(shape)
    return 2 * chances - 1 if continuous else chances * choices // 1


def random_policy(interface: Interface, rng: Generator) -> Act:
    def act(observations: Array) -> Array:
        shape = len(observations), interface.action_width
        inner = random_actions(rng, shape, interface.n_actions, interface.continuous)
        return np.asarray(interface.outer_action(inner))

    return act


@cache
def references_of(task: Task, is_stock: bool = True) -> References:
    """The expert is our controller, the optimum, D4RL's, or the environment's stated threshold.

    The last two are fixed numbers, which hold only for an environment that `is_stock`.
    """
    if is_stock and (published := PUBLISHED.get(task.name.partition("-v")[0])):
        return References(*published)
    if task.is_finite:
        mdp = task.mdp()
        uniform = np.full((mdp.n_states, mdp.n_actions), 1 / mdp.n_actions)
        return References(solve(mdp, policy=uniform).start_value, solve(mdp).start_value)
    rng, task = generator(0, Stream.ALONE), task.without_noise()
    episodes = COMPILED_EPISODES if task.control else STEPPED_EPISODES
    random = episode_returns(task, random_policy(action_interface(task), rng), episodes, rng).mean()
    if task.control or (task.name in CONTROLLERS and not is_stock):
        controller = CONTROLLERS[task.name]
        expert = episode_returns(task, lambda x: controller.act(x, False), episodes, rng)
        return References(float(random), float(expert.mean()))
    with task.make() as env:
        threshold = getattr(env.spec, "reward_threshold", None) if is_stock else None
    return References(float(random), threshold)
