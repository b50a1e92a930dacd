"""Environments, agents and exact solutions for your own code."""

from typing import Any

import gymnasium
from numpy.typing import ArrayLike

from varscape.envs.finite_env import as_mdp
from varscape.envs.task import Task
from varscape.tabular import solver
from varscape.tabular.stepping import TabularAgent


def make_env(name: str, **settings: Any) -> gymnasium.Env[Any, Any]:
    """One of our environments, or any Gymnasium id."""
    return Task.named(name, settings).make()


def make_agent(name: str, env: gymnasium.Env[Any, Any], *, seed: int = 0, **settings: Any) -> Any:
    """An agent for `env`'s spaces, with `act(observation)` and `update(...)`."""
    return TabularAgent(name, env.observation_space, env.action_space, seed=seed, **settings)


def solve(
    environment: Any, gamma: float | None = None, policy: ArrayLike | None = None
) -> solver.Solution:
    """The exact optimal values of a finite environment, or the values of `policy`.

    Without `gamma` they are undiscounted, over the environment's horizon.
    """
    return solver.solve(as_mdp(environment), gamma, policy)
