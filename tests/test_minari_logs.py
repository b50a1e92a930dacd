import json
from collections import OrderedDict

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

import varscape
from varscape import InputError, load_dataset
from varscape.collecting.dataset_task import DatasetTask
from varscape.core.settings import resolve
from varscape.data.structured import named_cells
from varscape.offline import family
from varscape.runs.budget import Budget, Member


class Signpost(gymnasium.Env):
    """One step, which pays for going where the sign points. Its keys are not in sorted order."""

    action_space = spaces.Discrete(2)

    def __init__(self, keys=("wind", "post")):
        post = spaces.Tuple([spaces.Discrete(2, start=5), spaces.Box(0, 1, ())])
        parts = {"wind": spaces.Box(-1, 1, (2,)), "post": post}
        self.observation_space = spaces.Dict(OrderedDict((key, parts[key]) for key in keys))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        reward = float(action == self.seen["post"][0] - 5)
        return self.observation_space.sample(), reward, True, False, {}


class Corridor(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self, pay=float, **others):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += 1
        return self.place, self.pay(action), self.place == 3, False, {}


@pytest.fixture
def register():
    before = set(gymnasium.registry)
    yield gymnasium.register
    for name in set(gymnasium.registry) - before:
        del gymnasium.registry[name]


def logged(env, folder, episodes=3, spec=None, **metadata):
    """Random play, stored by Minari itself. Returns the episodes' first observations."""
    space, buffers, firsts = env.observation_space, [], []
    env.action_space.seed(0)
    for seed in range(episodes):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not steps or not any(steps[-1][2:]):
            action = env.action_space.sample()
            observation, *outcome, _ = env.step(action)
            seen.append(observation)
            steps.append((action, *outcome))
        keys = ("actions", "rewards", "terminations", "truncations")
        columns = dict(zip(keys, map(np.array, zip(*steps, strict=True)), strict=True))
        stacked = concatenate(space, seen, create_empty_array(space, len(seen)))
        buffers.append(
            EpisodeBuffer(observations=stacked, infos={"cost": [0] * len(seen)}, **columns)
        )
        firsts.append(seen[0])
    storage = MinariStorage.new(folder, space, env.action_space)
    storage.update_episodes(buffers)
    if env.spec:
        metadata["env_spec"] = json.dumps(json.loads(env.spec.to_json()) | (spec or {}))
    storage.update_metadata(metadata)
    return firsts


def task_of(folder, **entry):
    return DatasetTask.of({"path": str(folder), **entry}, "dataset")


def test_parts_keep_their_names_and_the_spaces_order(tmp_path):
    firsts = logged(Signpost(), tmp_path, 5)
    data = load_dataset(tmp_path)
    assert [(f.name, f.categories) for f in data.features] == [
        *(("wind_0", ()), ("wind_1", ())),
        *(("post_0", ("5", "6")), ("post_1", ())),
    ]
    assert data.about["observations_by_key"] == ["post_0", "post_1", "wind_0", "wind_1"]
    assert data.notes == ["Arrays that were not read: infos/cost."]
    for row, first in zip(data.observations, firsts, strict=True):
        cells = named_cells(first)
        assert [cells[f.name] for f in data.features] == (row + np.array([0, 0, 5, 0])).tolist()


def test_a_policy_finds_its_parts_by_name_in_any_order(tmp_path, register):
    register("Signpost-v0", Signpost)
    logged(Signpost(), tmp_path, 60)
    policy = varscape.fit(tmp_path, steps=300, quiet=True)
    for keys in (["wind", "post"], ["post", "wind"]):
        played = varscape.evaluate(policy, "Signpost-v0", episodes=40, settings={"keys": keys})
        assert played.value > 0.9


def test_a_study_plays_a_dataset_of_parts(tmp_path, register):
    register("Signpost-v0", Signpost)
    logged(Signpost(), tmp_path / "d", 60, ref_min_score=0.5, ref_max_score=1.0)
    task = task_of(tmp_path / "d", environment={"name": "Signpost-v0", "keys": ["post", "wind"]})
    settings = resolve(family.declared_settings("cql"), family.task_defaults("cql", task), "cql")
    budget = Budget("steps", 300, log_interval=300, evaluation_episodes=40)
    assert family.train("cql", [Member(settings, 0)], task, budget)[0].metrics["score"] > 80


def test_numbered_columns_are_played_only_where_their_order_is_sure(tmp_path, register):
    register("Signpost-v0", Signpost)
    path = tmp_path / "flat.npz"
    np.savez(path, obs=np.eye(4), actions=[0, 1, 0, 1], rewards=np.ones(4))
    task = task_of(path, environment={"name": "Signpost-v0", "keys": ["post", "wind"]})
    assert task.name == "Signpost-v0"
    with pytest.raises(InputError, match="but Signpost-v0's are wind_0, wind_1, post_0 and post_1"):
        task_of(path, environment="Signpost-v0")


def test_a_part_that_is_no_number_is_named(tmp_path):
    space = spaces.Dict(x=spaces.Discrete(2), mission=spaces.Text(5))
    MinariStorage.new(tmp_path, space, spaces.Discrete(2))
    with pytest.raises(InputError, match="its part 'mission' is Text"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("entry", [{}, {"environment": "Pendulum-v1"}])
@pytest.mark.parametrize("settings", [{}, {"g": 8.0}])
def test_a_random_log_scores_about_nothing_in_its_own_environment(tmp_path, settings, entry):
    logged(gymnasium.make("Pendulum-v1", max_episode_steps=60, **settings), tmp_path, 30)
    task = task_of(tmp_path, **entry)
    assert task.settings == {"max_steps": 60, **settings}
    assert abs(task.behaviour_score) < 35


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("CartPole-v1", {"render_mode": "rgb_array"}, {}),
        ("CartPole-v1", {"max_episode_steps": -1}, {"max_steps": 10_000}),
        ("FrozenLake-v1", {}, {}),
        ("FrozenLake-v1", {"desc": ["SH", "FG"]}, {"desc": ["SH", "FG"]}),
        ("varscape/NoisyCartPole-v0", {"reward_noise": 2}, {"reward_noise": 2}),
    ],
)
def test_only_what_differs_from_the_registered_environment_is_set(tmp_path, name, given, expected):
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(name, **given))
    logged(env, tmp_path)
    assert task_of(tmp_path).settings == expected


def test_one_of_our_own_environments_keeps_its_settings(tmp_path):
    logged(gymnasium.make("varscape/RiverSwim-v0", max_episode_steps=7, n_states=3), tmp_path)
    mdp = task_of(tmp_path).mdp()
    assert (mdp.n_states, mdp.horizon) == (3, 7)


def test_references_are_used_only_where_they_were_measured(tmp_path):
    env = gymnasium.make("CartPole-v1", max_episode_steps=30)
    logged(env, tmp_path / "pole", ref_min_score=1.0, ref_max_score=29.0)
    assert task_of(tmp_path / "pole").references == (1, 29)
    longer = task_of(tmp_path / "pole", environment={"name": "CartPole-v1", "max_steps": 80})
    assert longer.references.expert == 80
    logged(gymnasium.make("FrozenLake-v1", map_name="8x8"), tmp_path / "lake")
    best = varscape.solve(varscape.FiniteEnv("FrozenLake8x8-v1", max_steps=100)).start_value
    assert task_of(tmp_path / "lake").references.expert == pytest.approx(
        best
    )  # not the small lake's


def test_a_wrapper_is_not_silently_left_out(tmp_path):
    logged(gymnasium.wrappers.ClipReward(gymnasium.make("CartPole-v1"), 0, 0.5), tmp_path)
    for entry in ({}, {"environment": "CartPole-v1"}):
        with pytest.raises(InputError, match="logged in CartPole-v1 with the wrapper ClipReward"):
            task_of(tmp_path, **entry)
    assert not task_of(tmp_path, environment={"name": "CartPole-v1"}).fits_dataset


def test_no_code_that_a_dataset_names_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "theirs.py").write_text("open('ran', 'w').close()")
    stated = [
        ({"id": "theirs:Pole-v0"}, {}),
        ({"id": "theirs.py"}, {}),
        ({"id": "varscape/RiverSwim-v0", "kwargs": {"name": "theirs.py"}}, {}),
        ({"id": "varscape/NoisyCartPole-v0", "kwargs": {"name": "theirs:Pole-v0"}}, {}),
        ({"kwargs": {"model": [{"class": "theirs:Model"}]}}, {}),
        ({"additional_wrappers": [{"name": "W", "entry_point": "theirs:W", "kwargs": {}}]}, {}),
        ({}, {"varscape": {"environment": "CartPole-v1", "settings": {"name": "theirs.py"}}}),
    ]
    for number, (spec, metadata) in enumerate(stated):
        logged(gymnasium.make("CartPole-v1"), tmp_path / f"d{number}", 1, spec, **metadata)
        if number == 0:  # such an id is dropped, which leaves a log with no simulator
            assert not task_of(tmp_path / f"d{number}").has_environment
            continue
        with pytest.raises(InputError, match="`environment`"):
            task_of(tmp_path / f"d{number}")
    logged(gymnasium.make("CartPole-v1"), tmp_path / "d", 1, {"entry_point": "theirs:Pole"})
    assert task_of(tmp_path / "d").references.expert == 500
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "registration",
    [
        {"entry_point": Corridor},
        {"entry_point": lambda **settings: Corridor(), "vector_entry_point": Corridor},
        {"entry_point": Corridor, "kwargs": {"pay": lambda action: 2.0 * action}},
    ],
)
def test_collecting_in_an_environment_registered_by_its_class(tmp_path, register, registration):
    register("Corridor-v0", **registration)
    data = varscape.collect("Corridor-v0", "random", 30, tmp_path / "d", quiet=True)
    assert (len(data), data.n_episodes) == (30, 10)
    assert task_of(tmp_path / "d", expert_return=9).references.expert == 9


def test_collecting_without_a_known_expert_prints_no_score(cli, tmp_path):
    printed = cli("collect", "Blackjack-v1", "--quality", "random", "--steps", 20, "--out", "d")
    assert "against a random policy's" in printed.stdout
    assert all(feature.categories for feature in load_dataset(tmp_path / "d").features)
