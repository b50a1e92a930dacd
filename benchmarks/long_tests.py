"""The tests that train or simulate for too long to be part of `make test`."""

import os
import subprocess
import sys
from collections.abc import Iterator

from harness import HERE, Row


def run() -> Iterator[Row]:
    command = [sys.executable, "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal", "-m", "long"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=HERE.parent, env=one_thread, check=False)
    yield Row("The long tests' exit status", done.returncode, at_most=0)
