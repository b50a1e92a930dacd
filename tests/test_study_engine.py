import json

import numpy as np
import pandas as pd
import pytest
from helpers import numbers, small_study

import varscape
from varscape import InputError
from varscape.api.studies import prepare
from varscape.core.folders import output_folder
from varscape.study import executor

AGENT = """
from typing import NamedTuple
import numpy as np
import varscape
from favourite import ACTION

class Stubborn(NamedTuple):
    q: np.ndarray

def create(problem, rng):
    return Stubborn(problem.table())

@varscape.jitable
def act(agent, state):
    return int(np.array([ACTION])[0])

@varscape.jitable
def update(agent, step):
    pass
"""


def run(study, out, **options):
    return varscape.run(study, out, quiet=True, **options)


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_numbers_depend_on_neither_workers_nor_company(tmp_path, monkeypatch):
    alone = numbers(run(small_study(agents=["vlm_q"]), tmp_path / "a"))
    monkeypatch.setattr(executor, "STEPS_WITHOUT_WORKERS", 0)
    for workers in (1, 2):
        together = numbers(run(small_study(), tmp_path / str(workers), workers=workers))
        assert together.query("agent == 'vlm_q'").reset_index(drop=True).equals(alone)


def test_a_second_run_does_only_what_is_missing(tmp_path):
    first = run(small_study(), tmp_path).runs
    more = run(small_study(), tmp_path, overrides={"experiment.n_seeds": 5}).runs
    assert more.query("seed < 3")["seconds"].tolist() == first["seconds"].tolist()
    changed = run(small_study(), tmp_path, overrides={"agents.vlm_q.c1": 9}).runs
    assert (changed["seconds"] == first["seconds"]).tolist() == [True] * 3 + [False] * 3
    kept = pd.read_csv(tmp_path / "study" / "previous" / "1" / "runs.csv")
    assert kept["regret"].tolist() == pytest.approx(first["regret"].tolist())


def test_edited_agent_code_never_gets_an_old_result(tmp_path):
    (tmp_path / "stubborn.py").write_text(AGENT)
    agents = {"mine": {"agent": str(tmp_path / "stubborn.py")}}
    study = small_study(environment="HeteroskedasticBandit", agents=agents)
    for action, regret in [(0, 30), (4.0, 0)]:
        (tmp_path / "favourite.py").write_text(f"ACTION = {action}")
        assert run(study, tmp_path, workers=1).runs["regret"].tolist() == [regret] * 3


def test_a_failed_run_is_recorded_and_the_others_finish(tmp_path, cli):
    (tmp_path / "stubborn.py").write_text(AGENT)
    (tmp_path / "favourite.py").write_text("ACTION = 99")
    study = small_study(agents={"mine": {"agent": "stubborn.py"}, "ucbv": {}})
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    assert "does not have" in cli("run", "s.yaml", status=1).stderr
    assert pd.read_csv(tmp_path / "results/s/runs.csv")["agent"].tolist() == ["ucbv"] * 3
    assert "3 runs failed" in (tmp_path / "results/s/report.html").read_text()


def test_tuning_uses_other_seeds_and_a_plain_sweep_is_marked(tmp_path):
    study = small_study(environment="HeteroskedasticBandit", agents=["q_learning", "uniform"])
    study |= {"sweep": {"epsilon": [1.0, 0.1]}, "experiment": {"n_steps": 2000, "n_seeds": 4}}
    swept = run(study, tmp_path / "swept")
    assert "selected on the same seeds" in swept.finding
    assert (swept.folder / "regret_by_epsilon.png").exists()
    tuned = run(study | {"tune": {"metric": "regret", "n_seeds": 4}}, tmp_path / "tuned")
    chosen = tuned.runs.query("agent == 'q_learning'")
    assert chosen["epsilon"].tolist() == [0.1] * 4
    assert abs(tuned.results.conditions[0].tuning[1].mean / chosen["regret"].mean() - 1) > 1e-6
    assert "selected on the same" not in tuned.finding


def test_a_random_environment_differs_by_seed_but_not_by_agent(tmp_path):
    variants = prepare(small_study(environment="NoisyFrozenLake"), tmp_path, False, {}).variants
    a, b = ([v.recipe.task.for_seed(s).mdp().reward_variances for s in (0, 1)] for v in variants)
    assert np.array_equal(a, b)
    assert not np.array_equal(*a)


def test_the_folder_holds_what_is_promised(tmp_path):
    experiment = {"n_episodes": 1200, "n_seeds": 3, "checkpoint_steps": [100, 1200, 9999]}
    result = run(small_study(experiment=experiment), tmp_path)
    for name in ("study_results", "learning_curves", "statistical_analysis"):
        content = strict((result.folder / f"{name}.json").read_text())
        assert content["format_version"] == 1
        assert content["study"]["experiment"]["n_episodes"] == 1200
        assert "numba" in content["versions"]
    table = pd.read_csv(result.folder / "runs.csv")
    assert list(table)[:5] == ["environment", "agent", "seed", "steps", "seconds"]
    early, last = (
        strict((result.folder / f"checkpoints/vlm_q/seed2_ep{n}.json").read_text())
        for n in (100, 1200)
    )
    assert early["metrics"]["episodes"] == 100
    assert np.shape(last["q"]) == (16, 4)
    assert last["metrics"]["regret"] == pytest.approx(table["regret"].iloc[-1])


def test_labels_stay_text(tmp_path):
    labels = ["<b>x</b>", "$x^$", "=1+1", "../x", "_hidden"]
    study = small_study(agents={label: {"agent": "ucbv"} for label in labels})
    study["environment"]["label"] = "../$\\bad$"
    study["experiment"]["checkpoint_steps"] = [5]
    result = run(study, tmp_path)
    assert "<b>x</b>" not in result.report.read_text()
    assert "&lt;b&gt;x" in result.report.read_text()
    assert "'=1+1" in (result.folder / "runs.csv").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["study"]
    assert len(list((result.folder / "checkpoints").iterdir())) == len(labels)


@pytest.mark.parametrize("name", ["report.html", "learning_curves.png", "runs.sqlite"])
def test_other_peoples_files_are_never_replaced(tmp_path, name):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run(small_study(), tmp_path)
    assert (tmp_path / "study" / name).read_text() == "mine"


def test_a_second_process_on_the_folder_is_refused(tmp_path, cli):
    with output_folder(tmp_path / "results" / "bandit"):
        assert "Another varscape" in cli("run", "bandit", status=2).stderr
