import subprocess
import sys

import numpy as np
import probes  # noqa: F401
import pytest
from helpers import random_mdp, train
from hypothesis import given
from hypothesis import strategies as st

import varscape
from varscape import InputError, RunError
from varscape.deep import compiled_envs
from varscape.deep.agents import c51
from varscape.deep.replay import replay_layout, unpacked_steps
from varscape.deep.training import agent_for, players
from varscape.envs.task import Task
from varscape.runs.budget import Budget

DISCRETE = ("dqn", "c51", "vlm_dqn")
FAST = {"quiet": True, "train_every": 1, "target_update_freq": 20, "learning_starts": 50}


@pytest.mark.parametrize("name", DISCRETE)
@pytest.mark.long
def test_a_time_limit_is_no_terminal_state_at_any_scale(name):
    settings = {"max_steps": 5, "reward": -30}
    agent = varscape.train(name, "Forever-v0", 2500, env_settings=settings, gamma=0.9, **FAST)
    assert agent.values(0) == pytest.approx([-300] * 2, rel=0.03)


@pytest.mark.parametrize("name", DISCRETE)
@pytest.mark.long
def test_values_are_optimal_although_play_is_random(name):
    agent = varscape.train(name, "Delayed-v0", 4000, gamma=0.5, epsilon=1.0, **FAST)
    assert agent.values([2]) == pytest.approx([0, 0.5, 1], abs=0.1)
    assert agent.values([1]) == pytest.approx([0, 0, 2], abs=0.1)
    assert agent.act([2], greedy=True) == 1


def test_no_transition_crosses_a_reset():
    agent = varscape.train("dqn", "Alternating-v0", 40, quiet=True, gamma=1.0)
    rows = replay_layout(agent.interface).unpack(np.array(agent.state.replay.rows[:30]))
    seen, _, _, returns, discount, later = rows.values()
    assert seen[:, 0].tolist() == [0, 1, 0, 1, 2] * 6
    assert later[:, 0].tolist() == [2, 2, 3, 3, 3] * 6
    assert returns.tolist() == [2, 1, 3, 2, 1] * 6
    assert discount.all()


def test_sac_acts_in_the_users_range():
    agent = varscape.train("sac", "Target-v0", 2000, quiet=True, hidden=32, temperature=0.1)
    assert agent.act([0], greedy=True) == pytest.approx([17], abs=0.5)


def test_cartpole_is_solved_with_defaults():
    assert train("dqn", "CartPole-v1", 60_000, unit="steps").metrics["greedy_return"] >= 475


def test_the_learned_noise_is_near_the_truth():
    metrics = train("vlm_dqn", "NoisyGridworld", 30_000, unit="steps").metrics
    assert metrics["noise_error"] < 0.2


@given(st.integers(0, 10**6), st.booleans())
def test_the_projection_keeps_mass_and_mean(seed, on_atoms):
    rng, support = np.random.default_rng(seed), np.linspace(-10, 15, 51, dtype=np.float32)
    places = rng.choice(support, (4, 51)) if on_atoms else rng.uniform(-10, 15, (4, 51))
    masses = rng.dirichlet(np.ones(51), 4)
    projected = np.array(c51.project(places, masses, support))
    assert projected.sum(1) == pytest.approx(1, abs=1e-5)
    assert projected @ support == pytest.approx((places * masses).sum(1), abs=1e-4)


def test_compiled_and_stepped_agents_learn_alike():
    task, budget = Task.named("CartPole-v1", {}), Budget("steps", 400)
    settings = {"learning_starts": 100}
    compiled, stepped = (agent_for("vlm_dqn", settings, task, budget, 3) for _ in range(2))
    with players([compiled], task, budget) as playing:
        (trace,) = playing.play(400, 400)
        playing.hand_back()
    for seen, action, reward, *ending, later in zip(
        *unpacked_steps(trace, stepped.interface), strict=True
    ):
        assert stepped.act(seen) == action[0]
        stepped.update(seen, int(action[0]), reward, later, *ending)
    assert stepped.values(seen) == pytest.approx(compiled.values(seen), rel=1e-3)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_compiled_finite_worlds_follow_their_table(seed, monkeypatch):
    import jax

    mdp = random_mdp(seed)
    monkeypatch.setattr(Task, "mdp", lambda _: mdp)
    world, tables = compiled_envs.compiled_env(Task.named("RiverSwim", {}))
    tables, luck = jax.device_put(tables), compiled_envs.draw_for_env(0, 0, 40_000)
    state, action = mdp.n_states - 1, mdp.n_actions - 1
    _, reward, ended = jax.vmap(lambda one: world.move(tables, np.float32([state]), action, one))(
        luck
    )
    assert reward.mean() == pytest.approx(mdp.reward_means[state, action], abs=0.03)
    assert reward.var() == pytest.approx(mdp.reward_variances[state, action], rel=0.05)
    assert ended.mean() == pytest.approx(
        mdp.expect(mdp.outcomes["terminal"])[state, action], abs=0.01
    )


@pytest.mark.parametrize("settings", [{}, {"sutton_barto_reward": False}], ids=["ours", "stepped"])
@pytest.mark.parametrize(("unit", "total"), [("steps", 777), ("episodes", 37)])
def test_budgets_are_exact(unit, total, settings):
    assert (
        train("dqn", "CartPole-v1", total, unit=unit, env_settings=settings).metrics[unit] == total
    )


def test_divergence_names_its_step():
    with pytest.raises(RunError, match=r"finite at step 50\d"):
        train("dqn", "CartPole-v1", 2000, unit="steps", learning_rate=1e30)


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("dqn", "Pictures-v0", r"Box\(0, 255, \(8, 8, 3\)"),
        ("dqn", "Pendulum-v1", "Box"),
        ("sac", "CartPole-v1", "Discrete"),
    ],
)
def test_unsuitable_spaces_are_refused_by_name(name, env, message):
    with pytest.raises(InputError, match=message):
        varscape.make_agent(name, varscape.make_env(env))


def test_a_saved_agent_acts_in_a_new_process(tmp_path):
    agent = varscape.train("vlm_dqn", "NoisyCartPole", 3000, quiet=True)
    path, seen = agent.save(tmp_path / "agent.safetensors"), [0, 0, 0.1, 0]
    code = f"""import varscape
a = varscape.load_agent({str(path)!r})
print([a.act({seen}, greedy=True), *a.reward_std({seen}).tolist()])
a.update({seen}, a.act({seen}), 1.0, {seen}, False)"""
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == str(
        [agent.act(seen, greedy=True), *agent.reward_std(seen).tolist()]
    )
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not written by varscape"):
        agent.save(tmp_path / "notes")


def test_the_reward_net_learns_mean_and_noise():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, (20_000, 1)), rng.integers(2, size=20_000)
    rewards = rng.normal(states[:, 0], np.where(actions, 2, 0.2))
    net = varscape.HeteroskedasticRewardNet(1, 2).fit(states, actions, rewards)
    assert net([0.5], 0)[0] == pytest.approx(0.5, abs=0.05)
    assert net.std([[0.5], [0.5]], [0, 1]) == pytest.approx([0.2, 2], rel=0.1)
    assert net.gaussian_nll_loss([1.0], [np.log(4)], [3.0]) == pytest.approx((np.log(4) + 1) / 2)


def test_a_study_takes_a_registered_environment_to_its_workers(tmp_path):
    experiment = {"n_steps": 600, "n_seeds": 1, "checkpoint_steps": [600]}
    study = {
        "environment": {"name": "Forever-v0", "max_steps": 5},
        "agents": ["dqn", "q_learning"],
        "experiment": experiment,
    }
    result = varscape.run(study, tmp_path, quiet=True, workers=1)
    assert result.runs["final_return"].tolist() == [5, 5]
    assert varscape.load_agent(result.folder / "checkpoints/dqn/seed0_step600.safetensors").act(
        0
    ) in (0, 1)
