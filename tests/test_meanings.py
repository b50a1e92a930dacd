"""Each column of a log means what its author meant, from `fit` and `map` to `act` and ONNX."""

import io
import json
from datetime import date
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import varscape
from varscape import InputError, load_dataset
from varscape.data.outliers import tame

CASES = Path(__file__).parent / "cases"


def stepped(steps, **columns):
    """The observations, in the order of `steps`, which are given in their true order."""
    log = pd.DataFrame({"episode": 1, "step": steps, "obs": range(len(steps))})
    log = log.assign(action="a", reward=1, next_obs=0)[::-1]
    return load_dataset(log, **columns).observations[:, 0].tolist()


def test_day_first_steps():
    data = load_dataset(CASES / "day_first.csv")
    assert [*data.observations[:, 0], data.next_observations[-1, 0]] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "steps",
    [
        ["02:50 +02:00", "02:05 +01:00"],
        ["2026-10-25 02:50 +02:00", "2026-10-25 02:05 +01:00"],
        ["2026-10-25 02:50:00 CEST", "2026-10-25 02:05:00 CET"],
        ["2026-11-01 01:50:00 EDT", "2026-11-01 01:05:00 EST"],
        ["1/4/2027 11:00 AM", "1/4/2027 12:30 PM", "1/4/2027 1:00 PM"],
        ["01", "02", "10"],
        ["1799000000000001", "1799000000000002"],
        ["12/31/26", "01/01/27"],
        ["01/02/27", "02/02/27", "03/02/27"],
        ["31.12.2026", "1.1.2027"],
        pd.date_range("2026-10-25 00:30Z", periods=3, freq="45min").tz_convert("Europe/Paris"),
    ],
    ids=lambda steps: str(steps[0]),
)
def test_steps_are_put_in_their_true_order(steps):
    assert stepped(steps) == [*range(len(steps))]


@pytest.mark.parametrize(
    ("steps", "date_format"),
    [(["02/01/27", "01/02/27"], "%d/%m/%y"), (["27-01-31", "27-02-01"], "%y-%m-%d")],
)
def test_steps_whose_order_depends_on_the_reading_are_asked_about(steps, date_format):
    with pytest.raises(InputError, match="--date-format"):
        stepped(steps)
    assert stepped(steps, date_format=date_format) == [0, 1]


@pytest.mark.parametrize("separator", "\t;|,")
def test_what_may_be_thousands_is_asked_about(file, separator):
    path = file((CASES / "thousands.tsv").read_text().replace("\t", separator))
    for read in (varscape.landscape, load_dataset):
        with pytest.raises(InputError, match=r"'2\.100' may have .* --decimal"):
            read(path)
    assert varscape.landscape(path, decimal=",").table["mean"].tolist() == [925, 2000]


@pytest.mark.parametrize(
    ("name", "labels"), [("versions.csv", ("1.1", "1.10", "1.2")), ("offers.csv", ("$5", "10%"))]
)
def test_actions_that_look_like_numbers(name, labels):
    assert load_dataset(CASES / name).action_space.labels == labels
    assert tuple(varscape.landscape(CASES / name).table["action"]) == labels


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("1.9 1.10", ("1.10", "1.9")),
        ("0.10 0.25", (0.1, 0.25)),
        ("1 1.0 2.0", (1, 2)),
        ("1 01", ("01", "1")),
        ("TRUE FALSE", (False, True)),
        ("9007199254740993 9007199254740992", (9007199254740992, 9007199254740993)),
        ("1 2 " * 100 + "control", ("1", "2", "control")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_no_two_actions_merge_and_none_splits(file, written, labels):
    path = file("action,reward\n" + "".join(f"{x},1\n" for x in written.split()))
    assert repr(load_dataset(path).action_space.labels) == repr(labels)
    assert tuple(varscape.landscape(path).table["action"]) == labels


def test_numpys_header(tmp_path):
    data = load_dataset(CASES / "numpy_header.csv")
    assert [feature.name for feature in data.features] == ["obs_heat", "obs_load"]
    rows = np.loadtxt(CASES / "numpy_header.csv", delimiter=",")
    np.savetxt(tmp_path / "log.txt", rows, header="obs_heat obs_load action reward")
    assert load_dataset(tmp_path / "log.txt").fingerprint == data.fingerprint


@pytest.mark.parametrize(
    ("spelling", "factor"), [("€ {:.2f}", 1), ("{:.1f} kg", 1), ("{:g}%", 0.01), ("${:,.2f}", 1)]
)
def test_amounts_are_numbers(spelling, factor):
    amounts = np.arange(300) * 12.5
    cells = list(map(spelling.format, amounts))
    log = pd.DataFrame({"obs": cells, "action": "a", "reward": cells})
    data = load_dataset(log)
    assert data.observations[:, 0] == pytest.approx(amounts * factor)
    assert data.rewards == pytest.approx(amounts * factor)
    assert varscape.landscape(log, state="obs", bins=3).table["n"].tolist() == [100] * 3


def test_dates_are_binned_as_times():
    days = pd.date_range("2027-01-01", periods=61).strftime("%d/%m/%Y")
    log = pd.DataFrame({"day": [*days, None], "action": "a", "reward": 1})
    table = varscape.landscape(log, state="day", bins=2).table
    assert table["day"].tolist() == ["[2027-01-01, 2027-01-31]", "(2027-01-31, 2027-03-02]", None]


@pytest.mark.parametrize(
    "cells", [map("user{}".format, range(999)), [f"u{i // 3}" for i in range(999)]]
)
def test_an_id_is_asked_about(cells):
    log = pd.DataFrame({"obs": list(cells), "action": 0, "reward": 0})
    with pytest.raises(InputError, match=r"looks like an id .* --categorical obs"):
        load_dataset(log)
    assert len(load_dataset(log, categorical="obs").features[0].categories) == log["obs"].nunique()


def test_product_numbers_are_asked_about():
    log = pd.DataFrame({"action": 2000 + np.arange(1600) % 160, "reward": 0})
    switches = pd.DataFrame({"action_0": [0, 1], "action_1": [1, 0], "reward": 0})
    arrays = {"observations": log[["reward"]], "actions": log["action"], "rewards": log["reward"]}
    for source in (log, switches, arrays):
        with pytest.raises(InputError, match="--action-type discrete"):
            load_dataset(source)
    assert load_dataset(log, action_type="discrete").action_space.labels == (*range(2000, 2160),)


def test_a_rare_fraction_among_objects_counts():
    rewards = pd.Series([0] * 50_000, dtype=object)
    rewards[7::5_000] = 0.49
    log = pd.DataFrame({"action": "a", "reward": rewards})
    assert load_dataset(log).rewards.sum() == pytest.approx(4.9)
    assert varscape.landscape(log).table["mean"][0] * len(log) == pytest.approx(4.9)


def test_rewards_on_last_rows_count_or_are_asked_about():
    log = pd.DataFrame({"episode": np.repeat(range(20), 3), "obs": range(60), "action": 0})
    log["reward"] = np.tile([0, 0, 1], 20)
    arrays = {"observations": log[["obs"]], "actions": log["action"], "rewards": log["reward"]}
    survival = log.assign(reward=1).drop(index=[0, 3])
    for source in (log, log.assign(terminated=0), arrays | {"episode": log["episode"]}, survival):
        with pytest.raises(InputError, match="--episodes-end terminated"):
            load_dataset(source)
        assert load_dataset(source, episodes_end="terminated").terminated.sum() == 20
        assert not load_dataset(source, episodes_end="truncated").terminated.any()


def test_too_many_inputs_are_refused_before_any_training():
    columns = {f"obs_{i}": np.arange(9_500) for i in range(11)}
    log = pd.DataFrame(columns).assign(action=0, reward=0)
    with pytest.raises(InputError, match="104,500 inputs, past the limit of 100,000"):
        varscape.fit(log, categorical="obs_*", quiet=True)


def test_wildcards_pass_over_columns_with_other_roles():
    log = pd.DataFrame(1, [0], ["User Age", "user_action", "next_user_age", "reward"])
    data = load_dataset(log, obs="*user_*", action="user_action")
    assert data.about["columns"]["obs"] == ["User Age"]
    assert data.about["columns"]["next_obs"] == ["next_User Age"]
    assert varscape.landscape(log, "user_action", state="user_*").table.columns[0] == "User Age"
    with pytest.raises(InputError, match="no column like 'item_"):
        load_dataset(log, obs="item_*", action="user_action")


def test_a_missing_state_is_a_state(file, cli, tmp_path):
    log = "tier,site,action,reward\n1,,a,1\n,x,a,2\nNA,x,a,4\n2,x,,9\n"
    cli("map", "-", "--state", "tier,site", "--out", "map", "--drop-invalid", stdin=log)
    table = (tmp_path / "map/landscape.csv").read_text().splitlines()
    assert [row.split(",")[:5] for row in table[1:]] == [
        ["1", "", "a", "1", "1.0"],
        ["", "x", "a", "2", "3.0"],
    ]
    assert "tier = (missing)" in (tmp_path / "map/report.html").read_text()
    with pytest.raises(InputError, match="row 4 below the header, column 'action' is empty"):
        varscape.landscape(file(log), state="tier")


@pytest.mark.parametrize(
    ("wild", "count"), [([999_999], 1), ([-999] * 600, 600), ([1e4, -1e9, 1e30], 3), ([9], 0)]
)
def test_wild_cells_are_told_from_tails(wild, count):
    rng = np.random.default_rng(0)
    for usual in (rng.normal(1, 1, 3_000), rng.integers(2, size=3_000).astype(float)):
        assert len(tame(np.append(usual, wild))) == 3_000 + len(wild) - count
    for sound in (
        rng.lognormal(0, 2, 3_000),
        np.append([0.01], rng.random(90) + 9).tolist() + [0] * 3_000,
    ):
        assert len(tame(np.array(sound))) == len(sound)


def customers(rows, seed):
    """Calling pays if the age is missing. Otherwise it pays after noon, or else for the dear."""
    rng = np.random.default_rng(seed)
    age = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40, 10, rows).astype(np.float32))
    seconds, price = rng.integers(3_600, size=rows), rng.integers(1, 2_000, rows) / 4
    tier = rng.choice([1, 2, np.nan], rows)
    gain = np.where(np.isnan(age), 1, np.where(tier == 2, price / 250 - 1, seconds / 1_800 - 1))
    time = pd.Timestamp("2027-01-13 11:30") + pd.to_timedelta(seconds, "s")
    action = rng.random(rows) < 0.5
    log = pd.DataFrame({"obs_age": age, "obs_time": time, "obs_price": price, "obs_tier": tier})
    return log.assign(action=action, reward=action * gain + rng.normal(0, 0.1, rows)), gain


def as_written(log):
    return log.assign(
        obs_time=log["obs_time"].dt.strftime("%d/%m/%Y %H:%M:%S"),
        obs_price=[f"{x:.2f} €".replace(".", ",") for x in log["obs_price"]],
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("customers"), customers(6_000, 0)[0]
    log.loc[5, "obs_price"] = 999_999_999
    as_written(log).to_csv(folder / "log.csv", sep=";", index=False)
    policy = varscape.fit(folder / "log.csv", categorical="obs_tier", quiet=True)
    return policy.save(folder / "policy.safetensors")


def test_every_door_gives_the_same_good_actions(saved, tmp_path):
    policy, (new, gain) = varscape.load_policy(saved), customers(500, 1)
    found = policy.predict(new)
    actions = found["action"].tolist()
    assert np.mean(np.array(actions) * gain) > 0.95 * gain.clip(0).mean()
    assert found["supported"].mean() > 0.85
    backwards = as_written(new)[new.columns[::-1]]
    backwards.to_csv(tmp_path / "new.csv", index=False)
    tables = [tmp_path / "new.csv", backwards, pl.from_pandas(backwards), pa.table(backwards)]
    tables += [backwards.to_dict("records"), backwards.to_dict("list"), backwards.to_records()]
    for table in tables:
        pd.testing.assert_frame_equal(policy.predict(table), found, atol=1e-5)
    for rows in (
        new.to_dict("records"),
        backwards.itertuples(),
        (x for _, x in backwards.iterrows()),
    ):
        assert repr(list(map(policy.act, rows))) == repr(actions)
    for row in (backwards[3:4], pl.from_pandas(backwards)[3], pa.table(backwards)[3:4]):
        assert policy.decide(row) == pytest.approx(found.iloc[3].tolist(), rel=1e-4)
    assert policy.predict(backwards.iloc[3])["value"].item() == pytest.approx(
        found["value"][3], rel=1e-4
    )
    model = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "p.onnx"))
    for tiers in (new["obs_tier"].map(str), new["obs_tier"].map({1: "1", 2: "2"}).fillna("")):
        inputs = {
            "observations": new[["obs_age", "obs_price"]].to_numpy(np.float32),
            "precise_observations": new[["obs_time"]].to_numpy("M8[s]").astype(float),
            "categories": tiers.to_numpy(object)[:, None],
        }
        assert model.run(None, inputs)[0].tolist() == actions


def test_the_policy_remembers_how_its_log_was_written(saved):
    policy = varscape.load_policy(saved)
    expected = policy.decide([None, date(2027, 2, 1), 1_250, 2])
    row = {"obs_age": "", "obs_time": "01/02/2027", "obs_price": "1.250 €", "obs_tier": "2.0"}
    assert policy.decide(row) == expected
    assert policy.predict([row]).iloc[0].tolist() == pytest.approx(expected)
    assert not policy.decide([40, "13/01/2027 12:00", None, 1]).supported
    for wrong in (
        {"obs_price": "$5"},
        {"obs_time": "soon"},
        {"obs_time": 46_390},
        {"obs_time": "1800000000000"},
        {"obs_time": "09:30"},
        {"obs_age": "2027-01-01"},
    ):
        for door in (policy.act, policy.predict):
            with pytest.raises(InputError, match=next(iter(wrong))):
                door(row | wrong)


def test_predict_keeps_one_row_for_each(saved, cli):
    rows = "id,obs_age,obs_time,obs_price,obs_tier\n007,,,,\n"
    rows += "8,old,2027-01-13,1,1\n9,3,2027-01-13,1,1\n"
    assert "--drop-invalid" in cli("predict", saved, "-", stdin=rows, status=2).stderr
    done = cli("predict", saved, "-", "--keep", "id", "--drop-invalid", stdin=rows)
    printed = pd.read_csv(io.StringIO(done.stdout), dtype=str)
    assert printed["id"].tolist() == ["007", "8", "9"]
    assert printed.notna().sum(axis=1).tolist() == [6, 1, 6]
    assert "invalid cell: 1." in done.stderr
    bare = io.StringIO(rows.replace("old", "4"))
    pd.read_csv(bare).drop(columns="id").to_csv(path := saved.parent / "bare.csv", index=False)
    assert len(varscape.load_policy(saved).predict(path)) == 3


def test_evaluate_takes_fits_flags(saved, cli):
    new, gain = customers(2_000, 2)
    log = new.rename(columns={"reward": "profit"}).assign(p=0.5).to_csv(index=False)
    flags = ["--reward", "profit", "--propensity", "p", "--json"]
    found = json.loads(cli("evaluate", saved, "--data", "-", *flags, stdin=log).stdout)
    assert found["low"] < gain.clip(0).mean() < found["high"]


def test_epoch_seconds_keep_their_digits_in_onnx(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"obs": 1.8e9 + rng.integers(600, size=2_000), "action": rng.choice(["1", "2"], 2_000)}
    )
    log["reward"] = (log["obs"] > 1.8e9 + 300) == (log["action"] == "2")
    policy = varscape.fit(log, quiet=True)
    model = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "p.onnx"))
    (actions,) = model.run(None, {"precise_observations": log[["obs"]].to_numpy()})
    assert actions.tolist() == policy.predict(log)["action"].tolist()
    assert set(actions) == {"1", "2"}


def test_a_next_observation_has_the_same_unit():
    log = pd.DataFrame({"obs": ["5 kg"], "next_obs": ["6000 g"], "action": "a", "reward": 1})
    with pytest.raises(InputError, match=r"obs \(kg\) and next_obs \(g\) need the same unit"):
        load_dataset(log)


def test_months_as_numbers_leave_no_gap_and_a_row_without_an_episode_no_twin():
    log = pd.DataFrame({"episode": 1, "step": [202611, 202612, 202701, 202702], "obs": range(4)})
    log = log.assign(action="a", reward=1, terminated=[0, 0, 0, 1])
    assert load_dataset(log).n_episodes == 1
    log = log.assign(episode=[1, 1, None, 2], step=[0, 1, 0, 1], terminated=[0, 1, 0, 1])
    assert load_dataset(log, drop_invalid=True).observations[:, 0].tolist() == [0, 1, 3]


@pytest.mark.parametrize("metric", ["Regret", "val_loss", "RMSE"])
def test_a_loss_is_better_when_lower(metric):
    scores = pd.DataFrame({"agent": [*"aaabbb"], "seed": [0, 1, 2] * 2, metric: [1, 2, 1, 9, 8, 9]})
    assert varscape.compare(scores, metric).comparisons[0].finding.startswith("a has the lowest")
