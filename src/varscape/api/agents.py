"""Environments, agents and exact solutions for your own code."""

from typing import Any

import gymnasium
from numpy.typing import ArrayLike

from varscape.envs.finite_env import as_mdp
from varscape.envs.task import Task
from varscape.tabular import solver, targets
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


def bias_variance(
    environment: Any,
    q: ArrayLike,
    policy: ArrayLike | None = None,
    *,
    gamma: float = 0.9,
    epsilon: float = 0.1,
    q_b: ArrayLike | None = None,
) -> dict[str, targets.TargetMoments]:
    """The exact bias and variance of each SARSA variant's update target, by the agent's name.

    The double methods' tables are `q` and `q_b`; the single ones use the mean of the two. Without
    `policy`, it is ε-greedy on that mean.
    """
    mdp = as_mdp(environment)
    first = solver.checked_table(q, mdp, "q")
    tables = [first, first if q_b is None else solver.checked_table(q_b, mdp, "q_b")]
    if policy is None:
        policy = solver.greedy_policy(tables[0] + tables[1], epsilon)
    return targets.exact_moments(mdp, tables, solver.checked_policy(policy, mdp), gamma)
