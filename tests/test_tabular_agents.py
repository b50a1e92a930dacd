import gymnasium
import numpy as np
import pytest
from helpers import assert_near_reference, random_mdp, train

import varscape
from varscape import InputError
from varscape.envs import solver
from varscape.envs.task import Task
from varscape.runs.budget import Budget
from varscape.runs.metrics import Recorder, Steps
from varscape.runs.registry import names_in
from varscape.runs.streams import TabularStream, generator

LEARNERS = [name for name in names_in("tabular") if name != "uniform"]


@pytest.mark.parametrize(
    ("agent", "settings", "final_return", "regret"),
    [
        ("q_learning", {}, (-17.65, 0.21), (55_327, 637)),
        ("q_learning", {"epsilon": 0}, (-16.87, 0.25), (41_460, 444)),
        ("ucbv", {}, (-18.07, 0.41), (58_542, 330)),
        ("vlm_q", {"gate": "inverse"}, (-24.8, 3.7), (740_558, 3_481)),
        ("vlm_q", {}, (-17.11, 0.32), (70_405, 301)),
        ("vlm_q", {"gate": "none"}, (-16.85, 0.27), (47_197, 317)),
    ],
)
def test_gridworld_figures_of_an_independent_prototype(agent, settings, final_return, regret):
    runs = [train(agent, "NoisyGridworld", 5000, seed, **settings).metrics for seed in range(20)]
    assert_near_reference([run["final_return"] for run in runs], *final_return)
    assert_near_reference([run["regret"] for run in runs], *regret)


@pytest.mark.parametrize("name", names_in("tabular"))
def test_compiled_and_stepped_runs_are_the_same(name):
    settings = {"grid_size": 4, "success_probability": 0.8, "max_steps": 12}
    compiled = train(name, "NoisyGridworld", 60, seed=3, env_settings=settings)
    env = varscape.make_env("NoisyGridworld", **settings)
    agent = varscape.make_agent(name, env, seed=3, horizon=12, n_episodes=60)
    env.np_random, total = generator(3, TabularStream.ENVIRONMENT), 0.0
    for _ in range(60):
        (state, _), ended = env.reset(), False
        while not ended:
            action = agent.act(state)
            following, reward, terminated, truncated, _ = env.step(action)
            agent.update(state, action, reward, following, terminated, truncated)
            state, ended, total = following, terminated or truncated, total + reward
    assert np.array_equal(agent.q, compiled.tables["q"])
    assert total / 60 == pytest.approx(compiled.metrics["mean_return"])


@pytest.mark.parametrize("name", LEARNERS)
def test_a_time_limit_is_no_terminal_state(name):
    # The planners have no gamma: psrl looks 10 steps ahead, and vlm_plus discounts by 14/15.
    settings = {"horizon": 10} if name in ("psrl", "vlm_plus") else {"gamma": 0.9, "alpha": 0.1}
    agent = varscape.TabularAgent(name, 1, 1, **settings)
    for step in range(5000):
        agent.update(0, agent.act(0), 1.0, 0, False, step % 5 == 4)
    assert agent.q[0, 0] == pytest.approx(15 if name == "vlm_plus" else 10, rel=0.01)


class Alternating(gymnasium.Env):
    """Episodes of 2, then 3 steps, in shifted spaces. Only action −1 pays."""

    observation_space = gymnasium.spaces.Discrete(4, start=5)
    action_space = gymnasium.spaces.Discrete(3, start=-1)
    length = 3

    def reset(self, *, seed=None, options=None):
        self.length, self.clock = 5 - self.length, 0
        return 5, {}

    def step(self, action):
        assert action in self.action_space
        assert self.clock < self.length
        self.clock += 1
        return 5 + self.clock, float(action == -1), self.clock == self.length, False, {}


gymnasium.register("ShiftedAlternating-v0", Alternating)


def test_a_gymnasium_environment_with_shifted_spaces():
    result = train("q_learning", "ShiftedAlternating-v0", 2000, gamma=1.0, alpha=0.05)
    assert result.metrics["steps"] == 5000
    q = result.tables["q"]
    assert q[:3].argmax(axis=1).tolist() == [0, 0, 0]
    assert q[2, 0] == pytest.approx(1, abs=0.01)  # nothing leaks in from the next episode


def test_tuple_observations():
    assert train("q_learning", "Blackjack-v1", 50).tables["q"].shape == (32 * 11 * 2, 2)


@pytest.mark.parametrize(
    "arguments",
    [(100, 0, 0.0, 0), (-1, 0, 0.0, 0), (0, 4, 0.0, 0), (0, 0, np.nan, 0), (0.5, 0, 0, 0)],
)
def test_what_comes_from_python_is_checked(arguments):
    with pytest.raises(InputError):
        varscape.TabularAgent("q_learning", 100, 4).update(*arguments, False)


def test_an_unsuitable_space_is_named():
    with pytest.raises(InputError, match=r"discrete observations.*Box"):
        varscape.make_agent("ucbv", gymnasium.make("CartPole-v1"))


def test_a_step_budget_is_met_exactly():
    result = train("vlm_q", "NoisyGridworld", 131_073 + 4, unit="steps")
    assert result.metrics["steps"] == result.tables["visits"].sum() == 131_077
    assert len(result.curves["return"]) <= 500


def test_bandit_regret_is_the_pseudo_regret():
    result = train("ucbv", "HeteroskedasticBandit", 3000)
    gaps = 1 - varscape.HeteroskedasticBandit().ground_truth_means
    assert result.metrics["regret"] == pytest.approx(result.tables["visits"][0] @ gaps)


def test_regret_is_the_expected_loss_against_the_optimum():
    runs = [train("uniform", "NoisyFrozenLake", 2000, seed).metrics for seed in range(10)]
    best = varscape.solve("NoisyFrozenLake").start_value
    random = varscape.solve("NoisyFrozenLake", policy=np.full((16, 4), 0.25)).start_value
    assert_near_reference([run["regret"] / 2000 for run in runs], best - random, 0)


@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_regret_is_the_same_in_bounded_memory(monkeypatch, unit):
    def regret_curve():
        mdp, rng = random_mdp(5), np.random.default_rng(0)
        monkeypatch.setattr(Task, "mdp", lambda _: mdp)
        recorder, clock = (
            Recorder(Budget(unit, 2000 if unit == "steps" else 100), Task.named("RiverSwim", {})),
            np.arange(2000) % 20,
        )
        pairs = rng.integers(mdp.n_states * mdp.n_actions, size=2000)
        columns = pairs.astype("i4"), clock.astype("i4"), np.zeros(2000), (clock == 19).astype("i1")
        for part in (slice(777), slice(777, None)):
            recorder.add(Steps(*(column[part] for column in columns)))
        return recorder.curves()["regret"]

    whole = regret_curve()
    monkeypatch.setattr(solver, "GAPS_IN_MEMORY", 40)
    assert whole[-1] > 0
    assert regret_curve() == pytest.approx(whole)
