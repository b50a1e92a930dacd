from dataclasses import replace

import numpy as np
import pytest
from helpers import numbers

import varscape
from varscape import InputError, RunError
from varscape.collecting.controllers import CONTROLLERS
from varscape.collecting.references import References, references_of
from varscape.core.settings import resolve
from varscape.data.dataset import Actions
from varscape.deep import acting
from varscape.envs.rollout import episode_returns
from varscape.envs.task import Task
from varscape.offline.learning import load_learner, start_learning
from varscape.runs.budget import Member
from varscape.runs.registry import names_in

NAMES = names_in("offline")
every_learner = pytest.mark.parametrize("name", NAMES)


def learn(name, data, updates, seed=0, **settings):
    resolved = resolve(load_learner(name).settings, settings, name)
    loop, encoding, (config,) = start_learning(name, [Member(resolved, seed)], data, updates)
    (learner,) = loop.run_to(updates)
    assert learner.moments[next(iter(learner.nets))].count in (updates, -(-updates // 2))
    return learner.nets, encoding, config


def playing(nets, encoding, config):
    greedy = acting.Greedy.of(nets, config)
    return lambda rows: encoding.outer_actions(greedy(encoding.states(rows)))


def one_state(actions, /, **changes):
    ones = np.ones((len(actions), 2))  # as wide as the other logs here, to share compiled loops
    arrays = {"observations": ones, "next_observations": ones, "actions": actions}
    arrays["rewards"] = ones[:, 0]
    return replace(
        varscape.load_dataset(arrays | {"timeouts": np.arange(len(ones)) % 5 == 4}), **changes
    )


def values(nets, encoding, config):
    states, actions = np.zeros((2, 2), np.float32), np.float32([[0], [1]])
    return (
        acting.values_of(nets["critic"], states, actions, config.continuous).mean(0)
        * encoding.reward_scale
    )


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.long
def test_a_time_limit_is_no_terminal_state(name):
    learned = learn(name, one_state([0, 1] * 50), 1777, gamma=0.9, tau=0.1)
    assert values(*learned) == pytest.approx([10, 10], rel=0.02)


@pytest.mark.parametrize("name", ["cql", "cql_u"])
def test_an_unlogged_action_falls_as_conservatism_rises(name):
    data = one_state([0] * 100, action_space=Actions(("action",), (0, 1)))
    gaps = [
        np.diff(values(*learn(name, data, 300, gamma=0.9, conservatism=a)))[0] for a in (0, 0.1, 5)
    ]
    assert gaps[0] > gaps[1] > gaps[2]


@pytest.mark.parametrize("name", ["bc", "rebrac", "edac"])
@pytest.mark.long
def test_actions_are_in_the_users_range(name):
    data = one_state(
        [17] * 100,
        action_space=Actions(("action",), (), (10,), (20,)),
        actions=np.full((100, 1), 17.0),
    )
    action = playing(*learn(name, data, 500, hidden=16))(np.ones((1, 2)))[0, 0]
    assert action == pytest.approx(17, abs=0.05) if name == "bc" else 10 <= action <= 20


@every_learner
def test_units_do_not_matter(name):
    rng = np.random.default_rng(0)
    seen, actions = rng.normal(size=(3000, 1)), rng.integers(2, size=3000)
    actions = np.where(rng.random(3000) < 0.5, seen[:, 0] > 0, actions)
    rewards, probe = (2 * actions - 1) * seen[:, 0], np.array([[-1.0], [-0.5], [0.5], [1.0]])

    def moved(rows):
        return np.hstack([rows + 1000, np.full_like(rows, 0.1)])

    ends = np.arange(3000) % 3 == 2
    for units, factor in [(lambda rows: np.hstack([rows, 0 * rows]), 1), (moved, 1000)]:
        arrays = {
            "observations": units(seen),
            "actions": actions,
            "rewards": factor * rewards,
            "terminals": ends,
        }
        act = playing(*learn(name, varscape.load_dataset(arrays), 1000))
        assert act(units(probe)).tolist() == [0, 0, 1, 1]


@every_learner
def test_a_loss_that_turns_nan_fails_the_run(name):
    with pytest.raises(RunError, match=r"no longer finite at step \d"):
        learn(name, one_state([0, 1] * 50), 300, learning_rate=1e38)


def test_nothing_is_saved_from_a_diverged_fit(tmp_path):
    with pytest.raises(RunError):
        varscape.fit(
            one_state([0, 1] * 50), tmp_path / "p", steps=300, learning_rate=1e38, quiet=True
        )
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize("env", CONTROLLERS)
def test_collected_qualities_lie_in_their_bands(env):
    for quality, low, high in [("medium", 35, 65), ("expert", 95, 105)]:
        about = varscape.collect(env, quality, 30_000, quiet=True).about
        ends = References(about["random_return"], about["expert_return"])
        assert low <= ends.score(about["behaviour_return"]) <= high
    task, rng = Task.named(env, {}), np.random.default_rng(0)
    without_noise = episode_returns(task, lambda rows: CONTROLLERS[env].act(rows, True), 300, rng)
    assert 35 <= references_of(task).score(without_noise.mean()) <= 65


@pytest.mark.parametrize(
    ("env", "quality"),
    [("CartPole-v1", "medium-replay"), ("NoisyGridworld", "medium"), ("Blackjack-v1", "random")],
)
def test_collecting_is_reproducible_and_minari_reads_it(env, quality, tmp_path):
    import minari

    options = {"quiet": True, "expert_return": 1 if env == "Blackjack-v1" else None}
    steps = 200 if env == "Blackjack-v1" else 3333
    first, second = (
        varscape.collect(env, quality, steps, tmp_path / name, **options) for name in "ab"
    )
    assert (len(first), first.fingerprint) == (steps, second.fingerprint)
    theirs = minari.MinariDataset(tmp_path / "a" / "data")
    assert theirs.total_steps == steps
    assert theirs[0].rewards.sum() == pytest.approx(first.returns()[0])


@pytest.mark.long
def test_a_study_beats_the_log_whatever_its_workers(tmp_path):
    study = {
        "dataset": {"environment": "CartPole-v1", "quality": "medium"},
        "agents": ["bc", "cql_u"],
        "experiment": {
            "n_steps": 12_000,
            "n_seeds": 1,
            "checkpoint_steps": [1001, 12_000],
            "measures": ["density"],
        },
    }
    both = varscape.run(study, tmp_path / "a", quiet=True, workers=2)
    assert both.runs["score"].tolist() == pytest.approx([50, 100], abs=12)
    assert both.runs["spearman"][1] > 0.2
    alone = varscape.run(study | {"agents": ["bc"]}, tmp_path / "b", quiet=True, workers=1)
    assert numbers(alone).equals(numbers(both)[:1][list(numbers(alone))])


def test_data_that_does_not_fit_is_refused_and_changed_data_gets_no_old_result(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "log.npz"
    study = {
        "dataset": {"path": str(path), "environment": "CartPole-v1"},
        "agents": ["bc"],
        "experiment": {"n_steps": 50, "n_seeds": 1},
    }

    def run(width, actions):
        np.savez(
            path,
            observations=rng.normal(size=(9, width)),
            actions=np.resize(actions, 9),
            rewards=np.ones(9),
        )
        return varscape.run(study, tmp_path, quiet=True, workers=1)

    with pytest.raises(InputError, match="have 3 columns, but CartPole-v1's have 4"):
        run(3, [0, 1])
    with pytest.raises(InputError, match="discrete, from 0 to 1"):
        run(4, [1, 2])
    first, second = (run(4, [0, 1]).runs["entropy"][0] for _ in range(2))
    assert abs(first - second) > 0
