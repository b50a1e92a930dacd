import numpy as np
import pytest
from helpers import train
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import varscape
from varscape import InputError
from varscape.estimators import population
from varscape.runs.metrics import Steps
from varscape.tabular.agents import vlm_plus
from varscape.tabular.loop import CompiledPlayer
from varscape.tabular.parts import Problem


def actions_taken(env_name, steps, seed, scale=1.0, shift=0.0, **settings):
    env = varscape.make_env(env_name, **settings)
    agent, (seen, _), taken = (
        varscape.make_agent("vlm_plus", env, n_steps=steps),
        env.reset(seed=seed),
        [],
    )
    for _ in range(steps):
        taken.append(agent.act(seen))
        following, reward, terminated, truncated, _ = env.step(taken[-1])
        agent.update(seen, taken[-1], scale * reward + shift, following, terminated, truncated)
        seen = env.reset()[0] if terminated or truncated else following
    return taken


@settings(max_examples=8)
@given(st.floats(1e-6, 1e6), st.integers(0, 99))
@pytest.mark.parametrize("env", ["NoisyGridworld", "RiverSwim", "DeepSea"])
def test_a_positive_factor_changes_nothing(env, scale, seed):
    assert actions_taken(env, 2000, seed, scale) == actions_taken(env, 2000, seed)


@settings(max_examples=8)
@given(st.floats(0.01, 100), st.floats(-100, 100), st.integers(0, 99))
@pytest.mark.parametrize("env", ["HeteroskedasticBandit", "OBPBandit"])
def test_in_a_bandit_nor_does_a_shift(env, scale, shift, seed):
    assert actions_taken(env, 2000, seed, scale, shift) == actions_taken(env, 2000, seed)


@pytest.mark.parametrize("odds", [0.5, 30, 30_000])
def test_the_bonus_solves_its_equation(odds):
    posterior = np.zeros((4, population.N_SCALES))
    posterior[:3, :2] = [[0.9, 0.1], [0.0, 1.0], [0.25, 4.0]]

    def surplus(b):
        gains = [
            stats.norm(m - 0.1, s).expect(lambda x: x - b, lb=b) for m, s in [(0, 0.5), (1, 2)]
        ]
        return odds * np.dot([0.9, 0.1], gains) - b

    found = population.value_of_information(posterior, 0.1, 1.0, 0.0, odds)
    assert found == pytest.approx(optimize.brentq(surplus, 0, 12, xtol=1e-3), rel=0.02)


def regret(agent, env, seeds, total=1000, **settings):
    return np.mean(
        [train(agent, env, total, seed, **settings).metrics["regret"] for seed in range(seeds)]
    )


@pytest.mark.parametrize("env", ["NoisyGridworld", "DeepSea", "RiverSwim", "RandomMDP"])
def test_planners_beat_epsilon_greedy(env):
    baseline = regret("q_learning", env, 3, alpha=0.3, epsilon={"decay": 0.98})
    assert regret("vlm_plus", env, 3) < 0.25 * baseline
    assert regret("psrl", env, 3, prior_std=0.3, concentration=0.02, patience=20) < 0.7 * baseline


@pytest.mark.parametrize(
    ("env", "settings", "most"),
    [("DeepSea", {"size": 10, "stochastic": True}, 120), ("Chain", {}, 80), ("RiverSwim", {}, 80)],
)
def test_unlucky_tries_close_no_path(env, settings, most):
    """A run that gives up loses over 350."""
    runs = (train("vlm_plus", env, 1000, seed, env_settings=settings) for seed in range(40))
    assert max(run.metrics["regret"] for run in runs) < most


def test_it_does_not_try_more_arms_than_it_can_use():
    arms = {"n_arms": 2_000, "family": "equal"}
    own, blind = (regret(x, "RandomBandit", 4, env_settings=arms) for x in ("vlm_plus", "uniform"))
    assert own < 0.6 * blind


def test_on_real_clicks_it_beats_the_published_agents():
    own = regret("vlm_plus", "OBPBandit", 30, 10_000)
    assert all(
        own < regret(name, "OBPBandit", 30, 10_000) for name in ("q_learning", "ucbv", "vlm_q")
    )


def test_thompson_picks_an_arm_as_often_as_it_is_best():
    agent = varscape.make_bandit(2, "thompson")
    agent.record([0, 1], [1, 0])  # Beta(2, 1) beats Beta(1, 2) five times in six
    assert np.mean([agent.act() == 0 for _ in range(10_000)]) == pytest.approx(5 / 6, abs=0.015)


def test_known_optimal_values():
    assert varscape.solve(varscape.make_env("DeepSea", instance=3)).start_value == pytest.approx(
        0.99
    )
    drifting = np.tile([1, 0], (6, 1))
    assert varscape.solve("RiverSwim", policy=drifting).start_value == pytest.approx(20 * 0.005)


def test_live_use(tmp_path):
    rng, truth = (
        np.random.default_rng(0),
        {"quiet": (1.0, 0.1), "loud": (2.0, 3.0), "poor": (-1.0, 1.0)},
    )
    agent = varscape.make_bandit(list(truth))
    assert {agent.act() for _ in range(3)} == set(truth)  # none has an outcome yet
    agent.record(list(truth), [1.0, -2.0, -1.0])
    for _ in range(100):
        batch = [agent.act() for _ in range(20)]
        agent.record(batch[::-1], [rng.normal(*truth[action]) for action in batch[::-1]])
    beliefs = agent.beliefs().set_index("action")
    assert beliefs.loc["loud", "n"] > 1700
    assert beliefs.loc["loud", ["value", "aleatoric_std"]].tolist() == pytest.approx(
        [2, 3], abs=0.2
    )
    assert beliefs.loc["loud", "epistemic_std"] == pytest.approx(3 / 1900**0.5, rel=0.15)
    with pytest.raises(InputError, match="Did you mean 'loud'"):
        agent.record(["quiet", "lout"], [1, 1])
    assert agent.beliefs()["n"].sum() == 2003
    assert agent.act(greedy=True) == "loud"


@pytest.mark.parametrize("name", ["vlm_plus", "thompson", "psrl", "vlm_q", "double_sarsa"])
def test_a_reloaded_agent_goes_on_exactly(name, tmp_path):
    def play(agent, seed):
        env, taken = varscape.make_env("RandomMDP"), []
        seen, _ = env.reset(seed=seed)
        for _ in range(50):
            taken.append(agent.act(seen))
            following, reward, terminated, truncated, _ = env.step(taken[-1])
            agent.update(seen, taken[-1], reward, following, terminated, truncated)
            seen = following
        return taken

    agent = varscape.make_agent(name, varscape.make_env("RandomMDP"))
    for seed in range(10):
        play(agent, seed)
    twin = varscape.load_agent(agent.save(tmp_path / "agent.safetensors"))
    assert play(twin, 99) == play(agent, 99)
    assert np.array_equal(twin.q, agent.q)


def test_a_short_episode_does_not_slight_its_last_reward():
    """A route is worth 0.9·10 − 0.1·50 = 4, and quitting 2."""
    agent = varscape.TabularAgent("vlm_plus", 2, 2, horizon=3)
    for turn in range(1_000):
        agent.update(0, 0, 2, 0, True)
        agent.update(0, 1, -50 * (crashes := turn % 10 == 0), 1, crashes)
        agent.update(1, turn % 2, 10, 0, True)
    assert agent.q[0] == pytest.approx([2, 4], abs=0.15)


def test_the_one_random_move_of_a_certain_world_is_seldom_given_up():
    """A corridor has a door that opens 3 times in 10, and 10 at its end. Leaving at once pays 1."""
    outcomes = [varscape.Outcome(s, 0, 0, 1.0, float(s == 0), 0.0, True) for s in range(6)]
    outcomes += [varscape.Outcome(s, 1, s + 1, 0.3 if s == 2 else 1.0, -0.1) for s in range(5)]
    outcomes += [varscape.Outcome(2, 1, 0, 0.7, -0.1, 0.0, True)]
    outcomes += [varscape.Outcome(5, 1, 0, 1.0, 10.0, 0.0, True)]
    world = varscape.FiniteMDP(6, 2, outcomes, 0, 10)
    failures = 0
    for seed in range(200):
        agent = vlm_plus.create(Problem(6, 2, 10, 3_000), np.random.default_rng(seed))
        player = CompiledPlayer(vlm_plus, agent, world, np.random.default_rng(seed + 50), False)
        player.play(Steps.zeros(5_000), 500)
        failures += agent.model.pairs["n"][-1] < 20
    assert failures <= 10  # in 2% of runs, the door stays shut for its first 11 tries
