"""A Dask scheduler and workers on loopback, for the benchmarks and the tests."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import distributed

LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


@contextmanager
def local_cluster(home: Path, workers: int) -> Iterator[tuple[str, distributed.Client, list]]:
    """Its address, a client and the workers' processes, which work in the new folder `home`."""
    home.mkdir()
    file = home / "scheduler.json"

    def start(role: str) -> subprocess.Popen:
        words = ["-m", "dask", *role.split(), *LOOPBACK.split(), "--scheduler-file", file]
        return subprocess.Popen([sys.executable, *words], cwd=home, stderr=subprocess.DEVNULL)

    processes = [start("scheduler --port 0")]
    processes += [
        start("worker --nthreads 1 --no-nanny --local-directory .") for _ in range(workers)
    ]
    try:
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
            yield client.scheduler.address, client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
