import json

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varscape
from varscape import InputError, load_dataset

LOG = pd.DataFrame(
    {
        "episode": ["a", "a", "a", "b", "b", "b"],
        "step": [0, 1, 2, 0, 1, 2],
        "obs": [1.5, 2.5, 3.5, 4.5, 5.5, 6.5],
        "action": [10, 20, 10, 20, 10, 20],
        "reward": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
        "terminated": [0, 0, 1, 0, 0, 0],
    }
)


def transitions(data):
    """Sorted (observation, reward, next observation or None, truncated)."""
    following = np.where(data.terminated, None, data.next_observations[:, 0])
    return sorted(
        zip(data.observations[:, 0], data.rewards, following, data.truncated, strict=True)
    )


EXPECTED = [
    (1.5, 1, 2.5, False),
    (2.5, 2, 3.5, False),
    (3.5, 3, None, False),
    (4.5, 4, 5.5, False),
    (5.5, 5, 6.5, True),
]


@given(st.permutations(range(6)))
def test_shuffled_rows_give_the_same_episodes_and_no_false_ending(order):
    assert transitions(load_dataset(LOG.iloc[order])) == EXPECTED


def test_episodes_are_told_apart_by_id_alone_or_by_flags_alone():
    interleaved = LOG.iloc[[0, 3, 1, 4, 2, 5]].drop(columns="step")
    assert transitions(load_dataset(interleaved)) == EXPECTED
    assert transitions(load_dataset(LOG.drop(columns="episode"))) == EXPECTED
    assert not load_dataset(LOG.drop(columns="terminated")).terminated.any()


def test_steps_may_be_times():
    timed = LOG.assign(step=[f"2027-01-0{3 + day} 09:00" for day in LOG["step"]])
    assert transitions(load_dataset(timed[::-1])) == EXPECTED


def test_a_spreadsheets_file_gives_the_clean_result(tmp_path):
    saved = LOG.assign(terminated=LOG["terminated"].map({0: "FALSE", 1: "TRUE"})).rename(
        columns=str.upper
    )
    text = saved.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    (tmp_path / "log.csv").write_text(f"\ufeffMy log\r\n\r\n{text};;;;;\r\n", newline="")
    assert load_dataset(tmp_path / "log.csv").fingerprint == load_dataset(LOG).fingerprint


def test_a_one_step_truncated_episode_is_one_transition():
    data = load_dataset(
        pd.DataFrame({"obs": [1], "next_obs": [2], "action": [0], "reward": [5], "truncated": [1]})
    )
    assert transitions(data) == [(1, 5, 2, True)]


@pytest.mark.parametrize("labels", [(10, 20), (-1, 1), ("left", "right"), ("007", "008")])
def test_actions_keep_their_labels(labels):
    assert load_dataset(LOG.assign(action=list(labels) * 3)).action_space.labels == labels


def test_whole_numbers_say_how_they_were_read():
    log = LOG.assign(action=[14.0, 6.0] * 3)
    assert "read as discrete" in load_dataset(log).summary()
    assert load_dataset(log, action_type="continuous").action_space.high == (14,)


@pytest.mark.parametrize(
    ("column", "value"),
    [(c, x) for c in ("obs", "reward", "action") for x in (np.nan, np.inf, 1e300)][1:],
)
def test_a_bad_cell_is_named_and_dropping_it_bridges_nothing(column, value):
    log = pd.concat(
        [LOG, LOG[3:].assign(episode="c", obs=[7.5, 8.5, 9.5])]
        + [LOG[:3].assign(episode=str(i), obs=99) for i in range(9)],
        ignore_index=True,
    )
    log = log.astype({column: float}).drop(columns="step")
    log.loc[7, column] = value
    with pytest.raises(InputError, match=f"row 8, column '{column}'"):
        load_dataset(log)
    data = load_dataset(log, drop_invalid=True)
    assert [step for step in transitions(data) if step[0] != 99] == EXPECTED
    assert "Rows dropped for an invalid cell: 1." in data.summary()


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.assign(step=0), "rows 1 and 2 have the same episode and step"),
        (LOG.rename(columns={"terminated": "done"}), "--terminated done"),
        (LOG.rename(columns={"obs": "speed"}), "--obs, from: speed"),
        (LOG.assign(action=["Left", "left", "right"] * 2), "both 'Left' and 'left'"),
        (LOG.assign(propensity=0), "a probability above 0"),
        (
            pd.DataFrame({"obs": [f"u{i}" for i in range(10_001)], "action": 0, "reward": 0}),
            "limit of 10,000",
        ),
    ],
)
def test_what_is_unclear_is_refused(log, message):
    with pytest.raises(InputError, match=message):
        load_dataset(log)


@pytest.mark.parametrize(
    "extras", [("timeouts",), ("next_observations",), ("timeouts", "next_observations")]
)
def test_d4rl_files_give_the_same_transitions(tmp_path, extras):
    rows = LOG.iloc[[3, 4, 5, 0, 1, 2]]
    arrays = {
        "observations": rows[["obs"]],
        "actions": rows["action"],
        "rewards": rows[["reward"]],
        "terminals": rows["terminated"],
    }
    more = {"timeouts": [0, 0, 1, 0, 0, 0], "next_observations": rows[["obs"]] + 1}
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.update(
            {key: np.array(x) for key, x in (arrays | {k: more[k] for k in extras}).items()}
        )
    with_last = [*EXPECTED[:4], (5.5, 5, 6.5, False), (6.5, 6, 7.5, True)]
    assert transitions(load_dataset(tmp_path / "d.hdf5")) == (
        with_last if "next_observations" in extras else EXPECTED
    )


def test_an_object_array_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "d.npz", observations=np.array([{}]), actions=[0], rewards=[0])
    with pytest.raises(InputError, match="object array"):
        load_dataset(tmp_path / "d.npz")


@pytest.fixture
def minari_folder(tmp_path):
    varscape.collect("CartPole-v1", "random", 100, tmp_path / "mine" / "pole-v0", quiet=True)
    return tmp_path / "mine" / "pole-v0"


def test_minari_episodes_are_not_shifted(minari_folder, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(minari_folder.parents[1]))
    data = load_dataset("mine/pole-v0")
    with h5py.File(minari_folder / "data" / "main_data.hdf5", "a") as file:
        for number in range(data.n_episodes):
            seen = file[f"episode_{number}/observations"][()]
            assert np.array_equal(data.observations[data.episode == number], seen[:-1])
            assert np.array_equal(data.next_observations[data.episode == number], seen[1:])
        seen = file["episode_2"].pop("observations")[()]
        file["episode_2/observations"] = seen[:-1]
    with pytest.raises(InputError, match="episode 2 has"):
        load_dataset(minari_folder)


def test_minari_metadata_without_spaces_is_refused(minari_folder):
    path = minari_folder / "data" / "metadata.json"
    metadata = json.loads(path.read_text())
    del metadata["observation_space"], metadata["varscape"]
    path.write_text(json.dumps(metadata | {"dataset_id": "theirs-v0"}))
    with pytest.raises(InputError, match="lacks observation_space"):
        load_dataset(minari_folder)
    with pytest.raises(InputError, match="will not be replaced"):
        varscape.collect("CartPole-v1", "random", 100, minari_folder, quiet=True)


@pytest.mark.parametrize("column", ["obs", "action"])
@pytest.mark.parametrize("spell", [list, str, lambda row: str(row.tolist())])
def test_a_column_of_lists_is_not_taken_for_labels(column, spell):
    vectors = np.random.default_rng(0).normal(size=(50, 3))
    log = pd.DataFrame({"obs": 0, "action": 0, "reward": range(50)})
    log[column] = list(map(spell, vectors))
    with pytest.raises(InputError, match=f"'{column}' holds lists of numbers"):
        load_dataset(log)


def test_missing_numbers_as_r_writes_them():
    log = pd.DataFrame({"obs": ["1", "2", "NA"], "action": 0, "reward": 0})
    np.testing.assert_equal(load_dataset(log).observations[:, 0], [1, 2, np.nan])
    with pytest.raises(InputError, match="row 3, column 'action' holds 'NA'"):
        load_dataset(log.assign(action=log["obs"]))
    assert load_dataset(log, categorical="obs").features[0].categories == ("1", "2", "NA")
    actions = load_dataset(log.assign(obs=0, action=log["obs"]), action_type="discrete")
    assert actions.action_space.labels == ("1", "2", "NA")
