"""A real scheduler and two worker processes, on loopback."""

import shutil
import socket
import threading
from pathlib import Path

import pytest
from helpers import numbers, small_study
from local_cluster import local_cluster
from test_resilience import wait_until

import varscape

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def cluster(tmp_path):
    """Its processes work in another folder, where the study's relative paths mean nothing."""
    with local_cluster(tmp_path / "elsewhere", 2) as started:
        yield started


def test_losing_a_worker_midway_changes_no_number(cluster, tmp_path):
    address, client, workers = cluster
    study = small_study(
        environment="NoisyGridworld", experiment={"n_episodes": 20_000, "n_seeds": 60}
    )

    def kill_one():
        wait_until(
            lambda: (
                min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 1
            )
        )
        workers[0].kill()

    threading.Thread(target=kill_one).start()
    remote = varscape.run(study, tmp_path / "remote", scheduler=address, quiet=True)
    assert workers[0].poll() is not None
    assert numbers(remote).equals(numbers(varscape.run(study, tmp_path / "local", quiet=True)))


def test_code_and_data_travel_to_the_workers(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "mine"))
    varscape.collect("CartPole-v1", "medium", 1000, "log", quiet=True)
    own = small_study(environment="inventory.py", agents={"mine": {"agent": "softmax_q.py"}})
    offline = {"dataset": "log", "agents": ["cql_u"], "experiment": {"n_steps": 100, "n_seeds": 2}}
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
