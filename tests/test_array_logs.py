from collections import OrderedDict

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from varscape import InputError, load_dataset
from varscape.data import arrays as reader
from varscape.data.structured import named_cells

LENGTHS = np.array([3, 1, 4, 2])
ENDS = LENGTHS.cumsum()
EPISODE = np.repeat(np.arange(4), LENGTHS)
LAST = np.isin(np.arange(10), ENDS - 1)
ENDED = np.array([True, True, False, True])
TERMINALS = LAST & ENDED[EPISODE]
PATHS = np.random.default_rng(0).normal(size=(14, 2))  # with each episode's final observation
SEEN, NEXT = PATHS[np.arange(10) + EPISODE], PATHS[np.arange(10) + EPISODE + 1]
BARE = {"obs": SEEN, "actions": np.arange(10) % 2, "rewards": np.arange(10.0) + 1}
PLAIN = BARE | {"terminals": TERMINALS, "timeouts": LAST & ~TERMINALS}
WHOLE = PLAIN | {"next_obs": NEXT}


def saved(arrays, path):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def assert_same(found, expected):
    found, expected = load_dataset(found), load_dataset(expected)
    assert found.fingerprint == expected.fingerprint
    assert found.first.tolist() == expected.first.tolist()


def names(data):
    return [feature.name for feature in data.features]


MARKS = [
    {"episode_starts": np.roll(LAST, 1)},
    {"episode_starts": ENDS - LENGTHS},
    {"episode_ends": LAST},
    {"episode_ends": ENDS},
    {"episode_ends": ENDS - 1},
    {"episode_lengths": LENGTHS},
    {"episode": 7 - EPISODE},
    {"episode_id": 2**60 + EPISODE},
    {"trajectory_id": np.array([b"d", b"c", b"b", b"a"])[EPISODE]},
]


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize("marks", [*MARKS, {"episode_terminals": LAST}, {"dones": LAST}])
def test_every_way_of_marking_episodes_gives_the_same(tmp_path, marks, suffix):
    assert_same(saved(BARE | {"terminals": TERMINALS} | marks, tmp_path / f"d{suffix}"), PLAIN)


@pytest.mark.parametrize("marks", MARKS)
def test_marks_alone_leave_the_endings_to_the_user(marks):
    arrays = BARE | marks | {"rewards": LAST * 1.0}
    with pytest.raises(InputError, match="--episodes-end"):
        load_dataset(arrays)
    assert load_dataset(arrays, episodes_end="terminated").terminated.tolist() == LAST.tolist()


def test_episodes_of_one_step_are_whole():
    assert load_dataset(BARE | {"episode_starts": np.ones(10)}).rewards.sum() == 55


@given(st.permutations(range(10)))
def test_rows_with_an_episode_and_a_step_may_be_in_any_order(order):
    arrays = WHOLE | {"episode": EPISODE, "step": np.arange(10)}
    data = load_dataset({key: values[order] for key, values in arrays.items()})
    assert sorted(data.returns()) == [4, 6, 19, 26]
    assert (np.diff(data.rewards)[~data.last[:-1]] == 1).all()


def test_arrays_that_are_not_read_are_named_and_never_unpickled(tmp_path):
    more = {"episode_returns": [1.0], "infos": np.array([{}]), "states": SEEN}
    data = load_dataset(saved(PLAIN | more, tmp_path / "d.npz"))
    assert "Arrays that were not read: episode_returns, infos and states." in data.notes
    assert "not read" not in load_dataset(PLAIN).summary()


def test_namesakes_that_mark_no_episodes_are_left_unread(tmp_path):
    path = saved(PLAIN | {"episodes": 4, "episode_lengths": [3, 1]}, tmp_path / "d.npz")
    assert_same(path, PLAIN)
    assert "not read: episodes and episode_lengths." in load_dataset(path).summary()


@pytest.mark.parametrize(
    ("ours", "theirs"), [("f4", "f8"), ("f8", "f4"), ("f2", "f4"), ("f8", "f2"), (">f4", "f8")]
)
def test_precision_splits_no_episode(ours, theirs):
    arrays = BARE | {"obs": SEEN.astype(ours), "next_obs": NEXT.astype(theirs)}
    assert load_dataset(arrays).starts.tolist() == (ENDS - LENGTHS).tolist()


def test_a_gap_that_float32_would_hide_still_splits():
    clock = 1.7e9 + 1 + np.arange(10.0) + EPISODE
    assert load_dataset(BARE | {"obs": clock, "next_obs": clock + 1}).n_episodes == 4


def test_a_missing_observation_splits_no_episode(monkeypatch):
    monkeypatch.setattr(reader, "as_dataset", lambda rows: rows)
    monkeypatch.setattr("varscape.data.loading.with_repeated_cases", lambda rows: rows)
    seen, following = SEEN.copy(), NEXT.copy()
    seen[1, 0] = following[0, 0] = np.nan
    rows = load_dataset(BARE | {"obs": seen, "next_obs": following})
    assert rows.last.tolist() == LAST.tolist()
    assert np.isnan(rows.observations[1, 0])


def buffer_of(runs, blank):
    """As Stable-Baselines3 holds it: steps × environments, with `dones` set on timeouts too."""
    one = BARE | {"next_obs": NEXT, "dones": LAST, "timeouts": PLAIN["timeouts"]}
    one["actions"] = one["actions"][:, None]
    padded = {k: np.concatenate([x, np.zeros_like(x[:blank])]) for k, x in one.items()}
    shift = {key: (np.arange(10 + blank) < 10)[:, None] for key in ("obs", "next_obs")}
    return {
        key: np.stack([x + run * shift.get(key, 0) for run in range(runs)], 1)
        for key, x in padded.items()
    }


@pytest.mark.parametrize("blank", [0, 5])
@pytest.mark.parametrize("runs", [1, 3, 10])
@pytest.mark.parametrize("time_axis", [0, 1])
def test_runs_side_by_side_are_put_one_after_another(runs, blank, time_axis):
    stacked = {key: x.swapaxes(0, time_axis) for key, x in buffer_of(runs, blank).items()}
    expected = {
        key: np.concatenate([x + run * ("obs" in key) for run in range(runs)])
        for key, x in WHOLE.items()
    }
    assert_same(stacked, expected)
    assert ("had not filled" in load_dataset(stacked).summary()) == bool(blank)


def test_imitations_layout(tmp_path):
    arrays = {"obs": PATHS, "acts": BARE["actions"], "rews": BARE["rewards"], "terminal": ENDED}
    arrays |= {"indices": ENDS[:-1], "infos": np.full(10, {})}
    assert_same(saved(arrays, tmp_path / "d.npz"), WHOLE)


@pytest.mark.parametrize("parts", [{"": slice(2)}, {"_0": slice(1), "_1": slice(1, 2)}])
def test_d3rlpys_layout(tmp_path, parts):
    arrays = {"num_episodes": 12, "version": "2.1"}
    for i in range(12):
        rows = np.flatnonzero(i % 4 == EPISODE)
        arrays |= {f"observations_{i}{part}": SEEN[rows, at] for part, at in parts.items()}
        arrays |= {f"{key}_{i}": BARE[key][rows, None] for key in ("actions", "rewards")}
        arrays[f"terminated_{i}"] = ENDED[i % 4]
    expected = {key: np.concatenate([x] * 3) for key, x in PLAIN.items()}
    assert_same(saved(arrays, tmp_path / "d.h5"), expected)


def maze(lengths, leaves):
    """Walks that are not reset at the goal, and may leave it again. Every third never arrives."""
    rng, walks = np.random.default_rng(0), []
    for i, length in enumerate(lengths):
        clock = np.arange(length + 1)
        away = np.maximum(10 + i - clock, 0) + leaves * np.maximum(clock - 18 - i, 0)
        walks.append(away + 100 * (i % 3 == 2) + rng.uniform(0, 0.4, length + 1))
    seen = np.concatenate([walk[:-1] for walk in walks])
    return {
        "observations": seen,
        "next_observations": np.concatenate([walk[1:] for walk in walks]),
        "actions": rng.uniform(-1, 1, (len(seen), 2)),
        "rewards": (seen < 0.5) - 1.0,
        "terminals": seen < 0.5,
        "timeouts": np.isin(np.arange(len(seen)), np.cumsum(lengths) - 1),
    }


@pytest.mark.parametrize("leaves", [False, True])
@pytest.mark.parametrize("lengths", [[30] * 6, [26, 31, 29, 33, 28, 35]])
@pytest.mark.parametrize("lacks", ["", "timeouts", "next_observations"])
def test_terminals_on_every_step_at_the_goal_end_one_episode(lengths, leaves, lacks):
    data = load_dataset({k: x for k, x in maze(lengths, leaves).items() if k != lacks})
    assert data.n_episodes == data.first.sum() == 6
    assert data.returns()[[0, 1, 3, 4]].tolist() == [-10, -11, -13, -14]
    assert data.terminated.sum() == 4
    assert "antmaze" in data.summary()


def test_a_run_of_terminals_ends_one_episode_where_nothing_else_does():
    arrays = maze([30, 25], leaves=False)
    del arrays["timeouts"], arrays["next_observations"]
    assert load_dataset(arrays).returns().tolist() == [-10, -11]


@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize("longest", [2, 20])
def test_true_episodes_of_one_step_all_stay(longest, in_chunks):
    rng = np.random.default_rng(0)
    lengths = np.where(rng.random(300) < 0.7, 1, longest)
    clock = np.concatenate([np.arange(length) for length in lengths])
    terminals = np.append(clock[1:] == 0, True)
    timeouts = in_chunks & (np.arange(len(clock)) % 100 == 99)
    arrays = {"obs": clock, "next_obs": clock + 1, "actions": clock % 2, "rewards": 1.0 * terminals}
    data = load_dataset(arrays | {"terminals": terminals, "timeouts": timeouts})
    assert len(data) == len(clock)


GOAL = np.arange(10) % 3
STEPS = [{"goal": goal, "arm": {"xy": xy}} for goal, xy in zip(GOAL, SEEN, strict=True)]


@pytest.mark.parametrize(
    ("observations", "first", "expected"),
    [
        ({"goal": GOAL, "arm": {"xy": SEEN}}, STEPS[0], ["arm.xy_0", "arm.xy_1", "goal"]),
        (STEPS, STEPS[0], ["arm.xy_0", "arm.xy_1", "goal"]),
        (
            OrderedDict(z=SEEN, a=GOAL[:, None]),
            OrderedDict(z=SEEN[0], a=GOAL[:1]),
            ["z_0", "z_1", "a"],
        ),
        ((SEEN, GOAL), (SEEN[0], 0), ["obs_0_0", "obs_0_1", "obs_1"]),
        ([SEEN, GOAL], (SEEN[0], 0), ["obs_0_0", "obs_0_1", "obs_1"]),
        (list(zip(SEEN, GOAL, strict=True)), (SEEN[0], 0), ["obs_0_0", "obs_0_1", "obs_1"]),
        ((SEEN, {"goal": GOAL}), (SEEN[0], {"goal": 0}), ["obs_0_0", "obs_0_1", "obs_1.goal"]),
        (tuple(np.column_stack([SEEN, GOAL])), [*SEEN[0], 0], ["obs_0", "obs_1", "obs_2"]),
    ],
)
def test_parts_of_observations_have_the_names_of_one_observations_cells(
    observations, first, expected
):
    data = load_dataset(PLAIN | {"obs": observations})
    assert names(data) == expected
    assert named_cells(first) == dict(zip(expected, data.observations[0], strict=True))
    assert_same(data, PLAIN | {"obs": np.column_stack([SEEN, GOAL])})


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_groups_in_files_are_parts(tmp_path, suffix):
    arrays = {key: x for key, x in WHOLE.items() if "obs" not in key}
    for key, x in {"observations": SEEN, "next_observations": NEXT}.items():
        arrays |= {f"{key}/y": x[:, 1], f"{key}/arm/x": x[:, 0]}
    data = load_dataset(saved(arrays | {"infos/goal": GOAL}, tmp_path / f"d{suffix}"))
    assert names(data) == ["arm.x", "y"]
    assert "not read: infos" in data.summary()
    assert_same(data, WHOLE)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dones": LAST}, "'dones' does not say"),
        ({"not_done": ~LAST, "next_obs": NEXT}, "'not_done' does not say"),
        ({"is_first": np.roll(LAST, 1)}, "'is_first' does not say"),
        ({"episode_lengths": [3, 3]}, "does not divide the 10 steps"),
        ({"episode_starts": np.ones(11)}, "does not divide the 10 steps"),
        ({"rewards": np.ones((10, 3))}, "one number a step"),
        ({key: np.ones((5, 2, 1)) for key in BARE}, "which of those axes is time"),
        ({"obs": (SEEN, GOAL[1:])}, "differ in length"),
        ({"obs": {"a": SEEN}, "next_obs": {"b": NEXT}}, "different parts"),
        ({"obs": {"a": SEEN, "a_0": GOAL}}, "both be 'a_0'"),
        ({"obs": {"a": np.array(["x"] * 10)}}, "obs/a must be an array of numbers"),
        ({"obs": [*STEPS[1:], {}]}, "same parts at every step"),
        ({"obs": [SEEN[:3], SEEN[3:]]}, "must be an array of numbers"),
        ({"actions": {"a": GOAL}}, "actions must be an array of numbers"),
        ({"obs": np.full(10, np.inf)}, "observations, row 0, column 0 holds inf"),
        ({"rewards": np.full(10, np.nan)}, "rewards, row 0, column 0 holds nan"),
        ({"actions": np.full(10, np.nan)}, "actions, row 0, column 0 holds nan"),
    ],
)
def test_what_is_unclear_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        load_dataset(BARE | changes)


def test_a_damaged_archive_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "d.npz", **PLAIN)
    whole = (tmp_path / "d.npz").read_bytes()
    for damaged in (whole[:200], whole[:80] + bytes(40) + whole[120:], b""):
        (tmp_path / "d.npz").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_dataset(tmp_path / "d.npz")
