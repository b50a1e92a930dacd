"""Policies from one-step logs whose truth is known."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from policy_calibration import crossing, made, nothing, targeted
from safetensors.numpy import load_file

import varscape
from varscape.rewards.examples import Examples
from varscape.rewards.networks import Networks
from varscape.rewards.stacking import are_flat

OBS = ["x", "y", "z", "segment"]


def fit(rows, out=None, **flags):
    return varscape.fit(rows, out, **{"obs": OBS, "quiet": True} | flags)


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    log, folder = made(0, crossing(1.0)), tmp_path_factory.mktemp("crossed")
    return log, fit(log.rows, folder), folder


def test_it_finds_who_should_get_what_and_says_so(crossed):
    log, policy, folder = crossed
    found = policy.predict(log.test, all_actions=True)
    assert log.regret(found["action"]) < 0.01
    assert found["value"].mean() == pytest.approx(log.value(found["action"]), abs=0.06)
    assert (found["action"] == found[["value_0", "value_1"]].to_numpy().argmax(axis=1)).all()
    assert found["aleatoric_std"].median() == pytest.approx(1, abs=0.07)
    errors = found["value"] - log.means[np.arange(len(found)), found["action"]]
    assert (abs(errors) < 2 * found["epistemic_std"]).mean() > 0.9
    rules = policy.explain()
    assert all(rule.startswith("x ") for rule in rules["rule"])
    assert set(rules["action"]) == {0, 1}
    assert rules["share"].sum() == pytest.approx(1)
    best = varscape.evaluate(policy, data=log.rows).against
    assert rules["share"] @ rules["gain"] == pytest.approx(
        varscape.evaluate(policy, data=log.rows, against=best).gain
    )
    page = (folder / "report.html").read_text()
    assert "The policy is better than giving everyone" in page
    assert "What matters" in page


def test_it_loads_without_jax_and_holds_none_of_the_rows(crossed):
    log, policy, folder = crossed
    code = f"""import sys, varscape
print(varscape.load_policy({str(folder)!r}).decide([2, 0, 0, "s1"]).value, "jax" in sys.modules)"""
    value, has_jax = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (float(value), has_jax) == (policy.decide([2, 0, 0, "s1"]).value, "False")
    assert (
        policy.support.distance(
            policy.encoding.states(varscape.load_dataset(log.rows, obs=OBS).observations)
        ).min()
        > 0.01
    )
    assert (
        max(
            max(array.shape, default=0)
            for array in load_file(folder / "policy.safetensors").values()
        )
        < 500
    )


def test_the_order_of_the_rows_changes_nothing(crossed):
    log, policy, _ = crossed
    again = fit(log.rows.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(again.predict(log.test[:99]), policy.predict(log.test[:99]))


def test_the_best_looking_of_many_actions_is_not_overvalued():
    for seed in range(3):
        log = made(seed, nothing(20))
        found = fit(log.rows).predict(log.test[:500])
        assert abs(found["value"].mean()) < 0.1  # the best raw mean is about 0.15
        assert (abs(found["value"]) < 2 * found["epistemic_std"]).all()


def test_a_well_measured_winner_keeps_its_value_beside_a_wild_action():
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=3_000)
    reward = np.where(action == 0, 10, 50 * action * (rng.random(3_000) < 0.05))
    policy = varscape.fit(pd.DataFrame({"action": action, "reward": reward}), quiet=True)
    assert policy.decide([])[:2] == (0, pytest.approx(10, abs=0.1))


@pytest.mark.parametrize("never", [lambda x: x["segment"] == "s3", lambda x: x["x"] + x["z"] > 1])
def test_an_action_is_not_recommended_where_it_was_never_tried(never, tmp_path):
    def chances(cases):
        return np.where(never(cases).to_numpy()[:, None], [1, 0], 0.5)

    log = made(1, lambda cases: nothing(2)(cases) + np.array([0, 1]), chances)
    policy, test = fit(log.rows.drop(columns="propensity")), log.test[:3_000]
    found = policy.predict(test, all_actions=True)
    assert found["action"][never(test)].mean() < 0.05
    assert found["action"][~never(test)].mean() > 0.85
    assert found["value_1"].isna().equals(found["action"] == 0)
    assert (exported(policy, test, tmp_path) == found["action"]).mean() > 0.999
    everyone = varscape.evaluate("action:1", data=log.rows, obs=OBS)
    assert everyone.value is None
    assert "had no chance" in everyone.reason


def exported(policy, cases, folder, **more):
    model = onnxruntime.InferenceSession(varscape.export(policy, folder / "policy.onnx"))
    inputs = {
        "observations": cases[OBS[:3]].to_numpy("f"),
        "categories": cases[["segment"]].to_numpy(object),
    }
    return model.run(None, inputs | more)[0]


def test_allowed_actions_and_costs(tmp_path, cli):
    def chances(cases):
        return np.where((cases["z"] > 0).to_numpy()[:, None], [0.5, 0.5, 0], 1 / 3)

    log = made(2, lambda cases: nothing(3)(cases) + np.array([0, 1, 3]), chances)
    rows, test = (x.assign(may=np.where(x["z"] > 0, "0|1", "")) for x in (log.rows, log.test[:200]))
    rows.to_csv(tmp_path / "log.csv", index=False)
    cli(
        "fit",
        "log.csv",
        "--obs",
        ",".join(OBS),
        "--allowed",
        "may",
        "--cost",
        "1=2",
        "--cost",
        "2=1",
        "--out",
        "p",
    )
    policy = varscape.load_policy(tmp_path / "p")
    found = policy.predict(test)
    assert (found["action"] == np.where(test["z"] > 0, 0, 2)).all()
    assert found.groupby("action")["value"].mean().tolist() == pytest.approx([0, 2], abs=0.15)
    mask = np.column_stack([np.ones((200, 2), bool), test["z"] <= 0])
    assert (exported(policy, test, tmp_path, allowed=mask) == found["action"]).all()
    assert policy.act(test[test["z"] <= 0].iloc[0], allowed=[1]) == 1
    for lacking in (lambda: policy.act([0, 0, 0, "s1"]), lambda: policy.predict(test[OBS])):
        with pytest.raises(varscape.InputError, match="'may'"):
            lacking()
    worth = json.loads(
        cli("evaluate", "p", "--data", "log.csv", "--against", "action:0", "--json").stdout
    )
    assert worth["gain_low"] < 1 < worth["gain_high"] < 1.3
    with pytest.raises(varscape.InputError, match="not among those in its 'may'"):
        fit(rows.assign(may="0"), allowed="may")
    with pytest.raises(varscape.InputError, match="--cost: the log has no action '7'"):
        fit(rows, cost={7: 1})


def test_the_features_of_actions_help_where_each_has_few_rows():
    sizes = np.random.default_rng(0).normal(size=300)
    log = made(3, lambda cases: np.outer(cases["x"], sizes.clip(-1.5, 1.5)))
    table = pd.DataFrame({"action": range(300), "size": sizes}).sample(frac=1, random_state=0)
    policies = (fit(log.rows, action_type="discrete", action_features=x) for x in (table, None))
    with_features, without = (log.regret(policy.predict(log.test)["action"]) for policy in policies)
    assert with_features < 0.3 * without


def test_hillstroms_best_single_email_is_the_rival(shared):
    obs, path = (
        "recency,history,mens,womens,zip_code,newbie,channel",
        shared / "data/hillstrom.csv.gz",
    )
    policy = varscape.fit(path, obs=obs, action="treatment", reward="spend", quiet=True)
    found = varscape.evaluate(policy, data=path)
    assert found.against == "action:Mens E-Mail"
    assert found.gain >= 0
    assert "giving everyone 'Mens E-Mail'" in found.finding


def test_a_rules_value_is_the_closed_forms(tmp_path, cli):
    rows = made(4, crossing(1.0), targeted).rows.assign(rule=lambda x: (x["x"] > 0) * 1)
    rows.to_csv(tmp_path / "log.csv", index=False)
    found = json.loads(
        cli(
            "evaluate", "column:rule", "--data", "log.csv", "--against", "action:0", "--json"
        ).stdout
    )
    truth = 1 / np.sqrt(2 * np.pi)
    assert found["low"] < truth < found["high"] < truth + 0.3
    assert found["gain_low"] < truth < found["gain_high"]
    by_function = varscape.evaluate(
        lambda x: x["x"].gt(0).astype(int).tolist(), data=tmp_path / "log.csv"
    )
    assert by_function.value == pytest.approx(found["value"])
    coin = varscape.evaluate(
        lambda x: pd.DataFrame({0: 1 - x["rule"] / 2, 1: x["rule"] / 2}),
        data=rows,
        obs=OBS,
        against="action:0",
    )
    assert coin.gain_low < truth / 2 < coin.gain_high < truth
    with pytest.raises(varscape.InputError, match="add up to 1"):
        varscape.evaluate(lambda x: pd.DataFrame({0: x["rule"], 1: x["rule"]}), data=rows)


def test_placeholder_propensities_are_questioned():
    rows = made(5, crossing(0), targeted).rows
    with pytest.raises(varscape.InputError, match="propensities cannot be right"):
        fit(rows.assign(propensity=0.5))


def test_an_action_that_the_policy_does_not_know_is_named(crossed):
    found = varscape.evaluate(crossed[1], data=made(7, nothing(3)).rows)
    assert "does not know: 2." in found.notes[-1]
    assert found.low < 0 < found.high


def test_propensities_correct_for_what_the_observations_lack():
    log = made(8, lambda x: np.column_stack([x["y"], x["y"] - 0.3]), targeted, rows=5_000)
    found = fit(log.rows, obs="x,z").predict(log.test[:500])
    assert (found["action"] == 0).all()
    assert found["value"].mean() == pytest.approx(0, abs=0.15)


def test_a_rule_names_a_missing_number():
    log = made(9, lambda x: np.column_stack([0 * x["x"], np.where(x["z"] > 0.5, 1, -1)]))
    rows = log.rows.assign(x=log.rows["x"].mask(log.rows["z"] > 0.5))
    rules = fit(rows, obs="x").explain()
    assert dict(zip(rules["rule"], rules["action"], strict=True)) == {
        "x is missing": 1,
        "x is not missing": 0,
    }


def test_a_function_may_return_its_rows_in_another_order():
    rows = made(4, crossing(1.0)).rows.sample(frac=1, random_state=0)
    rules = lambda x: (x["x"] > 0) * 1, lambda x: (x.sort_values("y")["x"] > 0) * 1
    assert len({varscape.evaluate(rule, data=rows).value for rule in rules}) == 1


def test_users_show_in_one_measurement_that_repeats():
    rows = made(0, nothing(2), repeats=10).rows
    rows["y"] += np.random.default_rng(0).normal(0, 0.01, len(rows))
    assert varscape.load_dataset(rows, obs=OBS).n_units == len(rows) / 10


def test_a_test_that_is_randomised_by_day_has_days_for_units():
    rng, days = np.random.default_rng(0), np.arange(4_000) // 100
    log = pd.DataFrame({"date": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D")})
    log["action"], log["obs_x"] = rng.integers(2, size=40)[days], rng.normal(size=4_000)
    log["reward"] = rng.normal(size=40)[days] + rng.normal(size=4_000)
    found = varscape.evaluate("action:1", data=log, against="action:0")
    assert found.gain_high - found.gain_low > 1


def test_actions_that_follow_the_weekday_need_it_as_a_column():
    rng, dates = np.random.default_rng(0), pd.date_range("2026-01-01", periods=300).repeat(10)
    action = rng.random(3_000) < np.where(dates.day_of_week > 4, 0.8, 0.2)
    log = pd.DataFrame({"obs_date": dates, "action": action * 1, "reward": rng.normal(size=3_000)})
    with pytest.raises(varscape.InputError, match="weekday of 'obs_date'"):
        varscape.evaluate("action:1", data=log)
    assert varscape.evaluate("action:1", data=log.assign(obs_day=dates.day_of_week)).low < 0


def test_users_who_come_back_in_bursts_are_units_and_not_turns():
    rng = np.random.default_rng(0)
    users = rng.integers(60, size=400).repeat(20)
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(len(users)), "min")
    log = pd.DataFrame({"time": times, "user_id": users, "action": users % 2, "obs_x": 0})
    data = varscape.load_dataset(log.assign(reward=rng.normal(size=len(log))))
    assert data.n_units == 60


def test_a_function_cannot_hide_that_a_policy_learned_from_the_log(crossed):
    log, policy, _ = crossed

    def wrapped(rows):
        return policy.predict(rows)["action"].where(rows["z"] < 1, 0)

    with pytest.raises(varscape.InputError, match="learned from this log"):
        varscape.evaluate(wrapped, data=log.rows, obs=OBS)
    assert varscape.evaluate(wrapped, data=made(1, crossing(1.0)).rows, obs=OBS).gain_low > 0
    with pytest.raises(varscape.InputError, match="--gamma is for sequential"):
        varscape.evaluate(policy, data=log.rows, gamma=0.9)


def test_an_action_gets_no_credit_for_who_may_have_it(tmp_path):
    rng = np.random.default_rng(1)
    is_member = rng.random(3_000) < 0.3
    is_gift = is_member & (rng.random(3_000) < 0.5)
    rows = pd.DataFrame({"obs": rng.normal(size=3_000), "may": np.where(is_member, "", "none")})
    rows["action"] = np.where(is_gift, "gift", "none")
    rows["reward"] = 5 * is_member - is_gift + rng.normal(size=3_000)
    varscape.fit(rows, tmp_path, allowed="may", quiet=True)
    found = varscape.load_policy(tmp_path).predict(rows, all_actions=True)
    assert set(found["action"]) == {"none"}
    values = found.loc[is_member, ["value", "value_none", "value_gift"]].mean()
    assert values.tolist() == pytest.approx([5, 5, 4], abs=0.2)


def test_the_finding_says_where_the_rival_falls_back():
    rng = np.random.default_rng(1)
    visits = rng.integers(8, size=3_000)
    rows = pd.DataFrame({"obs": visits, "action": np.where(visits >= 4, "gift", "none")})
    rows["reward"] = visits - (visits >= 4) + rng.normal(size=3_000)
    found = varscape.evaluate(varscape.fit(rows, quiet=True), data=rows)
    assert found.against_share == pytest.approx(0.5, abs=0.05)
    assert "everyone" not in found.finding


def _ramped(seed, drift, n=3_000):
    """b is 0.1 worse, and its share grows with the days."""
    rng = np.random.default_rng(seed)
    days = np.sort(rng.integers(60, size=n))
    chances = 0.1 + 0.8 * days / 60
    is_b = rng.random(n) < chances
    return pd.DataFrame(
        {
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D"),
            "x": rng.normal(size=n),
            "action": np.where(is_b, "b", "a"),
            "propensity": np.where(is_b, chances, 1 - chances),
            "reward": drift * days / 60 - 0.1 * is_b + rng.normal(size=n),
        }
    )


def test_a_column_that_sways_actions_and_rewards_cannot_be_left_out():
    def gain(log, obs="x"):
        return varscape.evaluate("action:b", data=log, obs=obs, against="action:a")

    log = _ramped(0, 1.5)
    blind = log.drop(columns="propensity")
    by_country = blind.assign(country=np.where(blind.index < 1_500, "FR", "US")).drop(
        columns="date"
    )
    by_rule = by_country.rename(columns={"country": "todays_rule"})
    for table, name in ((blind, "date"), (by_country, "country"), (by_rule, "todays_rule")):
        with pytest.raises(varscape.InputError, match=f"shares differ by '{name}'"):
            gain(table)
    for found in (gain(log), gain(blind, "x,date")):
        assert found.gain_low < -0.1 < found.gain_high


def test_rules_are_not_misled_by_a_code_for_never_or_by_who_is_eligible():
    rng, n = np.random.default_rng(0), 3_000
    days, may = np.where(rng.random(n) < 0.1, 9_999, rng.integers(40, size=n)), rng.random(n) < 0.5
    actions = rng.integers(2 + may)
    means = np.select([actions == 1, actions == 2], [np.where(days < 20, 1, -1), 3])
    log = pd.DataFrame({"days": days, "action": np.array([*"abc"])[actions]})
    log = log.assign(reward=rng.normal(means), may=np.where(may, "a|b|c", "a|b"))
    rules = varscape.fit(log, obs="days", allowed="may", quiet=True).explain().set_index("action")
    assert dict(rules["rule"]) == {
        "a": "c is not allowed and days > 19",
        "b": "c is not allowed and days ≤ 19",
        "c": "c is allowed",
    }
    assert rules.loc["c", "gain"] == 0


def test_a_long_tail_that_sways_actions_and_rewards_is_not_credited_to_an_action(tmp_path):
    rng = np.random.default_rng(0)
    rows = made(0, nothing(2)).rows[OBS].assign(x=lambda d: rng.lognormal(3, 1, len(d)))
    worth = rows["x"] / 10 * np.where(rows["segment"] == rows["segment"][0], 2, 1)
    actions = ((rows["x"] > 30) ^ (rng.random(len(rows)) < 0.1)).astype(int)
    rewards = worth - 0.3 * actions + rng.normal(size=len(rows))
    policy = fit(rows.assign(action=actions, reward=rewards), tmp_path / "policy")
    found, is_large = varscape.load_policy(tmp_path / "policy").predict(rows), rows["x"] > 250
    assert found["action"].mean() < 0.05
    assert (found["value"] / worth)[is_large].median() == pytest.approx(1, abs=0.1)
    assert (exported(policy, rows, tmp_path) == found["action"]).all()


def test_a_wild_cell_is_not_the_end_of_a_long_tail():
    rng = np.random.default_rng(0)
    spend = rng.lognormal(4, 1, 3_000)
    actions = ((spend > 150) ^ (rng.random(3_000) < 0.05)).astype(int)
    rows = pd.DataFrame({"spend": spend, "action": actions})
    rows["reward"] = 0.2 * spend - 2 * actions + rng.normal(size=3_000)
    rows.loc[rows.index[(actions == 0) & (spend < 150)][:10], "spend"] = 999_999
    found = varscape.evaluate("action:1", data=rows, obs=["spend"], against="action:0")
    assert found.gain == pytest.approx(-2, abs=0.7)


def test_each_set_of_allowed_actions_may_have_its_own_shares():
    rng = np.random.default_rng(0)
    is_vip = rng.random(3_000) < 0.25
    actions = np.where(is_vip, rng.choice(3, 3_000, p=[0.2, 0.2, 0.6]), rng.choice(2, 3_000))
    rows = pd.DataFrame({"x": rng.normal(size=3_000), "may": np.where(is_vip, "0|1|2", "0|1")})
    rows = rows.assign(action=actions, reward=rng.normal(10 + actions))
    found = varscape.evaluate("action:0", data=rows, obs=["x"], allowed="may")
    assert found.value == pytest.approx(10, abs=0.1)


def test_a_users_many_rows_do_not_pass_for_many_users():
    rng = np.random.default_rng(0)
    users = np.arange(3_000) % 200
    rows = pd.DataFrame({"user": users, "x": rng.normal(size=3_000), "action": users % 2})
    rows["reward"] = rng.normal(0, 4, 200)[users] + rng.normal(size=3_000)
    found = fit(rows, obs=["x"], unit="user").predict(pd.DataFrame({"x": [0.0]}))
    assert 1 < found["epistemic_std"][0] / (4 / 100**0.5) < 2  # the error of 100 users' mean


@pytest.mark.parametrize(("rows_a_user", "exploring"), [(1, 0.06), (8, 0.3)])
@pytest.mark.long
def test_exploration_beside_a_rule_is_not_taken_for_none(rows_a_user, exploring):
    for seed in range(4):
        rng, users = np.random.default_rng(seed), np.arange(4_000) // rows_a_user
        x, coin, other = rng.random((3, 4_000))[:, users]
        actions = np.where(coin < exploring, other < 0.5, x > 0.75) * 1
        rows = pd.DataFrame({"user": users, "x": x, "action": actions})
        rows["reward"] = rng.normal(x)
        assert varscape.evaluate("action:0", data=rows, obs=["x"], unit="user").value is not None


@pytest.mark.long
def test_a_rule_on_the_gap_between_two_prices_needs_it_as_a_column():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"rival": rng.lognormal(4, 0.8, 3_000), "gap": rng.normal(1, 0.1, 3_000)})
    rows["price"], is_cheap = rows["rival"] * rows["gap"], rows["gap"] < 0.95
    rows["action"] = (is_cheap ^ (rng.random(3_000) < 0.1)) * 1
    rows["reward"] = rng.normal(4 * is_cheap, 2)
    asked = {"data": rows, "against": "action:0"}
    with pytest.raises(varscape.InputError, match="the ratio of 'price' and 'rival'"):
        varscape.evaluate("action:1", obs=["price", "rival"], **asked)
    found = varscape.evaluate("action:1", obs=["price", "rival", "gap"], **asked)
    assert found.gain_low < 0 < found.gain_high


def test_the_few_with_a_debt_do_not_get_what_none_of_them_got(tmp_path):
    rng = np.random.default_rng(0)
    rows = made(0, nothing(2)).rows[OBS]
    rows["z"] = (rng.random(len(rows)) < 0.02) * rng.lognormal(5, 1, len(rows))
    actions = rng.integers(2, size=len(rows)) * (rows["z"] == 0)
    policy = fit(rows.assign(action=actions, reward=rng.normal(actions)))
    found = policy.predict(rows)["action"]
    assert not found[rows["z"] > 0].any()
    assert found.mean() > 0.9
    assert (exported(policy, rows, tmp_path) == found).all()


def offered(seed, chances, rows=4_000):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"x": rng.normal(size=rows), "noise": rng.normal(size=rows)})
    return log.assign(action=1 * (rng.random(rows) < chances))


def test_its_own_log_values_it_by_another_reward_or_cost():
    log = offered(0, 0.5).assign(propensity=0.5)
    log["reward"] = log["action"] * log["x"] + log.pop("noise")
    log["margin"] = log["reward"] - 2 * log["action"]
    policy = varscape.fit(log, obs="x", quiet=True)
    truth = (policy.predict(log)["action"] * (log["x"] - 2)).mean()
    for flags in ({"reward": "margin"}, {"cost": {1: 2}}):
        found = varscape.evaluate(policy, data=log, against="action:0", **flags)
        assert found.gain_low < truth < found.gain_high < 0
    restated = varscape.evaluate(policy, data=log.assign(reward=log["margin"]))
    assert "teaches another policy" in restated.reason


def test_costs_that_are_not_named_again_are_kept():
    log = offered(0, 0.5).assign(propensity=0.5)
    log["reward"] = log["action"] * log["x"] + log.pop("noise")
    policy = varscape.fit(log, obs="x", cost={0: 1, 1: 1}, quiet=True)
    plain, again = (varscape.evaluate(policy, data=log, cost=x) for x in (None, {1: 1}))
    assert again.value == plain.value


def test_a_rival_is_relearned_from_its_own_observations():
    log = offered(1, 0.5).assign(propensity=0.5, y=np.arange(4_000) % 7)
    log["reward"] = log["action"] * log["x"] + log.pop("noise")
    policy, rival = (varscape.fit(log, obs=x, quiet=True) for x in (["x", "y"], ["y"]))
    assert varscape.evaluate(policy, data=log, against=rival).gain == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("spelling", [int, "store {}".format])
def test_an_action_gets_no_credit_for_the_many_stores_that_favour_it(spelling):
    stores = np.arange(4_000) % 150
    worth = np.random.default_rng(9).normal(size=150)[stores]
    log = offered(2, 1 / (1 + np.exp(-0.7 * worth))).assign(store=list(map(spelling, stores)))
    log["reward"] = 0.6 * worth + log.pop("noise")
    found = varscape.evaluate("action:1", data=log, against="action:0", obs=["x", "store"])
    assert found.gain_low < 0 < found.gain_high < 0.2


def test_a_confounder_of_any_name_is_asked_about_and_so_is_a_score_for_one_action():
    score = np.random.default_rng(9).uniform(0.3, 0.7, 4_000)
    log = offered(3, score).assign(loyalty=score)
    log["reward"] = 5 * score + log.pop("noise")
    with pytest.raises(varscape.InputError, match="differ by 'loyalty'"):
        varscape.evaluate("action:1", data=log, obs="x")
    assert varscape.evaluate("action:1", data=log, obs="x", propensity="").value
    with pytest.raises(varscape.InputError, match="1 − p"):
        varscape.evaluate("action:1", data=log, obs="x", propensity="loyalty")
    with pytest.raises(varscape.InputError, match="1 − p"):
        varscape.landscape(log[["action", "reward", "loyalty"]], propensity="loyalty")


def test_one_huge_order_does_not_make_a_rare_action_the_best():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"action": rng.choice(3, 5_000, p=[0.45, 0.54, 0.01])})
    log["reward"] = (rng.random(5_000) < 0.15) * rng.lognormal(3, 1, 5_000)
    log.loc[log["action"].idxmax(), "reward"] = 900
    assert varscape.fit(log, obs=[], quiet=True).act({}) != 2


@pytest.mark.parametrize("seed", [1, 7])
def test_an_action_that_a_small_group_never_got_is_not_given_to_it(seed, tmp_path):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.random((4_000, 3)), columns=["x", "y", "z"])
    is_barred = (log < 0.35).all(axis=1)
    log["action"], log["propensity"] = rng.integers(3 - is_barred), 1 / (3 - is_barred)
    log["reward"] = rng.normal(log["action"])
    policy = varscape.fit(log, tmp_path, obs=["x", "y", "z"], quiet=True)
    chosen = varscape.load_policy(tmp_path).predict(log)["action"]
    assert (chosen[is_barred] == 2).mean() < 0.03
    assert (chosen[~is_barred] == 2).mean() > 0.9
    model = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "policy.onnx"))
    found = model.run(None, {"observations": log[["x", "y", "z"]].to_numpy(np.float32)})[0]
    assert (found.ravel() == chosen).all()


def test_a_function_is_matched_with_its_rows_and_sees_their_types(tmp_path):
    log = offered(4, 0.5, 600).assign(propensity=0.5, store=np.arange(600) % 3 + 70)
    log["reward"], log["vip"] = log["action"] * log["x"] + log.pop("noise"), log["x"] > 0
    log.to_csv(path := tmp_path / "log.csv", index=False)
    chosen, part = 1 * log["vip"], log.sample(frac=0.8, random_state=0)
    for data, function in [
        (log, lambda x: x.groupby("store").apply(lambda rows: 1 * rows["vip"])),
        (part, lambda x: chosen.loc[x.index]),
        (part, lambda x: pd.Series(1 * x["vip"].to_numpy())),
        (path, lambda x: np.where(~x["vip"], 0, x["store"].astype(str).str.len() - 1)),
    ]:
        found = varscape.evaluate(function, data=data, against=lambda x: 1 * (x["x"] > 0))
        assert found.gain_low == found.gain_high == 0
    with pytest.raises(varscape.InputError, match="cannot be matched"):
        varscape.evaluate(lambda x: chosen, data=log.sample(frac=1, random_state=0))


def test_a_propensity_of_one_shows_that_no_other_action_had_a_chance():
    is_out = np.arange(4_000) % 50 == 0
    log = offered(5, 0.5 * ~is_out).assign(propensity=0.5 + 0.5 * is_out, arrears=is_out)
    log["reward"] = log["action"] + log.pop("noise")
    assert varscape.evaluate("action:1", data=log, against="action:0", obs="x").gain is None
    with pytest.raises(varscape.InputError, match="a column that marks them"):
        varscape.fit(log, obs="x", quiet=True)
    policy = varscape.fit(log, obs=["x", "arrears"], quiet=True)
    assert (policy.predict(log)["action"] == ~is_out).mean() > 0.99


def test_an_action_gets_no_credit_for_the_towns_that_coordinates_show():
    rng, towns = np.random.default_rng(9), np.arange(4_000) % 40
    places, worth = rng.random((40, 2))[towns], rng.normal(size=40)[towns]
    log = offered(6, 1 / (1 + np.exp(-0.7 * worth)))
    log[["lat", "lon"]], log["reward"] = rng.normal(places, 0.005), worth + log.pop("noise")
    found = varscape.evaluate("action:1", data=log, against="action:0", obs=["x", "lat", "lon"])
    assert found.gain_low < 0 < found.gain_high
    with pytest.raises(varscape.InputError, match="stand for several"):
        varscape.evaluate("action:1", data=log.assign(sample_weight=1 + towns % 2), obs="x")


def _left_out(kind, rng, n=4_000):
    """No action does anything."""
    rows, noise = pd.DataFrame({"x": rng.normal(size=n)}), rng.normal(size=(n, 8))
    hidden = {
        "order": np.linspace(-1.7, 1.7, n),
        "score": noise[:, 0],
        "f": noise.sum(axis=1) / 8**0.5,
    }[kind]
    rows["action"] = np.where(rng.logistic(size=n) < 1.5 * hidden, "b", "a")
    rows["reward"] = rng.normal((0.05 if kind == "score" else 0.15) * hidden)
    columns = {"order": {}, "score": {"score": hidden}}
    return rows.assign(**columns.get(kind, {f"f{i}": x for i, x in enumerate(noise.T)}))


@pytest.mark.parametrize(
    ("kind", "message"), [("order", "along the rows"), ("score", "'score'"), ("f", r"'f\d'")]
)
def test_weak_confounders_and_the_order_of_the_rows_are_asked_about(kind, message):
    with pytest.raises(varscape.InputError, match=message):
        varscape.evaluate("action:b", data=_left_out(kind, np.random.default_rng(0)), obs="x")


def test_a_switchback_with_no_date_is_asked_about():
    rng = np.random.default_rng(0)
    weeks = np.sort(rng.integers(8, size=3_000))
    rows = pd.DataFrame({"x": rng.normal(size=3_000), "action": weeks % 2, "propensity": 0.5})
    rows["reward"] = rng.normal(0.5 * rng.normal(size=8)[weeks])
    with pytest.raises(varscape.InputError, match="take turns"):
        varscape.evaluate("action:1", data=rows, obs="x", against="action:0")
    rows["turn"] = weeks
    found = varscape.evaluate("action:1", data=rows, obs="x", against="action:0", unit="turn")
    assert found.gain is None or found.gain_low < 0 < found.gain_high


@pytest.mark.parametrize("by", ["action", "reward"])
def test_a_sorted_log_is_no_ramp_up(by):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=2_000), "action": rng.integers(2, size=2_000)})
    rows = rows.assign(reward=rng.normal(rows["action"]), spare=rng.random(2_000)).sort_values(by)
    found = varscape.evaluate("action:1", data=rows, obs="x", against="action:0")
    assert found.gain_low < 1 < found.gain_high


def test_an_action_that_some_states_bar_to_the_young_has_no_value():
    rng, n = np.random.default_rng(0), 4_000
    states, ages = rng.integers(50, size=n), rng.integers(18, 80, n)
    actions = (rng.random(n) < 0.5) & ~((states < 10) & (ages < 30))
    rows = pd.DataFrame({"state": [f"S{x}" for x in states], "age": ages, "action": 1 * actions})
    rows["reward"] = rng.normal(actions)
    found = varscape.evaluate("action:1", data=rows, obs="state,age")
    assert "had no chance" in found.reason


def test_an_action_that_always_pays_nothing_is_forecast_so(tmp_path):
    rng, n = np.random.default_rng(0), 3_000
    rows = pd.DataFrame({"score": rng.normal(size=n), "amount": rng.lognormal(9, 0.6, n)})
    chances, risks = np.where(rows["score"] > -0.3, 0.98, 0.05), 1 / (1 + 14 * 4 ** rows["score"])
    rows["action"] = actions = 1 * (rng.random(n) < chances)
    rows["propensity"] = np.where(actions, chances, 1 - chances)
    rows["reward"] = actions * rows["amount"] * np.where(rng.random(n) < risks, -0.8, 0.12)
    policy = varscape.fit(rows, tmp_path / "policy", obs="score,amount", quiet=True)
    found = varscape.load_policy(tmp_path / "policy").predict(rows)
    assert not found.query("action == 0")[["value", "aleatoric_std"]].any(axis=None)
    assert found["action"][rows["score"] > 0.5].mean() > 0.98
    assert found["action"][rows["score"] < -1.5].mean() < 0.2
    session = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "policy.onnx"))
    inputs = {session.get_inputs()[0].name: rows[["score", "amount"]].to_numpy("f")}
    assert (session.run(["action"], inputs)[0] == found["action"]).all()


def test_an_action_with_no_rare_reward_yet_is_not_flat():
    actions, rewards = np.arange(2_000) % 2, np.zeros(2_000)
    rewards[1:20:2] = 1
    assert not are_flat(actions, rewards, 2).any()
    rewards[1:400:2] = 1
    assert are_flat(actions, rewards, 2).tolist() == [True, False]


def test_a_rule_of_many_criteria_is_not_credited_to_its_action():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(3_000, 6))).add_prefix("lab")
    labs, is_ill = list(rows), (rows > 1.4).any(axis=1)
    rows["action"] = 1 * (is_ill ^ (rng.random(3_000) < 0.2))
    rows["reward"] = rng.normal(-8 * is_ill, 3)
    found = varscape.evaluate("action:1", data=rows, obs=labs, against="action:0")
    assert found.gain_low < 0 < found.gain_high
    assert abs(found.gain) < 1


def test_a_date_that_is_written_as_a_number_has_weekdays_too():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=1_500), "D")
    rows = pd.DataFrame({"day": days.strftime("%Y%m%d").astype(int), "reward": rng.random(1_500)})
    rows["action"] = 1 * (rng.random(1_500) < np.where(days.day_of_week > 4, 0.8, 0.25))
    with pytest.raises(varscape.InputError, match="the weekday of 'day'"):
        varscape.evaluate("action:1", data=rows, obs="day")


def test_small_gains_do_not_hide_rare_large_losses():
    rng, n = np.random.default_rng(0), 8_000
    rows = pd.DataFrame({"amount": rng.lognormal(8, 1.2, n), "action": rng.integers(2, size=n)})
    rows["reward"] = rows["action"] * rows["amount"] * np.where(rng.random(n) < 0.05, -1, 0.03)
    assert not varscape.fit(rows, obs="amount", quiet=True).predict(rows)["action"].any()


@pytest.mark.parametrize(("name", "obs", "size"), [("patient_id", "x", 3), ("zip", "x,zip", 10)])
def test_an_action_gets_no_credit_for_small_groups_that_favour_it(name, obs, size):
    rng, n = np.random.default_rng(0), 3_000
    groups = np.arange(n) // size
    worth = rng.normal(size=n // size)[groups]
    rows = pd.DataFrame({name: groups, "x": rng.normal(size=n)})
    rows = rows.assign(action=1 * (rng.logistic(size=n) < worth), reward=rng.normal(worth))
    found = varscape.evaluate("action:1", data=rows, obs=obs, against="action:0")
    assert found.gain_low < 0 < found.gain_high < 0.3


def test_a_history_is_asked_about_and_an_outcome_is_named():
    rows = _left_out("score", np.random.default_rng(0))
    with pytest.raises(varscape.InputError, match="'revenue_ly'"):
        varscape.evaluate("action:b", data=rows.rename(columns={"score": "revenue_ly"}), obs="x")
    logs = {
        "revenue": rows.rename(columns={"score": "revenue"}),
        "score": rows.assign(propensity=0.5),
    }
    for name, log in logs.items():
        assert f"'{name}' differs between" in str(varscape.evaluate("action:b", data=log, obs="x"))


def test_a_small_holdout_with_no_purchase_yet_is_not_known_to_earn_nothing():
    rng, n = np.random.default_rng(0), 3_000
    rows = pd.DataFrame({"x": rng.normal(size=n), "action": 1 * (rng.random(n) < 0.95)})
    rows["reward"] = rows["action"] * (rng.random(n) < 0.015) * rng.lognormal(4, 1, n)
    assert varscape.evaluate("action:1", data=rows, obs="x", against="action:0").gain_low < 0


@pytest.mark.parametrize("name", ["last_order_date", "rep", "postcode", "amount"])
def test_dates_small_groups_codes_and_round_amounts_may_confound(name):
    rng, n = np.random.default_rng(0), 3_000
    groups, cents = rng.integers(600, size=n), rng.integers(1, 100, n)
    is_high = rng.permutation(600)[groups] < 200 if name == "rep" else groups < 200
    cells = {
        "last_order_date": pd.Timestamp("2024-01-01") + pd.to_timedelta(groups, "D"),
        "rep": [f"r{x}" for x in groups],
        "postcode": [f"A{x:03} {y}" for x, y in zip(groups, cents, strict=True)],
        "amount": rng.integers(900, size=n) + np.where(is_high, 0, cents / 100),
    }
    rows = pd.DataFrame({"x": rng.normal(size=n), name: cells[name], "reward": rng.normal(is_high)})
    rows["action"] = 1 * (rng.random(n) < np.where(is_high, 0.8, 0.3))
    with pytest.raises(varscape.InputError, match=f"'{name}'"):
        varscape.evaluate("action:1", data=rows, obs="x,amount" if name == "amount" else "x")


def test_rows_that_a_join_multiplied_are_one_unit_and_dropped_rows_are_counted():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"x": rng.normal(size=400), "reward": rng.normal(size=400)})
    people["action"] = rng.integers(2, size=400)
    rows = people.loc[people.index.repeat(4)].assign(sku=rng.choice([*"abcdefg"], 1_600))
    assert varscape.load_dataset(rows, obs="x,sku").n_units == 400
    people.loc[:9, "reward"] = np.nan
    assert "cell: 10." in str(
        varscape.evaluate("action:1", data=people, obs="x", drop_invalid=True).notes
    )


def _loans(seed, n=5_000):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"score": rng.normal(size=n), "amount": rng.lognormal(8.5, 0.8, n)})
    risks = 1 / (1 + np.exp(2.6 + 1.3 * rows["score"]))
    approved = rng.random(n) < 0.05 + 0.9 / (1 + np.exp(-1 - 3 * rows["score"]))
    rows["action"] = np.where(approved, "approve", "decline")
    rows["reward"] = approved * rows["amount"] * np.where(rng.random(n) < risks, -0.7, 0.1)
    return rows, rows["amount"] * (0.1 - 0.8 * risks)


def test_rewards_in_proportion_to_an_amount_are_learned_as_rates(tmp_path, monkeypatch):
    cases, worth = _loans(99)

    def error(policy):
        return abs(policy.predict(cases, all_actions=True)["value_approve"] - worth).mean()

    policies = [fit(_loans(seed)[0], obs=["score", "amount"]) for seed in range(3)]
    monkeypatch.setattr("varscape.rewards.cross_fitting.rate_learners", lambda *_: [])
    plain = [fit(_loans(seed)[0], obs=["score", "amount"]) for seed in range(3)]
    assert sum(map(error, policies)) < 0.8 * sum(map(error, plain))
    policy = policies[0]
    loaded = varscape.load_policy(policy.save(tmp_path / "loans.safetensors"))
    pd.testing.assert_frame_equal(loaded.predict(cases), policy.predict(cases))
    model = onnxruntime.InferenceSession(varscape.export(policy, tmp_path / "policy.onnx"))
    found = model.run(None, {"observations": cases[["score", "amount"]].to_numpy("f")})[0]
    assert (found.ravel() == policy.predict(cases)["action"]).mean() > 0.999


def test_every_case_within_hard_rules_has_a_tried_action():
    rng = np.random.default_rng(11)
    rows = pd.DataFrame({"x": rng.uniform(0, 100, 5_000), "y": rng.normal(size=5_000)})
    is_open = np.c_[rows["x"] < 70, rows["x"] > 30, rows["y"] > 1]
    rows["action"] = (is_open * rng.random(is_open.shape)).argmax(axis=1)
    rows["reward"] = rng.normal(rows["x"] / 10 + rows["action"], 2)
    policy = varscape.fit(rows, obs=["x", "y"])
    states = policy.encoding.states(rows[["x", "y"]].to_numpy())
    assert policy.tried(states).any(axis=1).mean() > 0.999


def test_dropping_silent_units_leaves_the_networks_forecasts():
    rng = np.random.default_rng(0)
    rows, actions = rng.normal(size=(4_000, 4)).astype(np.float32), rng.integers(3, size=4_000)
    rewards = rng.normal(np.sin(rows[:, 0] * (actions - 1)))
    examples = Examples.of(rows, (0,) * 4, actions, rewards, 3, None, 5.0)
    networks = Networks(examples, (target := examples.target()).start, 2, 128, rng)
    networks.train(examples, target, [np.arange(4_000)] * 2, 1_000)
    wide = networks.member(examples, target)
    networks.narrow()
    narrow = networks.member(examples, target)
    assert narrow.arrays["w1"].shape[2] <= 96
    assert np.std(narrow(rows) - wide(rows)) < 0.01 * np.std(wide(rows))
