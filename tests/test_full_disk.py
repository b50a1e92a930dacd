"""Output that cannot be written gets a message, and costs no work."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

import varscape
from varscape.core.jit import compiled
from varscape.core.progress import progress_bar, tell
from varscape.data.export import frame_as_csv

STORED = Path(__file__).parent / "stored"
PREDICT = ["predict", STORED / "v2" / "one_step.safetensors", STORED / "one_step.csv"]


@contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def command(arguments, stdout, room=resource.RLIM_INFINITY, unbuffered=""):
    with room_for(room):
        done = subprocess.run(
            [sys.executable, "-B", "-m", "varscape", *arguments],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            check=False,
        )
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize("arguments", [["--version"], PREDICT])
def test_full_standard_output_is_named(arguments):
    with Path("/dev/full").open("w") as full:
        status, message = command(arguments, full)
    assert status == 2
    assert "standard output: No space left" in message


def test_unbuffered_output_is_not_cut_short_in_silence(tmp_path):
    with (tmp_path / "out").open("w") as file:
        status, message = command(["--version"], file, room=2, unbuffered="1")
    assert status == 2
    assert "free space" in message


def test_a_reader_that_has_left_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert command(["--version"], pipe) == (1, "")


@pytest.mark.parametrize("error", [BrokenPipeError, OSError])
def test_progress_that_cannot_be_shown_stops_no_work(monkeypatch, error):
    tried = []

    class Broken:
        def write(self, text=""):
            tried.append(text)
            raise error

        flush = write

    monkeypatch.setattr(sys, "stderr", Broken())
    with progress_bar("Training", 2, 0, quiet=False) as advance:
        tell("Halfway")
        advance(2)
    assert "Halfway" in tried
    assert "Training" in "".join(tried)


@pytest.mark.parametrize(("room", "named"), [(50, "landscape.csv"), (2_000, "report.html")])
def test_a_map_without_room_keeps_the_earlier_one(tmp_path, room, named):
    log = pd.DataFrame({"action": list("ab") * 20, "reward": np.arange(40) / 7})
    varscape.landscape(log, out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(OSError, match=named), room_for(room):
        varscape.landscape(log[:30], out=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_compiled_code_runs_where_it_cannot_be_cached(tmp_path, monkeypatch):
    def double(x):
        return 2 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with room_for(0):
        doubled = compiled(double)(4)
    assert doubled == 8
    assert not list(tmp_path.rglob("*.nb*"))
    assert compiled(double)(5) == 10
    assert list(tmp_path.rglob("*.nbc"))


def test_missing_values_are_empty_cells():
    columns = {
        "float": [0.5, np.nan, 0.0],
        "object": pd.Series(["=a", None, np.nan], dtype=object),
        "mixed": pd.Series([0, pd.NA, 0.49], dtype=object),
        "flags": pd.Series([np.False_, None, True], dtype=object),
        "boolean": pd.array([True, None, False]),
        "Int64": pd.array([2**60 + 1, None, 0]),
        "text": pd.array(["a,b", None, ""], "string"),
        "none": [None] * 3,
    }
    assert b"".join(frame_as_csv(pd.DataFrame(columns))).decode().splitlines()[1:] == [
        f"""0.5,'=a,0,false,true,{2**60 + 1},"a,b",""",
        ",,,,,,,",
        "0.0,,0.49,true,false,0,,",
    ]
