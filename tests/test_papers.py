"""From a study to a paper: curves, aggregates, figures and tables; and watching a run."""

import io
import json
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import small_study
from tensorboardX.proto.event_pb2 import Event

import varscape
from varscape.core import progress

# Scores as seeds × tasks, with each value and its interval from rliable 1.2.0, by these calls:
#   library.get_interval_estimates(scores, lambda x: np.array([aggregate_iqm(x)]), reps=20_000)
#   library.get_interval_estimates({"ab": (a, b)}, probability_of_improvement, reps=5_000)
#   library.create_performance_profile(scores, thresholds, reps=20_000)
RLIABLE = json.loads((Path(__file__).parent / "cases" / "rliable.json").read_text())


def assert_agrees(ours, theirs, step=0.0):
    """An end from 2,000 resamples errs by about 1.5% of the width, or by one `step`."""
    value, low, high = theirs
    assert ours.value == pytest.approx(value, abs=1e-12)
    ends = (ours.value, ours.value) if ours.low is None else (ours.low, ours.high)
    assert ends == pytest.approx((low, high), abs=max(0.06 * (high - low), step) + 1e-4)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("paper"), small_study()
    study["environments"] = [study.pop("environment"), {"name": "RiverSwim"}]
    return varscape.run(study, folder, tensorboard=folder / "board", quiet=True), folder


def test_every_seeds_curves_agree_with_its_metrics(studied, cli):
    result, _ = studied
    curves = result.curves
    assert list(curves) == ["environment", "agent", "seed", "metric", "x", "value"]
    ends = curves.query("metric == 'regret' and x == 30")
    assert ends["value"].tolist() == pytest.approx(result.runs["regret"].tolist())
    printed = pd.read_csv(io.StringIO(cli("curves", result.folder).stdout))
    pd.testing.assert_frame_equal(printed, curves)
    ours, theirs = (varscape.compare(x, "regret") for x in (result.folder, curves))
    assert [x.finding for x in theirs.comparisons] == [x.finding for x in ours.comparisons]


@pytest.mark.parametrize("case", RLIABLE.values(), ids=RLIABLE)
def test_aggregates_agree_with_rliable(case):
    rows = [
        (task, agent, seed, score)
        for agent, scores in case["scores"].items()
        for (seed, task), score in np.ndenumerate(scores)
    ]
    table = pd.DataFrame(rows, columns=["environment", "agent", "seed", "score"])
    found = varscape.compare(table).aggregates
    assert found.thresholds[::5] == pytest.approx(case["thresholds"], abs=1e-12)
    assert [x.agent for x in found.agents] == ["a", "b"]
    assert_agrees(found.improvements[0].probability, case["improvement"])
    for own in found.agents:
        scores = np.array(case["scores"][own.agent])
        one_run, is_whole = 1 / scores.size, (scores % 1 == 0).all()
        assert_agrees(own.iqm, case["iqm"][own.agent], step=2 * one_run * is_whole)
        for ours, theirs in zip(own.profile[::5], case["profile"][own.agent], strict=True):
            assert_agrees(ours, theirs, step=one_run)


def test_another_librarys_curves_become_figures_for_a_paper(tmp_path):
    rng, runs = np.random.default_rng(0), []
    for agent, seed in np.ndindex(2, 3):
        x = np.sort(rng.choice(1_000, 40, replace=False))
        own = {"agent": ["p_1 & $2$", "b"][agent], "seed": seed, "x": x, "value": x * (1 + agent)}
        runs.append(pd.DataFrame(own))
    table = pd.concat(runs)
    (comparison,) = (found := varscape.compare(table)).comparisons
    assert [x.mean.value / comparison.agents[1].mean.value for x in comparison.agents] == [2, 1]
    assert r"p\_1 \& \$2\$" in found.latex()
    assert "p_1 &amp; $2$" in found._repr_html_()
    folder = varscape.plot(table, tmp_path, format="pdf", smooth=5)
    assert b"/MediaBox [ 0 0 234 " in (folder / "curves_value.pdf").read_bytes()
    with pytest.raises(varscape.InputError, match="two values"):
        varscape.compare(pd.concat([table, table]))


def test_tensorboard_gets_each_runs_curves(studied):
    result, folder = studied
    (file,) = folder.glob("board/*/RiverSwim/vlm_q/seed1/*")
    content, points = file.read_bytes(), []
    while content:
        (size,) = struct.unpack("<Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
        points += [x.simple_value for x in event.summary.value if x.tag == "regret"]
    own = "environment == 'RiverSwim' and agent == 'vlm_q' and seed == 1 and metric == 'regret'"
    assert points == pytest.approx(result.curves.query(own)["value"].tolist())


def test_a_running_study_can_be_read(tmp_path, cli):
    study = small_study(experiment={"n_episodes": 200_000, "n_seeds": 5_000})
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-m", "varscape", "run", "s.yaml", "--workers", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while not any(tmp_path.glob("results/s/so-far/*.json")):
                assert time.monotonic() < deadline
                time.sleep(0.1)
            done = cli("stats", "results/s")
        finally:
            process.send_signal(signal.SIGKILL)
    assert "unfinished" in done.stderr
    assert "q_learning has a final return" in done.stdout
    varscape.run(tmp_path / "s.yaml", tmp_path / "results", quick=True, quiet=True)
    assert not (tmp_path / "results/s/so-far").exists()


def test_a_redirected_log_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_SECONDS", -1)
    with progress.progress_bar("Work", 10, 2, quiet=False) as advance:
        advance(3)
        assert "Work: 5 of 10" in capsys.readouterr().err
