"""Contextual agents, and their studies."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import varscape
from varscape.bandits.agents.vlm_context import Settings, VLMContext
from varscape.bandits.contract import Problem
from varscape.bandits.drift import drift_of
from varscape.bandits.family import load_agent
from varscape.bandits.history import Outcomes
from varscape.bandits.rare_rewards import sizes_follow_the_case
from varscape.bandits.running_model import RunningModel
from varscape.envs.contextual import random_contextual_bandit
from varscape.rewards import linear
from varscape.rewards.examples import Examples


def created(name, n_columns, n_actions, **settings):
    agent, problem = load_agent(name), Problem(np.zeros(n_columns, bool), n_actions)
    return agent.create(problem, np.random.default_rng(0), agent.settings(**settings))


def test_the_layer_is_ridge_regression():
    rng, agent = np.random.default_rng(0), created("lin_ucb", 3, 2, ridge=4)
    contexts, actions, rewards = (
        rng.normal(size=(90, 3)),
        rng.integers(2, size=90),
        rng.normal(size=90),
    )
    agent.learn(contexts, actions, rewards)
    view, own = agent.view, actions == 1
    assert view.count < 90  # so the last rows came by rank-one updates
    x = view.see(contexts).features
    covariance = np.linalg.inv(x[own].T @ x[own] + np.diag([1, 4, 4, 4]))
    means = view.centre + x @ covariance @ x[own].T @ (rewards[own] - view.centre)
    believed = agent.beliefs(contexts)[:, 1]
    assert believed[:, 0] == pytest.approx(means)
    assert believed[:, 2] == pytest.approx(view.scale * np.sqrt(np.vecdot(x @ covariance, x)))


def test_thompsons_chances_are_those_of_being_best():
    agent = created("lin_thompson", 0, 2, scale=1)
    agent.learn(
        np.zeros((7, 0)), np.array([0, 1, 0, 1, 0, 1, 1]), np.array([0, 1, 1, 0, 0, 2, 0.5])
    )
    means, _, errors = agent.beliefs(np.zeros((1, 0)))[0].T
    expected = stats.norm.cdf((means[1] - means[0]) / np.hypot(*errors))
    assert agent.chances(np.zeros((1, 0)))[0, 1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("delay", [0, 30])
def test_the_compiled_loop_is_one_choice_after_another(delay):
    cases, _, _ = random_contextual_bandit(300, 0, n_features=4)
    uniforms, fast = np.random.default_rng(0).random(300), np.zeros(300, int)
    created("lin_ucb", 4, 5).play(cases.contexts, cases.rewards, uniforms, fast, delay)
    agent, same = created("lin_ucb", 4, 5), []
    for row in range(300):
        same.append(agent.chances(cases.contexts[row : row + 1])[0, fast[row]] > 0)
        if (past := row - delay) >= 0:
            agent.learn(cases.contexts[[past]], fast[[past]], cases.rewards[past, fast[[past]]])
    assert np.mean(same) > 0.98


def test_a_study_on_a_table_with_an_agent_of_your_own(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=1_500), "site": rng.choice(["a", "b"], 1_500)})
    table.assign(kind=(table["x"] > 0) ^ (table["site"] == "a")).to_csv(
        tmp_path / "t.csv", index=False
    )
    mine = shutil.copy(Path(__file__).parents[1] / "examples/greedy_means.py", tmp_path)
    study = {
        "environment": {"name": "TableBandit", "path": str(tmp_path / "t.csv"), "target": "kind"},
        "agents": {"vlm_context": {}, "square_cb": {}, "mine": {"agent": mine}},
        "experiment": {"n_steps": 2_000, "n_seeds": 1},
    }
    runs = varscape.run(study, tmp_path, quiet=True, workers=1).runs.set_index("agent")
    assert runs["regret"].tolist() == pytest.approx((1_500 * (1 - runs["mean_return"])).tolist())
    assert runs["regret"]["vlm_context"] < 150
    assert runs["regret"]["mine"] == pytest.approx(750, abs=70)
    with pytest.raises(varscape.InputError, match="needs another environment"):
        varscape.run(study | {"agents": ["q_learning"]}, tmp_path)


def test_a_model_is_kept_when_its_choices_have_long_been_right():
    rng, model = np.random.default_rng(0), RunningModel(np.random.default_rng(0))
    contexts = rng.choice([-1.0, 1.0], (1_500, 1))
    right = (contexts[:, 0] > 0).astype(int)
    actions = np.where(np.arange(1_500) < 200, rng.integers(2, size=1_500), right)
    outcomes = Outcomes(contexts, actions, (actions == right) * 1.0, np.zeros(1_500))
    for count in (50, 100, 200, 400, 800, 1_500):
        base = model.refit(Problem(np.zeros(1, bool), 2, None), outcomes.part(slice(count)), 0)
    assert abs(base.means[:, 1] - right).max() < 0.2


def test_drift_is_found_within_actions_and_not_between_them():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 2_000)
    actions = 1 * (rng.random(len(times)) < times)
    steady = rng.normal(3 * actions), 1.0 * (rng.random(len(times)) < 0.01 + 0.03 * actions)
    assert [drift_of(rewards, actions, 2) for rewards in steady] == [None, None]
    found = drift_of(steady[0] + (cycle := np.sin(4 * np.pi * times)), actions, 2)
    assert np.std(found.levels - cycle) < 0.2


def test_features_that_do_not_matter_cost_few_tries():
    regrets = []
    for seed in range(6):
        rng, actions = np.random.default_rng(seed), np.zeros(4_000, int)
        gaps = np.array([0, 0.5, 0.6, 0.7])
        agent = VLMContext(Problem(np.zeros(10, bool), 4), rng, Settings())
        cases = rng.normal(size=(4_000, 10)), rng.normal(-gaps, 2, (4_000, 4))
        agent.play(*cases, rng.random(4_000), actions, 0)
        regrets.append(gaps[actions].mean() / gaps.mean())
    assert np.mean(regrets) < 0.2  # of random choices'


@pytest.mark.parametrize("family", ["smooth", "rules"])
def test_ignorance_covers_what_a_line_would_miss(family):
    cases, is_label, _ = random_contextual_bandit(2_500, 7, family=family, n_features=5)
    rng = np.random.default_rng(0)
    agent = VLMContext(Problem(is_label, 5), rng, Settings())
    seen = cases.contexts[:2_000], cases.rewards[:2_000]
    agent.play(*seen, rng.random(2_000), np.zeros(2_000, int), 0)
    values, _, ignorance = np.moveaxis(agent.beliefs(cases.contexts[2_000:]), 2, 0)
    errors = (abs(values - cases.means[2_000:]) / ignorance)[range(500), values.argmax(axis=1)]
    assert np.mean(errors > 2) < 0.15
    assert np.median(errors) > 0.2


def test_lines_do_not_diverge_on_rare_clicks():
    rng, member = np.random.default_rng(0), None
    contexts, actions = rng.normal(size=(3_000, 3)), rng.integers(3, size=3_000)
    rates = 1 / (1 + np.exp(3 - contexts[:, 0]))
    rewards = 1.0 * (rng.random(3_000) < rates) * ((actions > 0) | (np.arange(3_000) > 600))
    for count in np.geomspace(100, 3_000, 30).astype(int):
        seen = np.float32(contexts[:count]), (0, 0, 0), actions[:count], rewards[:count]
        examples = Examples.of(*seen, 3, None, 4.0)
        member = linear.fit(examples, examples.target(), member)
    assert abs(member(np.float32(contexts)) - rates[:, None]).mean() < 0.02


@pytest.mark.parametrize("extra", [0, 1])
def test_sizes_follow_the_case_only_if_it_changes_the_actions_order(extra):
    rng = np.random.default_rng(0)
    groups, actions = rng.integers(3, size=(2, 600))
    sizes = rng.lognormal(groups + actions + extra * (groups == actions))
    outcomes = Outcomes(groups[:, None] + 0.0, actions, sizes, sizes)
    assert sizes_follow_the_case(outcomes) == bool(extra)
