import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import varscape
from varscape.collecting.controllers import CONTROLLERS
from varscape.envs.control import CONTROL
from varscape.envs.names import NOISY_CONTROL
from varscape.envs.rollout import roll_out
from varscape.envs.task import Task


@pytest.mark.parametrize(("xp", "tolerance"), [(np, 1e-5), (jnp, 2e-3)])
@pytest.mark.parametrize("name", CONTROL)
def test_dynamics_match_gymnasium_step_for_step(name, xp, tolerance):
    env, control, rows = gymnasium.make(name), CONTROL[name], []
    assert env.spec.max_episode_steps == control.horizon
    env.action_space.seed(0)
    for seed in range(8):
        (seen, _), done = env.reset(seed=seed), False
        assert np.all(np.float32(control.start_low) <= env.unwrapped.state)
        assert np.all(env.unwrapped.state <= np.float32(control.start_high))
        while not done:
            before = np.array(env.unwrapped.state, float)
            good = CONTROLLERS[name].act(seen[None], False)[0]
            action = good if seed % 2 else env.action_space.sample()
            seen, reward, terminated, truncated, _ = env.step(action)
            rows.append((before, action, seen, reward, terminated))
            done = terminated or truncated
    before, actions, seen, rewards, endings = map(np.array, zip(*rows, strict=True))
    state, reward, terminated = control.move(xp.asarray(before), xp.asarray(actions))
    assert np.allclose(control.observe(state), seen, atol=tolerance)
    assert np.allclose(reward, rewards, atol=tolerance)
    assert np.array_equal(terminated, endings)
    assert endings.any() or name == "Pendulum-v1"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NOISY_CONTROL)
def test_noisy_tasks_keep_gymnasiums_contract(name):
    check_env(gymnasium.make(f"varscape/{name}-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("settings", [{}, {"sutton_barto_reward": False}], ids=["ours", "stepped"])
def test_the_noise_is_as_stated(settings):
    task, rng = (
        Task.named("NoisyCartPole", {"reward_noise": 2, **settings}),
        np.random.default_rng(0),
    )
    episodes = roll_out(task, lambda rows: rng.integers(2, size=len(rows)), 200, rng)
    seen = np.concatenate([episode.observations[:-1] for episode in episodes])
    std = varscape.make_env("NoisyCartPole", reward_noise=2).unwrapped.ground_truth_std(seen)
    standard = (np.concatenate([episode.rewards for episode in episodes]) - 1) / std
    assert std.max() > 5 * std.min()
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.05)
