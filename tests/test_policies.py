import io
import json
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import probes  # noqa: F401
import pytest
from scipy import stats

import varscape
from varscape import InputError


def as_table(data):
    table = pd.DataFrame(data.observations, columns=[feature.name for feature in data.features])
    return table.assign(
        episode=data.episode, action=data.actions, reward=data.rewards, terminated=data.terminated
    )


def in_onnx(policy, path, **inputs):
    return onnxruntime.InferenceSession(varscape.export(policy, path)).run(["action"], inputs)[0]


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cartpole")
    as_table(varscape.collect("CartPole-v1", "medium", seed=1, quiet=True)).to_csv(
        folder / "log.csv", index=False
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("varscape.ope.fqe.CYCLE_UPDATES", 3_000)
        own = {"steps": 20_000, "conservatism": 0.1, "quiet": True}
        return varscape.fit(folder / "log.csv", folder / "policy", **own), folder


@pytest.mark.long
def test_mediocre_play_gives_a_good_policy_that_a_log_can_value(cartpole, cli):
    policy, folder = cartpole
    assert varscape.evaluate(policy, "CartPole-v1").value >= 475
    other = varscape.collect("CartPole-v1", "medium", 20_000, seed=2, quiet=True)
    as_table(other).to_csv(folder / "other.csv", index=False)
    found = json.loads(
        cli("evaluate", folder / "policy", "--data", folder / "other.csv", "--json").stdout
    )
    assert found["low"] <= 99.5 <= found["high"]
    assert found["value"] == pytest.approx(99.5, rel=0.1)
    assert 80 < found["behaviour_value"] < 90


def test_support_is_calibrated_and_finds_unvisited_states(cartpole):
    policy, _ = cartpole
    new = varscape.collect("CartPole-v1", "medium", 20_000, seed=2, quiet=True).observations
    strange = np.random.default_rng(0).uniform(-1, 1, (5000, 4)) * [2.4, 3, 0.2, 3]
    inside, outside = policy.predict(new), policy.predict(strange)
    assert inside["supported"].mean() == pytest.approx(0.95, abs=0.025)
    assert outside["supported"].mean() < 0.05
    wins = stats.mannwhitneyu(outside["epistemic_std"], inside["epistemic_std"]).statistic
    assert wins / len(inside) / len(outside) > 0.95
    absurd = policy.decide([1e9, -1e9, 1e9, 0])
    assert not absurd.supported
    assert 1 <= absurd.value <= 100 + 1e-9


def test_columns_are_matched_by_name(cartpole, cli, tmp_path):
    policy, folder = cartpole
    rows = pd.read_csv(folder / "log.csv")[::500].assign(id="=cmd")
    rows[rows.columns[::-1]].to_csv(tmp_path / "new.csv", index=False)
    printed = pd.read_csv(
        io.StringIO(cli("predict", folder / "policy", "new.csv", "--keep", "id").stdout)
    )
    assert list(printed) == ["id", "action", "value", "aleatoric_std", "epistemic_std", "supported"]
    assert printed["action"].tolist() == [policy.act(row) for row in rows.to_dict("records")]
    assert set(printed["id"]) == {"'=cmd"}


def test_an_environment_that_does_not_fit_is_refused(cartpole):
    with pytest.raises(InputError, match="4 columns, but Acrobot-v1's have 6"):
        varscape.evaluate(cartpole[0], "Acrobot-v1")


def offers(rows, seed):
    """Young customers like coupons, except in the north. Calls are noisy."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(
        {
            "obs_age": rng.normal(1000, 1, rows).astype(np.float32),
            "obs_region": rng.choice(["north", "south"], rows),
            "action": rng.choice(["call", "coupon"], rows),
            "propensity": 0.5,
        }
    )
    gain = (1000 - log["obs_age"]) * np.where(log["obs_region"] == "north", -1, 1)
    is_call = log["action"] == "call"
    return log.assign(
        reward=500 + rng.normal(np.where(is_call, 0, gain), np.where(is_call, 1, 0.2))
    ), gain


def test_a_one_step_log_from_fit_to_onnx(tmp_path):
    varscape.fit(offers(8000, 0)[0], tmp_path / "policy", agent="cql_u", quiet=True)
    policy, (new, gain) = varscape.load_policy(tmp_path / "policy"), offers(8000, 1)
    found = policy.predict(new, all_actions=True)
    is_coupon = found["action"] == "coupon"
    assert (is_coupon == (gain > 0)).mean() > 0.9
    assert found.groupby("action")["aleatoric_std"].median().tolist() == pytest.approx(
        [1, 0.2], rel=0.25
    )
    assert (found["value_coupon"] - 500 - gain).abs().median() < 0.1
    estimate, truth = varscape.evaluate(policy, data=new), 500 + (gain * is_coupon).mean()
    for interval in (estimate, estimate.doubly_robust):
        assert truth - 0.12 < interval.low < truth < interval.high < truth + 0.12
    assert estimate.effective_sample_size == pytest.approx((found["action"] == new["action"]).sum())
    inputs = {
        "observations": new[["obs_age"]].to_numpy(),
        "categories": new[["obs_region"]].to_numpy(object),
    }
    assert in_onnx(policy, tmp_path / "p.onnx", **inputs).tolist() == found["action"].tolist()
    assert not policy.decide({"obs_age": 1000, "obs_region": "moon"}).supported


def test_continuous_actions_from_fit_to_onnx(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"obs": rng.uniform(12, 18, 4000).astype(np.float32), "action": rng.uniform(10, 20, 4000)}
    )
    log["reward"] = -((log["action"] - log["obs"]) ** 2)
    policy = varscape.fit(log, steps=1500, hidden=32, quiet=True)
    actions = policy.predict(log)["action"]
    assert (actions - log["obs"]).abs().mean() < 0.7
    assert np.allclose(
        in_onnx(policy, tmp_path / "p.onnx", observations=log[["obs"]].to_numpy())[:, 0],
        actions,
        atol=1e-4,
    )
    assert varscape.evaluate(policy, data=log).value == pytest.approx(
        -((actions - log["obs"]) ** 2).mean(), abs=1
    )


def two_states(actions, length=10):
    """Action 1 leads to the state that pays 1 a step. Episodes start in the other, and are cut."""
    actions = np.reshape(actions, (-1, length))
    seen = np.hstack([0 * actions[:, :1], actions[:, :-1]])
    columns = {
        "episode": np.indices(actions.shape)[0],
        "obs": seen,
        "next_obs": actions,
        "action": actions,
        "reward": seen,
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def test_the_estimate_converges_to_a_known_value_or_is_withheld():
    log = two_states(np.random.default_rng(0).integers(2, size=3000))
    policy = varscape.fit(log, steps=3000, quiet=True)
    found = varscape.evaluate(policy, data=log)
    assert found.value == pytest.approx(99, abs=1.5)
    assert found.behaviour_value == pytest.approx(49.5, abs=4)
    for actions in (np.zeros(3000, int), np.arange(3000) % 2):
        withheld = varscape.evaluate(policy, data=two_states(actions))
        assert (withheld.value, withheld.low) == (None, None)
        assert "has not tried" in withheld.reason
    endless = varscape.evaluate(policy, "Forever-v0", episodes=1)
    assert endless.value == 10_000


def test_fitting_again_keeps_the_earlier_policy_and_other_peoples_files(tmp_path):
    log = offers(200, 0)[0]
    for seed in (0, 1):
        policy = varscape.fit(log, tmp_path, seed=seed, steps=10, quiet=True)
    assert varscape.load_policy(tmp_path / "previous" / "1").record.seed == 0
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(InputError, match="will not be replaced"):
        varscape.export(policy, tmp_path / "mine.onnx")


def test_map_and_fit_keep_each_others_reports(tmp_path):
    log = offers(300, 0)[0]
    reports = []
    for command in (varscape.landscape, partial(varscape.fit, steps=10), varscape.landscape):
        command(log, out=tmp_path)
        reports.append((tmp_path / "report.html").read_text())
    assert [(tmp_path / f"previous/{n}/report.html").read_text() for n in (1, 2)] == reports[:2]
    varscape.load_policy(tmp_path)
