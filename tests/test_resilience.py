import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import numbers, small_study

import varscape
from varscape.study.workers import LocalWorkers

COMMAND = [sys.executable, "-m", "varscape", "run", "s.yaml"]


def write_study(folder, **experiment):
    study = small_study(environment="NoisyGridworld", experiment=experiment)
    (folder / "s.yaml").write_text(json.dumps(study))


def stored_numbers(folder):
    return pd.read_csv(folder / "s" / "runs.csv").drop(columns="seconds")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def are_gone(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def count_stored(folder):
    """Reads a copy, because the store is locked, and opening it would mend what a kill left."""
    with tempfile.TemporaryDirectory() as copy, suppress(OSError, sqlite3.DatabaseError):
        for path in folder.glob("runs.sqlite*"):
            shutil.copy(path, copy)
        with closing(sqlite3.connect(f"{copy}/runs.sqlite")) as db:
            return db.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


@pytest.mark.long
def test_killed_at_random_moments_it_gives_the_same_numbers(tmp_path, cli):
    write_study(tmp_path, n_episodes=8000, n_seeds=100, checkpoint_steps=[100])
    cli("run", "s.yaml", "--out", "whole")
    folder, counts = tmp_path / "results" / "s", [0]
    for delay in np.random.default_rng(0).uniform(0, 0.2, 3):
        with subprocess.Popen(
            [*COMMAND, "--workers", "2"],
            cwd=tmp_path,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            wait_until(lambda: count_stored(folder) > counts[-1])
            time.sleep(delay)
            workers = psutil.Process(process.pid).children()
            process.kill()
        wait_until(lambda workers=workers: are_gone(workers), 20)
        counts.append(count_stored(folder))
        assert counts[-2] < counts[-1] < 200  # so the kill came after some runs, and before others
    cli("run", "s.yaml")
    assert stored_numbers(tmp_path / "results").equals(stored_numbers(tmp_path / "whole"))


def test_a_hundred_seeds_and_a_hundred_more(tmp_path):
    def run(folder, n_seeds):
        return varscape.run(
            small_study(), tmp_path / folder, overrides={"experiment.n_seeds": n_seeds}, quiet=True
        )

    run("twice", 100)
    assert numbers(run("twice", 200)).equals(numbers(run("once", 200)))


def test_ctrl_c_stops_promptly_and_says_how_to_go_on(tmp_path, cli):
    write_study(tmp_path, n_episodes=1, n_seeds=1)
    cli("run", "s.yaml", "--out", "compiled")  # so that a busy worker is in a run
    write_study(tmp_path, n_episodes=10**9, n_seeds=4)
    with subprocess.Popen(
        COMMAND,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until(
            lambda: any(p.cpu_times().user > 2 for p in psutil.Process(process.pid).children())
        )
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        message = process.communicate(timeout=10)[1]
    assert process.returncode == 130
    assert "run the same command again" in message
    assert "Traceback" not in message
    wait_until(lambda: are_gone(workers), 10)


def test_a_run_that_kills_its_worker_costs_no_other(tmp_path, cli):
    (tmp_path / "fatal.py").write_text(
        "import os\nfrom varscape.tabular.agents import uniform\n"
        "act, update = uniform.act, uniform.update\n"
        "def create(problem, rng, *, signal: int = 0):\n"
        "    os.kill(os.getpid(), signal)\n"
        "    return uniform.create(problem, rng)\n"
    )
    agents = {"mine": {"agent": "fatal.py", "sweep": {"signal": [signal.SIGSEGV, 0]}}, "ucbv": {}}
    (tmp_path / "s.yaml").write_text(
        json.dumps(small_study(agents=agents, experiment={"n_episodes": 9, "n_seeds": 1}))
    )
    assert "worker process died twice, from SIGSEGV" in cli("run", "s.yaml", status=1).stderr
    assert stored_numbers(tmp_path / "results")["agent"].tolist() == ["mine", "ucbv"]


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ((signal.raise_signal, signal.SIGKILL), "from SIGKILL"),
        ((signal.raise_signal, signal.SIGTERM), "from SIGTERM"),
        ((os._exit, 9), "with exit status 9"),
    ],
)
def test_only_sigkill_is_blamed_on_memory(ending, told):
    with closing(LocalWorkers(1)) as workers:
        cause = workers.cause(workers.submit(0, *ending).exception())
    assert told in cause
    assert ("memory" in cause) == ("SIGKILL" in told)


def test_a_full_disk_loses_nothing_stored(tmp_path, cli):
    write_study(tmp_path, n_episodes=500, n_seeds=3)
    cli("run", "s.yaml")
    before = pd.read_csv(tmp_path / "results/s/runs.csv")
    full = subprocess.run(
        [*COMMAND, "--set", "experiment.n_seeds=100"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
    )
    assert full.returncode == 2
    assert "free space" in full.stderr
    assert "Traceback" not in full.stderr
    cli("run", "s.yaml")
    assert pd.read_csv(tmp_path / "results/s/runs.csv").equals(before)


@pytest.mark.parametrize(
    ("place", "agent"),
    [
        ({"environment": "NoisyCartPole"}, "vlm_dqn"),
        ({"dataset": {"environment": "CartPole-v1", "steps": 2000}}, "bc"),
    ],
)
@pytest.mark.long
def test_the_accelerator_path_gives_the_same_runs(tmp_path, monkeypatch, place, agent):
    study = place | {
        "agents": [agent],
        "sweep": {"learning_rate": [1e-3, 3e-3, 1e38]},
        "experiment": {"n_steps": 600, "n_seeds": 2},
    }
    alone = varscape.run(study, tmp_path / "alone", quiet=True, workers=1)
    monkeypatch.setenv("VARSCAPE_TEAM_SIZE", "3")
    together = varscape.run(study, tmp_path / "together", quiet=True, workers=1)
    assert len(together.failures) == len(alone.failures) == 2
    metric = "entropy" if agent == "bc" else "noise_error"
    assert together.runs[metric].tolist() == pytest.approx(alone.runs[metric].tolist(), rel=0.02)
    assert together.runs["seconds"].nunique() < len(together.runs)
    fewer = varscape.run(
        study | {"sweep": {"learning_rate": [3e-3]}}, tmp_path / "fewer", quiet=True, workers=1
    )
    # A CPU's vector lanes round differently from the loop that does their remainder.
    assert fewer.runs[metric].tolist() == pytest.approx(
        together.runs[metric].tolist()[2:], rel=1e-5
    )


PLUGIN = """import os

def initialize():
    with open(os.environ["OPENED"], "a") as file:
        print(os.environ.get("JAX_PLATFORMS", "any"), file=file)
"""


def test_only_one_process_may_open_an_accelerator(tmp_path):
    """JAX starts every installed plugin when a process opens its backends."""
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins/watch.py").write_text(PLUGIN)
    small, budget = {"hidden": 8, "batch_size": 4}, {"n_steps": 20, "n_seeds": 2}
    source = {"environment": "CartPole-v1", "quality": "medium-replay", "steps": 600}
    studies = [
        {"environment": "CartPole-v1", "agents": {"dqn": small}},
        {"dataset": source, "agents": {"bc": small}},
    ]
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    variables = {"OPENED": "opened", "PYTHONPATH": paths, "VARSCAPE_CACHE": str(tmp_path / "cache")}
    variables = {k: v for k, v in os.environ.items() if k != "JAX_PLATFORMS"} | variables
    for i, study in enumerate(studies):
        (tmp_path / f"s{i}.yaml").write_text(json.dumps(study | {"experiment": budget}))
    command = [sys.executable, "-m", "varscape", "run", "s0.yaml", "s1.yaml", "--workers", "2"]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, capture_output=True)
    assert sorted((tmp_path / "opened").read_text().split()) == ["any", "cpu", "cpu"]
