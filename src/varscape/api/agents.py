"""Environments, agents and exact solutions for your own code."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, SupportsFloat, cast

from numpy.typing import ArrayLike

from varscape.api.bandits import is_bandit, joined
from varscape.core import weights
from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin
from varscape.envs import solver
from varscape.envs.finite_env import as_mdp, horizon_of
from varscape.envs.mdp import FiniteMDP
from varscape.envs.spaces import Env
from varscape.envs.task import Task
from varscape.runs import registry
from varscape.tabular import targets
from varscape.tabular.stepping import TabularAgent

if TYPE_CHECKING:
    from varscape.deep.agent import NeuralAgent


class Agent(Protocol):
    """What a `TabularAgent` and a `NeuralAgent` share. Each has more, such as `beliefs`."""

    def act(self, observation: object = ..., greedy: bool = False) -> Any:
        """The action to try, or with `greedy` the one that looks best."""

    def update(
        self,
        observation: object,
        action: object,
        reward: SupportsFloat,
        next_observation: object,
        terminated: bool,
        truncated: bool = False,
    ) -> None: ...

    def save(self, path: str | Path) -> Path: ...

    def __getattr__(self, name: str) -> Any: ...


def make_env(name: str, **settings: object) -> Env:
    """Makes a Gymnasium environment.

    Args:
        name: A built-in environment's name, your own file, or any Gymnasium id.
        **settings: The environment's settings.
    """
    return Task.named(name, settings).make()


def make_agent(name: str, env: Env, *, seed: int = 0, **settings: Any) -> Agent:
    """Makes an agent for your own loop, with `act(observation)` and `update(...)`.

    Args:
        name: A tabular or online neural agent's name, or your own file.
        env: A Gymnasium environment, whose spaces the agent takes.
        seed: The random seed.
        **settings: The agent's settings, and its budget as `n_steps` or `n_episodes` if known.
    """
    if registry.entry(name).family == "offline":
        raise InputError(f"{name} learns from a log. Use varscape.fit, whose policy has act().")
    if registry.entry(name).family == "bandits":
        raise InputError(f"{name} chooses by context. Use varscape.make_bandit.")
    if registry.entry(name).family == "tabular":
        settings.setdefault("horizon", horizon_of(env))
        spaces = env.observation_space, env.action_space
        return cast(Agent, TabularAgent(name, *spaces, seed=seed, **settings))
    from varscape.deep.agent import NeuralAgent
    from varscape.envs.interface import Interface

    interface = Interface.of(env.observation_space, env.action_space)
    return cast(Agent, NeuralAgent(name, interface, seed=seed, **settings))


def train(
    name: str,
    env: str,
    n_steps: int,
    *,
    seed: int = 0,
    env_settings: Mapping[str, object] | None = None,
    quiet: bool = False,
    **settings: object,
) -> "NeuralAgent":
    """Trains a neural agent and returns it. The loop is compiled if the environment allows.

    Args:
        name: An online neural agent's name, or your own file.
        env: The environment's name.
        n_steps: The number of steps to train for.
        seed: The random seed.
        env_settings: The environment's settings.
        quiet: Whether to hide the progress.
        **settings: The agent's settings.
    """
    from varscape.deep.training import trained

    task = Task.named(env, env_settings or {}).for_seed(seed)
    return trained(name, settings, task, n_steps, seed, quiet)


def load_agent(path: str | Path, code: str | Path | None = None) -> Agent:
    """Loads a saved agent or a live bandit, ready to act and to go on learning.

    Args:
        path: The agent's file, or the bandit's folder.
        code: The file of an agent of your own, because a saved file never chooses what runs.
    """
    if is_bandit(path):
        return cast(Agent, joined(path))
    kind, about, arrays = weights.unpack(path, "tabular agent", "neural agent", "bandit")
    if kind == "bandit":
        from varscape.bandits.live import Bandit
        from varscape.bandits.store import Store

        return cast(Agent, Bandit(Store(None, arrays["store"].tobytes())))
    name = about["name"]
    if is_plugin(name) and code is None:
        raise InputError(f"{path} needs its agent's file: load_agent(path, code={name!r}).")
    about["name"] = str(code or name)
    if kind == "tabular agent":
        return cast(Agent, TabularAgent.restored(about, arrays))
    from varscape.deep.agent import NeuralAgent

    return cast(Agent, NeuralAgent.restored(about, arrays))


def solve(
    environment: Env | FiniteMDP, gamma: float | None = None, policy: ArrayLike | None = None
) -> solver.Solution:
    """Computes the exact values of a finite environment.

    Args:
        environment: A finite environment: its name, its `FiniteMDP`, or what `make_env` made of it.
        gamma: The discount. Without it, values are undiscounted over the environment's horizon.
        policy: Each action's chance in each state. Without it, the values are the optimal ones.
    """
    return solver.solve(as_mdp(environment), gamma, policy)


def bias_variance(
    environment: Env | FiniteMDP,
    q: ArrayLike,
    policy: ArrayLike | None = None,
    *,
    gamma: float = 0.9,
    epsilon: float = 0.1,
    q_b: ArrayLike | None = None,
) -> dict[str, targets.TargetMoments]:
    """Computes the exact bias and variance of each SARSA variant's target, by the agent's name.

    Args:
        environment: A finite environment: its name, its `FiniteMDP`, or what `make_env` made of it.
        q: A table of values, as states × actions.
        policy: Each action's chance in each state. By default it is ε-greedy on the tables' mean.
        gamma: The discount.
        epsilon: The ε of the default policy.
        q_b: The double methods' second table. The single methods use the mean of the two.
    """
    mdp = as_mdp(environment)
    first = solver.checked_table(q, mdp, "q")
    tables = [first, first if q_b is None else solver.checked_table(q_b, mdp, "q_b")]
    if policy is None:
        policy = solver.greedy_policy(tables[0] + tables[1], epsilon)
    return targets.exact_moments(mdp, tables, solver.checked_policy(policy, mdp), gamma)
