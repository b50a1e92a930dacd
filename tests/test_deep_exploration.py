"""Neural agents where dithering finds nothing, and the environments that they are tried in."""

import gymnasium
import numpy as np
import pytest
from helpers import train

import varscape
from varscape.envs.vector_tasks import cart_pole_swing_up


@pytest.mark.parametrize(
    ("env", "settings", "episodes", "most"),
    [
        ("DenseDeepSea", {"size": 12}, 200, 80),
        ("NoisyTV", {}, 150, 70),
    ],
)
@pytest.mark.long
def test_vlm_deep_finds_the_far_reward(env, settings, episodes, most):
    metrics = train("vlm_deep", env, episodes, env_settings=settings).metrics
    assert metrics["regret"] < most
    assert metrics["greedy_return"] > 0.9


def test_vlm_deep_needs_no_units_and_goes_on_after_loading(tmp_path):
    env = gymnasium.wrappers.TransformReward(
        varscape.make_env("DenseDeepSea", size=6), lambda r: 1e4 * r
    )
    env = gymnasium.wrappers.TransformObservation(
        env, lambda x: 50 + x / 100, env.observation_space
    )
    agent, returns = varscape.make_agent("vlm_deep", env), []
    for episode in range(60):
        if episode == 30:
            agent = varscape.load_agent(agent.save(tmp_path / "agent.safetensors"))
        (seen, _), ended = env.reset(seed=episode), False
        while not ended:
            action = agent.act(seen)
            following, reward, ended, _, _ = env.step(action)
            agent.update(seen, action, reward, seen := following, ended)
        returns.append(reward)
    assert np.mean(returns[30:]) > 7_000


@pytest.mark.parametrize("name", ["boot_dqn", "rnd_dqn"])
@pytest.mark.long
def test_the_baselines_explore_deeply_too(name):
    assert train(name, "DeepSea", 250, env_settings={"size": 6}).metrics["greedy_return"] > 0.9


def test_known_optimal_values():
    sea = varscape.solve(varscape.make_env("DeepSea", size=10, stochastic=True)).start_value
    assert sea == pytest.approx(0.9**9 - 0.001 * sum(0.9**k for k in range(10)))
    assert varscape.solve("Chain").start_value == pytest.approx(0.95**19)
    always_first = np.tile(np.eye(6)[0], (7, 1))
    assert varscape.solve("SixArms", policy=always_first).start_value == 99 * 50


@pytest.mark.parametrize(
    ("name", "best"), [("CliffWalking-v1", -13), ("Taxi-v4", 7.93), ("FrozenLake-v1", 0.744)]
)
def test_toy_text_tasks_have_their_published_optimum(name, best):
    assert varscape.solve(name).start_value == pytest.approx(best, abs=0.005)
    assert train("q_learning", name, 20).metrics["regret"] > 0


def test_regret_is_the_shortfall_where_there_is_no_table():
    metrics = train("dqn", "CartPole-v1", 37, env_settings={"best_return": 500}).metrics
    assert metrics["regret"] == pytest.approx(37 * (500 - metrics["mean_return"]))


def test_the_pole_hangs_until_it_is_pushed():
    env = varscape.make_env("CartPoleSwingUp")
    env.reset(seed=0)
    steps = [env.step(1) for _ in range(1_000)]
    assert max(seen[3] for seen, *_ in steps) < -0.99
    assert (sum(step[1] for step in steps), steps[-1][3]) == (0, True)
    assert env.step(2)[1] == pytest.approx(-0.1)


def test_wrappers_are_applied_in_order():
    wrappers = ["FlattenObservation", {"name": "ClipReward", "min_reward": 0.5, "max_reward": 1}]
    env = varscape.make_env("FrozenLake-v1", wrappers=wrappers)
    assert env.reset(seed=0)[0].tolist() == [1] + [0] * 15
    assert env.step(0)[1] == 0.5
    with pytest.raises(varscape.InputError, match="Did you mean 'ClipReward'"):
        varscape.make_env("FrozenLake-v1", wrappers=["ClipRewards"])


def test_a_tuned_controller_earns_the_best_known_return_of_swing_up():
    """Its gains were found by the cross-entropy method: it pumps energy, and then balances."""
    env, total = varscape.make_env("CartPoleSwingUp"), 0
    seen, _ = env.reset(seed=0)
    for step in range(1_000):
        place, speed, sin, cos, spin = seen * [3, 3, 1, 1, 1]
        if cos > 0.45:
            push = 0.93 * place + 3.17 * speed + 26.68 * sin + 10.82 * spin
        else:
            push = 0.11 * (spin**2 / 2 + 21.29 * (cos - 1)) * spin * cos
            push += 15.18 * (step < 22) - 4.38 * place - 2.4 * speed
        seen, reward, *_ = env.step(1 + int(push > 1) - int(push < -1))
        total += reward
    assert total == pytest.approx(cart_pole_swing_up().best_return, abs=5)
