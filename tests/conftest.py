import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "reference").is_dir():
        pytest.skip("other people's reference data is not in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()  # xdist's workers share what they compile
        base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("VARSCAPE_CACHE", str(base / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def short_training():
    """The tests' logs are small, so their networks need few updates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("varscape.offline.fitting.UPDATES", (1_500, 1_500))
        patch.setattr("varscape.ope.fqe.CYCLE_UPDATES", 600)
        patch.setattr("varscape.ope.fqe.MOST_CYCLES", 3)
        patch.setattr("varscape.ope.models.MODEL_UPDATES", 1_500)
        yield


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a scratch folder."""

    def run(*arguments, status=0, stdin=None):
        command = [sys.executable, "-m", "varscape", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, input=stdin, capture_output=True, text=True, check=False
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
