from unittest.mock import patch

import numpy as np
import pytest
from helpers import assert_near_reference, random_mdp, train
from hypothesis import given
from hypothesis import strategies as st

import varscape
from varscape.envs.task import Task
from varscape.runs.budget import Budget, Member
from varscape.tabular import family
from varscape.tabular.target_probe import sampled_moments
from varscape.tabular.targets import METHODS

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(
    ("env", "slip", "episodes", "settings", "means", "error"),
    [
        ("Gridworld", 1, 10_000, {"alpha": 0.1}, (-0.386, -0.377, -0.448, -0.440), 0.01),
        ("Gridworld", 1, 10_000, {"alpha": 0.95}, (-0.745, -0.299, -0.485, -0.320), 0.01),
        ("Gridworld", 0.7, 10_000, {"alpha": 0.95}, (-8.21, -5.91, -5.69, -4.60), 0.06),
        ("CliffWalking", 1, 100, {"alpha": 0.5, "gamma": 1}, (-72.0, -57.6, -94.6, -83.1), 0.4),
        ("CliffWalking", 1, 100, {"alpha": 1.0, "gamma": 1}, (-72.4, -45.8, -83.5, -61.2), 0.4),
    ],
)
def test_figures_of_an_independent_prototype(env, slip, episodes, settings, means, error):
    world = {"success_probability": slip}
    for method, mean in zip(METHODS, means, strict=True):
        runs = [train(method, env, episodes, s, env_settings=world, **settings) for s in range(60)]
        assert_near_reference([run.metrics["mean_return"] for run in runs], mean, error)


def frozen(seed):
    mdp, rng = random_mdp(seed), np.random.default_rng(seed)
    q, q_b = rng.normal(0, 3, (2, mdp.n_states, mdp.n_actions))
    policy = rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    return mdp, q, q_b, policy, varscape.bias_variance(mdp, q, policy, q_b=q_b)


@given(seeds)
def test_targets_have_equal_means_and_expectation_never_adds_variance(seed):
    *_, moments = frozen(seed)
    for drawn, expected in (METHODS[:2], METHODS[2:]):
        assert moments[drawn].mean == pytest.approx(moments["expected_sarsa"].mean)
        assert moments[drawn].bias == pytest.approx(moments[expected].bias)
        assert (moments[expected].variance <= moments[drawn].variance).all()


@given(seeds)
def test_the_three_parts_add_up_to_the_variance_by_enumeration(seed):
    mdp, q, q_b, policy, moments = frozen(seed)
    first, second = np.zeros((2, q.size))
    for pair, chance, outcome in zip(mdp.pair, mdp.probability, mdp.outcomes, strict=True):
        state = outcome["next_state"]
        for action, taken in enumerate(policy[state]):
            ahead = 0 if outcome["terminal"] else (q + q_b)[state, action] / 2
            target = outcome["reward_mean"] + 0.9 * ahead
            first[pair] += chance * taken * target
            second[pair] += chance * taken * (target**2 + outcome["reward_std"] ** 2)
    assert moments["sarsa"].mean.ravel() == pytest.approx(first)
    assert moments["sarsa"].variance.ravel() == pytest.approx(second - first**2)


@given(seeds)
def test_sampled_moments_agree_with_exact_ones(seed):
    mdp, q, q_b, policy, moments = frozen(seed)
    for tables, methods in ([(q + q_b) / 2], METHODS[:2]), ([q, q_b], METHODS[2:]):
        with patch("varscape.tabular.target_probe.SAMPLES_PER_PAIR", 40_000):
            sampled = sampled_moments(mdp, tables, policy, 0.9, np.random.default_rng(seed))
        for method, mean, variance in zip(methods, *sampled, strict=True):
            exact = moments[method]
            assert (abs(mean - exact.mean) <= 5 * np.sqrt(exact.variance / 40_000) + 1e-9).all()
            assert variance == pytest.approx(exact.variance, rel=0.15, abs=0.02)


@given(seeds)
def test_the_true_values_have_no_bias(seed):
    mdp, _, _, policy, _ = frozen(seed)
    moments = varscape.bias_variance(mdp, varscape.solve(mdp, 0.9, policy).q, policy)
    assert all(abs(found.bias).max() < 1e-9 for found in moments.values())


def test_the_worked_variance_gap():
    outcomes = [
        varscape.Outcome(0, np.arange(4), 1),
        varscape.Outcome(1, np.arange(4), 1, terminal=True),
    ]
    mdp = varscape.FiniteMDP(2, 4, outcomes, 0, 2)
    moments = varscape.bias_variance(mdp, [[0] * 4, [1, 2, 3, 4]], np.full((2, 4), 0.25), gamma=1)
    assert moments["sarsa"].variance[0, 0] - moments["expected_sarsa"].variance[0, 0] == 1.25


def test_the_weighted_estimator_is_numpys():
    values, weights = [1, 2, 4, 9], [0.1, 0.2, 0.3, 0.4]
    assert varscape.weighted_variance(values, weights) == pytest.approx(
        np.cov(values, aweights=weights)
    )
    assert np.isnan(varscape.weighted_variance([1, 2], [1, 0]))


def test_measuring_changes_no_run_and_q_variance_is_averaged_over_episodes():
    task, settings = Task.named("WindyMaze", {}), {"alpha": 0.5, "gamma": 0.9}
    budget = Budget("episodes", 5, checkpoints=(1, 2, 3, 4, 5), measures=("q_variance", "targets"))
    watched = family.train("double_sarsa", [Member(settings, 0)], task, budget)[0]
    plain = family.train("double_sarsa", [Member(settings, 0)], task, Budget("episodes", 5))[0]
    assert np.array_equal(watched.tables["q"], plain.tables["q"])
    spreads = [snapshot.tables["q"].var() for snapshot in watched.checkpoints.values()]
    assert watched.metrics["q_variance_within_table"] == pytest.approx(np.mean(spreads))
