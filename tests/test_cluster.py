"""A real scheduler and two worker processes, on loopback."""

import shutil
import signal
import socket
from pathlib import Path

import pytest
from helpers import numbers, small_study
from local_cluster import local_cluster

import varscape

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def cluster(tmp_path):
    """Its processes work in another folder, where the study's relative paths mean nothing."""
    with local_cluster(tmp_path / "elsewhere", 2) as started:
        yield started


def test_losing_a_worker_midway_changes_no_number(cluster, tmp_path):
    """The kill comes from within a worker's fifth run, so it cannot land between runs."""
    address, _, workers = cluster
    (tmp_path / "mortal.py").write_text(
        "import contextlib, itertools, os, signal\n"
        "from varscape.tabular.agents import q_learning\n"
        "act, update, runs = q_learning.act, q_learning.update, itertools.count(1)\n"
        "def create(problem, rng):\n"
        "    if next(runs) == 5:\n"
        "        with contextlib.suppress(FileExistsError):\n"
        f"            os.mkdir({str(tmp_path / 'killed')!r})\n"
        "            os.kill(os.getpid(), signal.SIGKILL)\n"
        "    return q_learning.create(problem, rng)\n"
    )
    study = small_study(
        agents={"mine": {"agent": str(tmp_path / "mortal.py")}},
        experiment={"n_episodes": 200, "n_seeds": 40},
    )
    remote = varscape.run(study, tmp_path / "remote", scheduler=address, quiet=True)
    assert [worker.poll() for worker in workers].count(-signal.SIGKILL) == 1
    assert len(remote.runs) == 40
    assert numbers(remote).equals(numbers(varscape.run(study, tmp_path / "local", quiet=True)))


@pytest.mark.long
def test_code_and_data_travel_to_the_workers(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "mine"))
    varscape.collect("CartPole-v1", "medium", 1000, "log", quiet=True)
    own = small_study(environment="inventory.py", agents={"mine": {"agent": "softmax_q.py"}})
    steps = {"experiment": {"n_steps": 600, "n_seeds": 1}}
    offline = {"dataset": "log", "agents": {"mine": {"agent": "crr.py"}}} | steps
    for study in (own, offline):
        remote = varscape.run(study, "remote", scheduler=cluster[0], quiet=True)
        assert not remote.failures
        assert numbers(remote).equals(numbers(varscape.run(study, "local", quiet=True, workers=1)))


def test_no_scheduler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("varscape.study.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(varscape.InputError, match="No Dask scheduler answers"):
            varscape.run(
                small_study(), tmp_path, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}"
            )
