import numpy as np
import pandas as pd
import pytest
from scipy import stats

import varscape
from varscape.analysis.means import weighted_mean

DRAWS = {
    "gaussian": (lambda rng, size: rng.normal(5, 2, size), 5),
    "lognormal": (lambda rng, size: rng.lognormal(0, 1, size), np.exp(0.5)),
    "clicks": (lambda rng, size: rng.random(size) < 0.005, 0.005),
}


def arms(rewards):
    return pd.DataFrame({"action": np.indices(rewards.shape)[0].ravel(), "reward": rewards.ravel()})


@pytest.mark.parametrize("rows", [30, 300, 3000])
@pytest.mark.parametrize("family", DRAWS)
def test_intervals_cover(family, rows):
    draw, truth = DRAWS[family]
    rewards = draw(np.random.default_rng(1), (min(10_000, 3_000_000 // rows), rows))
    table = varscape.landscape(arms(rewards)).table
    assert ((table["ci_low"] <= truth) & (truth <= table["ci_high"])).mean() >= 0.93
    if family == "gaussian":
        students = 2 * stats.t.isf(0.025, rows - 1) * stats.sem(rewards, axis=1)
        assert np.quantile((table["ci_high"] - table["ci_low"]) / students, 0.999) <= 1.3


def test_click_logs_agree_with_pandas_and_scipy(shared):
    path = shared / "data/obd/bts/men/men.csv.gz"
    log = pd.read_csv(path)
    table = varscape.landscape(path, "item_id", "click", "position").table
    expected = (
        log.groupby(["position", "item_id"])["click"].agg(["size", "mean", "var"]).reset_index()
    )
    found = table[["position", "item_id", "n", "mean", "aleatoric_variance"]]
    assert np.allclose(found, expected, equal_nan=True)
    top = table.loc[table["mean"].idxmax()]
    exact = stats.binomtest(round(top["mean"] * top["n"]), top["n"]).proportion_ci()
    assert (top["ci_low"], top["ci_high"]) == pytest.approx(exact)


def test_weighted_means_agree_with_the_array_form(shared):
    path = shared / "data/obd/bts/men/men.csv.gz"
    log = pd.read_csv(path)
    table = varscape.landscape(path, "item_id", "click", propensity="propensity_score").table
    for row in table.itertuples():
        weights = ((log["item_id"] == row.item_id) / log["propensity_score"]).to_numpy()
        own = weighted_mean(log["click"].to_numpy(float), weights)
        assert row.mean == pytest.approx(np.average(log["click"], weights=weights), abs=1e-12)
        assert row.ci_low <= own.low + 1e-12 < own.high <= row.ci_high + 1e-12
        if weights.sum() > 0.95 * len(log) and row.effective_n >= 50:  # or else it is wider
            assert (row.ci_low, row.ci_high) == pytest.approx((own.low, own.high))


def test_propensities_reveal_the_truly_better_action():
    rng = np.random.default_rng(0)
    is_rich = rng.random(20_000) < 0.5
    chance = np.where(is_rich, 0.95, 0.05)
    is_flashy = rng.random(20_000) < chance
    log = pd.DataFrame(
        {
            "action": np.where(is_flashy, "flashy", "plain"),
            "reward": rng.normal(5 * is_rich - is_flashy),
            "p": np.where(is_flashy, chance, 1 - chance),
        }
    )
    naive = varscape.landscape(log)
    assert "best action is 'flashy'" in naive.finding
    assert "assumption" in naive.notes[0]
    assert "best action is 'plain'" in varscape.landscape(log, propensity="p").finding
    policy = varscape.fit(log, obs="", propensity="p", quiet=True)
    assert policy.act([]) == "plain"
    found = varscape.evaluate(policy, data=log)
    assert found.low < 2.5 < found.high


@pytest.mark.parametrize("family", DRAWS)
def test_equal_arms_have_no_best(family):
    rng = np.random.default_rng(2)
    found = [varscape.landscape(arms(DRAWS[family][0](rng, (50, 200)))) for _ in range(20)]
    assert sum((one.table["verdict"] == "best").any() for one in found) <= 1


def test_no_interval_has_zero_width():
    for paid in (1, 37.5):
        log = pd.DataFrame(
            {
                "action": ["once"] + ["never"] * 300 + ["often"] * 10,
                "reward": [0] * 305 + [paid] * 6,
            }
        )
        table = varscape.landscape(log).table.set_index("action")
        assert table.loc["once", "ci_high"] > 0.9 * paid
        assert table.loc["never", "ci_high"] == pytest.approx(paid * (1 - 0.025 ** (1 / 300)))
        assert (table["epistemic_variance"] > 0).all()


def test_bins_are_quantiles_and_large_offsets_lose_nothing():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "age": rng.random(1000),
            "member": rng.integers(2, size=1000),
            "action": 0,
            "reward": 1e9 + rng.normal(size=1000),
        }
    )
    table = varscape.landscape(log, state="age,member", bins=4).table
    expected = log.groupby([pd.qcut(log["age"], 4), "member"])["reward"].agg(["size", "var"])
    assert np.allclose(table[["n", "aleatoric_variance"]], expected)


def test_labels_stay_text(tmp_path, cli):
    labels = ["<b>x</b>", "$x^$", "=1+1", "../x"]
    pd.DataFrame({"$s^$": labels * 8, "action": np.repeat(labels, 8), "reward": range(32)}).to_csv(
        tmp_path / "log.csv", index=False
    )
    cli("map", "log.csv", "--state", "$s^$", "--out", "map")
    assert "<b>x</b>" not in (tmp_path / "map/report.html").read_text()
    table = pd.read_csv(tmp_path / "map/landscape.csv")
    assert set(table["action"]) == {"<b>x</b>", "$x^$", "'=1+1", "../x"}
    assert list(table)[2:10] == [
        "n",
        "mean",
        "aleatoric_variance",
        "epistemic_variance",
        "ci_low",
        "ci_high",
        "converged",
        "samples_needed",
    ]


@pytest.mark.parametrize("bins", [1, 2, 7, 1_000])
def test_bins_hold_the_rows_that_pandas_puts_in_them(bins):
    ages = np.random.default_rng(bins).lognormal(size=20_001).round(3)
    log = pd.DataFrame({"age": ages, "action": "a", "reward": ages})
    expected = log.groupby(pd.qcut(ages, bins, duplicates="drop"), observed=True).size()
    assert varscape.landscape(log, state="age", bins=bins).table["n"].tolist() == expected.tolist()


@pytest.mark.parametrize("repeats", [0, 5_000])
def test_too_many_states_are_refused_wherever_they_start(monkeypatch, repeats):
    monkeypatch.setattr("varscape.data.log_moments.MAX_CELLS", 3_000)
    log = pd.DataFrame({"user": [0] * repeats + [*range(3_001)], "action": "a", "reward": 1})
    with pytest.raises(varscape.InputError, match="past the limit of 3,000"):
        varscape.landscape(log, state="user")
    assert len(varscape.landscape(log[:-1], state="user").table) == 3_000
