"""`map` on experiments: lifts against closed forms, and what it allows for by itself."""

import calibration
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_logs import Case
from scipy import stats

import varscape

LIFT = ["lift", "lift_low", "lift_high"]
RELATIVE = ["relative_lift", "relative_low", "relative_high"]


def log_of(seed=0, has_effect=True, **case):
    return Case(**{"rows": 2_000} | case).draw(seed, has_effect)[0]


def lift(log, columns=LIFT, **flags):
    table = varscape.landscape(log, **{"control": 0, "planned": True} | flags).table
    return table[columns].iloc[1].to_numpy(float)


def welch(treated, control):
    found = stats.ttest_ind(treated, control, equal_var=False).confidence_interval()
    return [treated.mean() - control.mean(), *found]


def test_planned_lifts_are_welchs_and_the_delta_methods():
    log = log_of(rows=10_000)
    arms = [log["reward"][log["action"] == arm] for arm in (1, 0)]
    assert lift(log) == pytest.approx(welch(*arms), abs=1e-4)
    error = np.hypot(*(stats.sem(arm) / arm.mean() for arm in arms))
    ratios = arms[0].mean() / arms[1].mean() * np.exp(np.array([0, -1.96, 1.96]) * error)
    assert lift(log, RELATIVE) == pytest.approx(ratios - 1, abs=2e-3)


def test_hillstrom(shared):
    path, flags = shared / "data/hillstrom.csv.gz", {"control": "No E-Mail", "planned": True}
    found = varscape.landscape(path, "treatment", ["spend", "visit"], **flags)
    row = found.table.set_index(["metric", "treatment"]).loc["spend", "Mens E-Mail"]
    assert list(row[LIFT[:2]]) == pytest.approx([0.77, 0.49], abs=0.005)
    assert 1.05 < row["lift_high"] < 1.08  # Welch's 1.05, and a little for the skew
    assert "visit: The best action is 'Mens E-Mail'" in found.finding
    assert len(found.notes) == 1


def test_repeated_users_give_the_interval_of_their_own_means():
    log = log_of(repeats="users", rows=8_000)
    users = log.groupby(["action", "user_id"])["reward"].mean()
    assert lift(log) == pytest.approx(welch(users[1], users[0]), abs=3e-3)
    assert lift(log.rename(columns={"user_id": "who"})) == pytest.approx(lift(log))
    assert np.ptp(lift(log, unit="")) < 0.6 * np.ptp(lift(log))
    with pytest.raises(varscape.InputError, match=r"user_id and by session_id.*--unit"):
        lift(log.assign(session_id=log.index // 5))


def test_a_covariate_narrows_the_interval_and_an_outcome_is_not_one():
    log, rng = log_of(rows=10_000), np.random.default_rng(9)
    before = 0.7 * (log["reward"] - 0.3 * log["action"]) + rng.normal(0, 0.51**0.5, len(log))
    narrowed = np.ptp(lift(log.assign(before=before), covariates="before")) / np.ptp(lift(log))
    assert narrowed == pytest.approx(0.51**0.5, abs=0.02)
    table = varscape.landscape(log.assign(before=before), covariates="before").table
    widths = (table["adjusted_high"] - table["adjusted_low"]) / (table["ci_high"] - table["ci_low"])
    assert list(widths) == pytest.approx([(0.51 + 0.49 / 2) ** 0.5] * 2, abs=0.02)
    with pytest.raises(varscape.InputError, match="covariates differ"):
        lift(log.assign(after=log["reward"] + before), covariates="after")


def test_users_who_meet_both_actions_in_several_states():
    log, rng = (
        log_of(has_effect=False, assignment="ramp with drift", rows=20_000),
        np.random.default_rng(3),
    )
    log = log.assign(user_id=rng.integers(5_000, size=len(log)), age=rng.random(len(log)))
    log["reward"] += 0.5 * log["action"] * (log["age"] > 0.5) + log["user_id"] % 2
    found = varscape.landscape(log, state="age", bins=2, control=0)
    young, old = found.table[LIFT].dropna().to_numpy()
    assert young[1] < 0 < young[2] < old[1] < 0.5 < old[2]
    groups = log.groupby([pd.qcut(log["age"], 2), "action"], observed=True)
    assert found.table["units"].tolist() == groups["user_id"].nunique().tolist()
    assert found.table["mean"].tolist() == pytest.approx(groups["reward"].mean().tolist())


def test_shares_that_differ_by_country_are_compared_within_it():
    log = log_of(has_effect=False, assignment="shares that differ by country", rows=4_000)
    gaps = log.groupby(["country", "action"])["reward"].mean().unstack().diff(axis=1)[1]
    expected = gaps @ log["country"].value_counts(normalize=True)
    assert lift(log)[0] == pytest.approx(expected)
    assert lift(log, strata="")[1] > 0.4
    unnamed = log.rename(columns={"country": "x"})
    assert "differ by 'x'. If it came before" in varscape.landscape(unnamed).notes[1]
    assert lift(unnamed, strata="x") == pytest.approx(lift(log))
    described = log_of().assign(channel=lambda x: np.where(x["action"], "sms", "email"))
    assert lift(described) == pytest.approx(lift(log_of()))


@pytest.mark.parametrize("flags", [{}, {"covariates": "before", "time": ""}])
def test_lumps_of_a_large_log_give_the_rows_own_lift(monkeypatch, tmp_path, flags):
    log = log_of(assignment="ramp with drift", rows=300_000).sample(frac=1, random_state=0)
    noise = np.random.default_rng(5).normal(size=len(log))
    log = log.assign(before=noise, reward=log["reward"] + noise)
    log.to_csv(path := tmp_path / "log.csv", index=False)
    single = lift(path, planned=False, **flags)
    monkeypatch.setattr("varscape.data.clusters.MOST_SINGLE_ROWS", 0)
    lumped = lift(path, planned=False, **flags)
    assert lumped == pytest.approx(single, abs=0.04 * np.ptp(single))
    assert lumped[1] != single[1]


def test_a_control_that_may_be_near_0_leaves_the_ratio_open_above():
    log = pd.DataFrame({"action": [0] * 300 + [1] * 300, "reward": [1] * 2 + [0] * 498 + [1] * 100})
    value, low, high = lift(log, RELATIVE)
    assert (value, high) == (pytest.approx(49), np.inf)
    assert 5 < low < 49
    assert "or at least" in varscape.landscape(log, control=0).finding


def test_a_tier_may_have_followed_the_action_so_it_asks():
    log = log_of().assign(tier=lambda x: np.where(x["reward"] > 1, "pro", "free"))
    with pytest.raises(varscape.InputError, match="--strata tier"):
        lift(log)
    assert lift(log, strata="") == pytest.approx(lift(log_of()))


@pytest.mark.parametrize("assignment", ["ramp with drift", "shares that differ by country"])
def test_stale_propensities_hide_no_move_of_the_shares(assignment):
    log = log_of(has_effect=False, assignment=assignment)
    assert lift(log.assign(propensity=0.5)) == pytest.approx(lift(log), abs=1e-3)


def test_countries_that_are_ramped_up_apart():
    rng = np.random.default_rng(0)
    is_east, day = rng.random(40_000) < 0.5, rng.random(40_000) * 14
    action = rng.random(40_000) < np.where(is_east == (day < 7), 0.1, 0.9)
    log = pd.DataFrame({"action": action * 1, "reward": rng.normal(0.2 * day * is_east)})
    _, low, high = lift(log.assign(day=day, country=np.where(is_east, "JP", "US")))
    assert low < 0 < high < 0.06


def test_copies_are_found_beside_an_exports_row_numbers():
    log = log_of()
    tripled = pd.concat([log] * 3, ignore_index=True).rename_axis("row").reset_index()
    assert lift(tripled) == pytest.approx(lift(log), abs=1e-3)


def test_rows_lost_in_one_browser_are_a_mismatch():
    log = log_of(rows=8_000).assign(browser=lambda x: np.where(x.index % 10, "Chrome", "Safari"))
    log = log[(log["browser"] == "Chrome") | (log["action"] == 0) | (log["reward"] > 1.3)]
    assert "mismatch" in varscape.landscape(log, split={0: 1, 1: 1}).finding


def test_a_rare_refund_is_no_heavy_tail():
    log = log_of(rows=1_000)
    log["reward"] += 10 - 200 * (log.index % 50 == 0)
    assert np.isfinite(lift(log)).all()


def test_the_sample_ratio():
    log = log_of(assignment="4% holdout")
    assert "uneven" in varscape.landscape(log).notes[-1]
    assert len(varscape.landscape(log, split={0: 4, 1: 96}).notes) == 1
    missed = varscape.landscape(log_of(rows=20_000), split=["0=40%", "1=60%"], control=0)
    assert "Sample ratio mismatch" in missed.finding
    assert set(missed.table["verdict"]) == {"undecided"}


def test_actions_that_never_ran_together_get_no_verdict():
    log = log_of().sort_values("action")
    found = varscape.landscape(log.assign(day=np.arange(len(log)) // 100 + 50 * log["action"]))
    assert "cannot be told from time's" in found.finding


def test_what_follows_the_action_is_neither_a_period_nor_a_unit():
    log, rng = log_of(), np.random.default_rng(1)
    start, life = rng.random(len(log)) * 7, np.exp(log["reward"])
    dates = [
        pd.Timestamp("2024-01-01") + pd.to_timedelta(x, "D") for x in (start, start + 9 * life)
    ]
    price = rng.choice([10, 20, 50], len(log)) - log["action"]
    for extra in ({"shown_at": dates[0], "last_seen": dates[1]}, {"time": life}, {"price": price}):
        assert lift(log.assign(**extra)) == pytest.approx(lift(log))
    with pytest.raises(varscape.InputError, match="which of shown_at, left_at"):
        lift(log.assign(shown_at=dates[0], left_at=dates[1]))


@pytest.mark.parametrize("name", ["dt", "date_key", "dayNumber", "time"])
def test_a_ramp_is_found_by_a_numbered_day(name):
    log = log_of(has_effect=False, assignment="ramp with drift")
    _, low, high = lift(log.assign(**{name: 20240300 + log.pop("timestamp").dt.day}))
    assert low < 0 < high < 0.2


@pytest.mark.parametrize("reward", [0, 1])
def test_no_conversion_yet_leaves_the_lift_open(reward):
    _, low, high = lift(pd.DataFrame({"action": [0, 1] * 50, "reward": reward}))
    assert 0.05 < high == -low < 0.2


def test_the_rows_that_are_asked_for_settle_the_gap():
    rewards = np.random.default_rng(0).normal(size=500)
    log = pd.DataFrame({"action": np.repeat([0, 1], 500), "reward": [*rewards, *rewards + 0.05]})
    times = 1 + varscape.landscape(log).table["rows_needed"][0] / len(log)
    for share, verdict in [(0.8, "undecided"), (1.1, "best")]:
        grown = pd.concat([log] * round(share * times))
        assert varscape.landscape(grown, unit="").table["verdict"][1] == verdict


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(1e-3, 1e3), st.sampled_from(["normal", "2% buy"]))
def test_lifts_follow_the_rewards_unit_and_the_choice_of_control(seed, scale, reward):
    log = log_of(seed, reward=reward)
    value, low, high = lift(log)
    swapped = log.assign(action=1 - log["action"], reward=scale * log["reward"])
    assert lift(swapped) / scale == pytest.approx([-value, -high, -low], rel=1e-5)


@pytest.mark.parametrize(
    "case",
    [
        Case(repeats="users", rows=4_000),
        Case(repeats="copies", rows=1_000),
        Case(assignment="ramp with drift", rows=2_000),
        Case(assignment="propensities to 0.05", rows=2_000),
        Case(assignment="switchback", rows=3_000),
        Case(actions=30, rows=30_000),
        Case("2% buy", rows=10_000),
    ],
    ids=str,
)
@pytest.mark.long
def test_a_slice_of_the_calibration_suite(case):
    found = calibration.measured(case, logs := 20)
    assert found["wrong"] <= calibration.allowed(0.05, logs)
    assert found[["means", "lifts"]].min() >= 1 - calibration.allowed(0.07, 2 * logs)
    assert found["found"] >= 0.5
    assert found["declined"] == 0


def test_what_cannot_be_known_is_declined():
    assert calibration.measured(Case(assignment="wrong propensities"), 2)["declined"] == 1
    log = log_of(actions=3).assign(propensity=0.01)
    with pytest.raises(varscape.InputError, match="propensities cannot be right"):
        varscape.landscape(log)
    wild = varscape.landscape(log_of().assign(reward=np.random.default_rng(0).pareto(0.6, 2_000)))
    assert wild.table["ci_low"].isna().all()
    assert "no interval" in wild.finding


def test_the_report_of_two_arms(tmp_path):
    found = varscape.landscape(log_of(), control=0, out=tmp_path)
    for words in ("The best action is '1'", "the lift of '1' is", "%]", "You can stop"):
        assert words in found.finding
    assert "state" not in found.report.read_text().lower()
    assert "go on for about" in varscape.landscape(log_of(has_effect=False)).finding


def test_a_users_burst_of_rows_is_no_switchback():
    _, low, high = lift(log_of(has_effect=False, assignment="ramp with drift", repeats="users"))
    assert low < 0 < high
