"""Files that released versions wrote must open whole. Add to `stored/`, and never change it."""

import json
import shutil
import sqlite3
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import varscape
from varscape import InputError
from varscape.core import weights
from varscape.study.store import open_store
from varscape.tabular.saving import named_arrays, restore


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "v1", tmp_path / "v1")


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def test_results_and_runs(stored):
    runs = pd.read_csv(stored / "study" / "runs.csv")
    (comparison,) = varscape.compare(stored / "study", "regret").comparisons
    means = {summary.agent: summary.mean.value for summary in comparison.agents}
    assert means == pytest.approx(runs.groupby("agent")["regret"].mean().to_dict())
    assert "Cumulative regret" in varscape.plot(stored / "study").read_text()
    with open_store(stored / "study") as store:
        found = [store.get(key) for key in store.keys()]  # noqa: SIM118
    assert sorted(run.metrics["regret"] for run in found) == pytest.approx(sorted(runs["regret"]))
    checkpoint = json.loads((stored / "study/checkpoints/ucbv/seed0_ep5.json").read_text())
    assert any(np.array_equal(run.checkpoints[5].tables["q"], checkpoint["q"]) for run in found)


def test_agents_policies_and_datasets(stored, expected):
    seen = expected["observation"]
    assert varscape.load_policy(stored / "policy.safetensors").decide(seen) == pytest.approx(
        expected["decision"], rel=1e-3
    )
    assert varscape.load_agent(stored / "vlm_dqn.safetensors").reward_std(0) == pytest.approx(
        expected["reward_std"], rel=1e-3
    )
    data = varscape.load_dataset(stored / "dataset")
    assert (data.fingerprint, data.about["quality"]) == (expected["fingerprint"], "random")


def test_a_bandit_keeps_what_it_learned_and_goes_on(stored, expected):
    bandit = varscape.load_agent(stored / "vlm_plus.safetensors")
    beliefs = bandit.beliefs().set_index("action")
    assert beliefs["value"].tolist() == pytest.approx(expected["values"])
    assert beliefs["n"].to_dict() == {"a": 2, "b": 2, "c": 2}
    for _ in range(100):
        action = bandit.act()
        bandit.record(action, 3.0 if action == "c" else 1.0)
    assert bandit.beliefs()["n"].sum() == 106
    assert (beliefs["value"].idxmax(), bandit.act(greedy=True)) == ("b", "c")


def test_renamed_fields_open_under_their_new_names():
    psrl = varscape.TabularAgent("psrl", 2, 2).state
    old = {
        name.replace("prior_chance", "surprise").replace("prior_state", "surprise_state"): a + 1
        for name, a in named_arrays(psrl)
    }
    assert restore(psrl, old)
    assert psrl.model["prior_chance"].all()
    own = namedtuple("Own", "lure")(np.zeros(1))  # a user's agent may use an old name
    assert restore(own, {"state.lure": np.ones(1)})


def test_newer_files_ask_for_an_upgrade(stored, monkeypatch):
    results = stored / "study" / "study_results.json"
    results.write_text(results.read_text().replace('"format_version":1', '"format_version":99'))
    metadata = stored / "dataset" / "data" / "metadata.json"
    metadata.write_text(metadata.read_text().replace('"format_version": 1', '"format_version": 99'))
    with closing(sqlite3.connect(stored / "study" / "runs.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", 99)
        (stored / "new").write_bytes(weights.pack("policy", {}, {}))
    for opening in (
        lambda: varscape.compare(results),
        lambda: open_store(stored / "study").__enter__(),
        lambda: varscape.load_policy(stored / "new"),
        lambda: varscape.load_dataset(stored / "dataset"),
    ):
        with pytest.raises(InputError, match="Upgrade varscape"):
            opening()


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + b"garbage!!"])
@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("policy.safetensors", varscape.load_policy),
        ("vlm_plus.safetensors", varscape.load_agent),
        ("study/learning_curves.json", varscape.plot),
    ],
)
def test_damaged_files_say_so(stored, name, opening, damage):
    (stored / name).write_bytes(damage((stored / name).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        opening(stored / name)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_one_step_policy_still_knows_its_own_log(version, tmp_path):
    folder = Path(__file__).parent / "stored"
    expected = json.loads((folder / version / "one_step.json").read_text())
    opened = varscape.load_policy(folder / version / "one_step.safetensors")
    for policy in (opened, varscape.load_policy(opened.save(tmp_path / "again"))):
        action, *numbers = policy.decide([1.0])
        assert action == expected["decision"][0]
        assert numbers == pytest.approx(expected["decision"][1:], rel=1e-4)
    found = varscape.evaluate(policy, data=folder / "one_step.csv")
    assert "judged out of fold" in found.notes[-1]
    assert expected["estimate"][1] < found.value < expected["estimate"][2]


def test_a_policy_keeps_its_spellings_and_gaps():
    folder = Path(__file__).parent / "stored" / "v3"
    policy = varscape.load_policy(folder / "spelled.safetensors")
    for case in json.loads((folder / "spelled.json").read_text()):
        assert policy.decide(case["observation"]) == pytest.approx(case["decision"], rel=1e-4)


def test_a_reward_models_policy_and_a_live_bandit(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "v3", tmp_path / "v3")
    expected = json.loads((folder / "one_step.json").read_text())
    policy = varscape.load_policy(folder / "one_step.safetensors")
    action, *numbers = policy.decide([1.0])
    assert action == expected["decision"][0]
    assert numbers == pytest.approx(expected["decision"][1:], rel=1e-4)
    for name in ("bandit", "bandit.safetensors"):
        bandit = varscape.load_agent(folder / name)
        assert bandit.log()["reward"].tolist() == expected["rewards"]
        assert bandit.reward(expected["pending"], 1.0) == 1


def test_an_explorer_that_had_given_up_keeps_its_model_and_goes_on():
    agent = varscape.load_agent(Path(__file__).parent / "stored/v2/vlm_plus_river.safetensors")
    assert [agent.beliefs(s)["n"].tolist() for s in (0, 5)] == [[1839, 30], [5, 5]]
    assert agent.q[0] == pytest.approx([0.15, 0.14], abs=0.005)
    env, total = varscape.make_env("RiverSwim"), 0
    seen, _ = env.reset(seed=1)
    for _ in range(2_000):
        action = agent.act(seen)
        following, reward, terminated, truncated, _ = env.step(action)
        agent.update(seen, action, reward, following, terminated, truncated)
        seen, total = env.reset()[0] if truncated else following, total + reward
    assert total > 100  # drifting earns 10
