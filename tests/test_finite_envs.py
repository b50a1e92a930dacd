import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import random_mdp
from hypothesis import given
from hypothesis import strategies as st

import varscape
from varscape import InputError
from varscape.data.clicks import download_counts, sample_counts
from varscape.envs.names import FINITE


@pytest.mark.parametrize("name", FINITE)
def test_gymnasium_contract(name):
    env = gymnasium.make(f"varscape/{name}-v0").unwrapped
    check_env(env)
    assert env.ground_truth_means.shape == env.ground_truth_variances.shape


@pytest.mark.parametrize("name", FINITE)
def test_sampled_rewards_match_the_ground_truth(name):
    env, rewards = varscape.make_env(name), []
    state, _ = env.reset(seed=0)
    for _ in range(4000):
        if env.reset()[0] == state:
            rewards.append(env.step(1)[1])
    mean, variance = (
        t.reshape(env.mdp.n_states, -1)[state, 1]
        for t in (env.ground_truth_means, env.ground_truth_variances)
    )
    assert abs(np.mean(rewards) - mean) <= 4 * np.sqrt(variance / len(rewards)) + 1e-12
    assert np.var(rewards) == pytest.approx(variance, rel=0.5, abs=1e-12)


def test_zones_are_inclusive_the_entered_cell_pays_and_later_zones_win():
    zones = [
        {"rows": [0, 4], "cols": [1, 4], "reward_mean": 2, "reward_std": 3},
        {"rows": [1, 1], "cols": [1, 1], "reward_mean": 7, "reward_std": 0},
    ]
    env = varscape.NoisyGridworld(grid_size=4, zones=zones)
    right, down = 1, 2
    assert env.ground_truth_means[0, [right, down]].tolist() == [2, -1]
    assert env.ground_truth_variances[0, [right, down]].tolist() == [9, 1]
    assert (env.ground_truth_means[1, down], env.ground_truth_means[14, right]) == (7, 2)


@pytest.mark.parametrize(
    ("ours", "settings", "theirs"),
    [
        ("NoisyFrozenLake", {}, "FrozenLake-v1"),
        ("NoisyFrozenLake", {"map_name": "8x8"}, "FrozenLake8x8-v1"),
        ("CliffWalking", {}, "CliffWalking-v1"),
    ],
)
def test_dynamics_match_gymnasium(ours, settings, theirs):
    mdp, table = varscape.make_env(ours, **settings).mdp, gymnasium.make(theirs).unwrapped.P
    marks = np.random.default_rng(0).random(mdp.n_states)
    found = mdp.expect(marks[mdp.outcomes["next_state"]] + mdp.outcomes["terminal"])
    for state in np.flatnonzero(mdp.acting_states):
        for action, outcomes in table[state].items():
            expected = sum(p * (marks[s] + end) for p, s, _, end in outcomes)
            assert found[state, action] == pytest.approx(expected)
            reward = sum(p * r for p, _, r, _ in outcomes)
            assert mdp.reward_means[state, action] == pytest.approx(reward)


def test_known_optimal_returns():
    assert varscape.solve("NoisyGridworld").start_value == pytest.approx(-14.5)
    assert varscape.solve("CliffWalking", gamma=1).start_value == pytest.approx(-13)
    assert varscape.solve("WindyMaze").start_value == pytest.approx(-4.05, abs=0.005)
    discounted = varscape.solve("WindyMaze", gamma=0.9).policy
    assert varscape.solve("WindyMaze", policy=discounted).start_value == pytest.approx(
        -10.89, abs=0.005
    )


def test_sutton_and_barto_values(shared):
    book = pd.read_csv(shared / "reference" / "sutton_barto" / "gridworld_values.csv")
    random = varscape.solve("TeleportGridworld", 0.9, np.full((25, 4), 0.25))
    assert random.values == pytest.approx(book["v_random_fig3_2"], abs=0.05)
    best = varscape.solve("TeleportGridworld", 0.9)
    assert best.values == pytest.approx(book["v_optimal_fig3_5"], abs=0.05)


@given(st.integers(0, 10**6))
def test_the_solver_meets_bellmans_equation(seed):
    mdp = random_mdp(seed)
    solution = varscape.solve(mdp, 0.9)
    ahead = solution.q.max(axis=1)[mdp.outcomes["next_state"]] * ~mdp.outcomes["terminal"]
    assert solution.q == pytest.approx(mdp.expect(mdp.outcomes["reward_mean"] + 0.9 * ahead))


def test_embedded_clicks_are_the_samples(shared):
    for policy in ("random", "bts"):
        for campaign in ("men", "women", "all"):
            log = pd.read_csv(shared / "data" / "obd" / policy / campaign / f"{campaign}.csv.gz")
            clicks = log.groupby("item_id")["click"]
            expected = clicks.size().tolist(), clicks.sum().tolist()
            assert sample_counts(campaign, policy) == expected
            assert download_counts(shared / "data" / "obd", campaign, policy) == expected


def test_a_users_own_click_log(tmp_path):
    (tmp_path / "log.csv").write_text("item_id,click\n10,0\n2,1\n2,0\n10,0\n")
    env = varscape.OBPBandit(path=str(tmp_path / "log.csv"))
    assert env.ground_truth_means.tolist() == [0.5, 0]
    assert env.ground_truth_variances.tolist() == [0.25, 0]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("NoisyGridworld", {"grid_size": 10**6}, "past the limit"),
        ("NoisyGridworld", {"zones": [{"rows": [3, 11], "cols": [0, 1]}]}, "zones.0.rows"),
        ("NoisyGridworld", {"zones": [{"rows": [0, 1], "colls": [0, 1]}]}, "Did you mean 'cols'"),
        ("HeteroskedasticBandit", {"means": [1, 2]}, "one of each per arm"),
        ("WindyMaze", {"layout": "S..\n.#\n..G"}, "line 2 of the maze has 2 cells"),
        ("WindyMaze", {"layout": "...\n..G"}, "no start"),
        ("WindyMaze", {"layout": "S#.\nC.G"}, "goal on line 2 of the maze cannot be reached"),
        ("WindyMaze", {"layout": "S.x\n..G"}, "line 1 of the maze has 'x'"),
        ("NoisyGridwrld", {}, "Did you mean 'NoisyGridworld'"),
    ],
)
def test_bad_environments_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        varscape.make_env(name, **settings)


def test_outcomes_must_be_a_distribution():
    with pytest.raises(InputError, match=r"state 0, action 1 .* sum to 0"):
        varscape.FiniteMDP(1, 2, [varscape.Outcome(0, 0, 0)], 0, 1)
    with pytest.raises(InputError, match="next_state must be from 0 to 0"):
        varscape.FiniteMDP(1, 1, [varscape.Outcome(0, 0, 1)], 0, 1)
