import numpy as np

import varscape
from varscape.core.settings import resolve
from varscape.envs.task import Task
from varscape.runs.budget import Budget, Member
from varscape.study.families import family_of


def train(agent, env, total, seed=0, unit="episodes", env_settings=None, **settings):
    """One run, as a study would do it."""
    family = family_of(agent)
    task = Task.named(env, env_settings or {}).for_seed(seed)
    resolved = resolve(
        family.declared_settings(agent), family.task_defaults(agent, task) | settings, agent
    )
    return family.train(agent, [Member(resolved, seed)], task, Budget(unit, total))[0]


def assert_near_reference(values, mean, error):
    """Within four standard errors of the difference from an independent implementation."""
    own_error = np.std(values, ddof=1) / np.sqrt(len(values))
    assert abs(np.mean(values) - mean) < 4 * np.hypot(error, own_error)


def random_mdp(seed, horizon=20):
    """A small dense environment with every kind of noise, and some terminal outcomes."""
    rng = np.random.default_rng(seed)
    states, actions, branches = rng.integers(1, 6), rng.integers(1, 4), rng.integers(1, 4)
    shape = (states, actions, branches)
    outcomes = varscape.Outcome(
        np.arange(states)[:, None, None],
        np.arange(actions)[:, None],
        rng.integers(states, size=shape),
        rng.dirichlet(np.ones(branches), (states, actions)),
        rng.uniform(0, 1, shape),
        rng.uniform(0, 2, shape),
        rng.random(shape) < 0.2,
        rng.integers(2, size=shape),
    )
    return varscape.FiniteMDP(states, actions, [outcomes], rng.dirichlet(np.ones(states)), horizon)


def small_study(**changes):
    return {
        "environment": {"name": "NoisyGridworld", "grid_size": 4},
        "agents": {"q_learning": {}, "vlm_q": {}},
        "experiment": {"n_episodes": 30, "n_seeds": 3},
    } | changes


def numbers(result):
    return result.runs.drop(columns="seconds")
