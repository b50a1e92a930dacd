import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from helpers import small_study

import varscape
from varscape.api.studies import prepare, run_prepared
from varscape.core.errors import InputError
from varscape.core.folders import MANIFEST, output_folder

STORED = Path(__file__).parent / "stored"
LOG = pd.DataFrame({"obs": [0.1, 0.7, 0.4] * 40, "action": ["a", "b"] * 60, "reward": range(120)})
OLD = {"policy": b"old", "report": b"old", "deep/er/gone": b"old", "deep/kept": b"old"}
NEW = {"policy": b"new", "report": b"new", "deep/kept": b"new", "fresh/file": b"new"}
fit = partial(varscape.fit, LOG, steps=10, quiet=True)


def contents(folder):
    """Folders count too, so that an empty one is noticed."""
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def replace(path, files):
    with output_folder(path, files, quiet=True) as folder:
        folder.set_aside("They were")
        folder.write(files)


def before_each_change(patch, act, removals=("unlink", "rmdir")):
    for owner, name in [
        *((os, name) for name in ("mkdir", "rename", "replace", *removals)),
        (Path, "write_bytes"),
        (shutil, "copy2"),
    ]:
        real = getattr(owner, name)
        patch.setattr(owner, name, lambda *a, real=real, **k: (act(), real(*a, **k))[1])


@pytest.fixture
def states(tmp_path):
    replace(tmp_path / "old", OLD)
    (tmp_path / "old" / "deep" / "notes").write_text("mine")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    replace(tmp_path / "new", NEW)
    return contents(tmp_path / "old"), contents(tmp_path / "new")


def test_replaced_files_move_to_previous_and_others_stay(states):
    files = {name: text for name, text in states[1].items() if text and MANIFEST not in name}
    assert files == NEW | {f"previous/1/{name}": b"old" for name in OLD} | {"deep/notes": b"mine"}
    assert "deep/er" not in states[1]


def test_killed_at_any_point_the_next_command_finds_all_old_or_all_new(tmp_path, states):
    """A kill leaves what is on the disk at that moment."""
    moments = []

    def photograph():
        moments.append(contents(tmp_path / "old"))

    with pytest.MonkeyPatch.context() as patch:
        before_each_change(patch, photograph)
        replace(tmp_path / "old", NEW)
    found = []
    for number, moment in enumerate(moments):
        assert moment["policy"] in (b"old", b"new")
        (path := tmp_path / str(number)).mkdir()
        for name, content in sorted(moment.items()):
            (path / name).mkdir() if content is False else (path / name).write_bytes(content)
        with output_folder(path, NEW):
            pass
        found.append(states.index(contents(path)))
    assert found == sorted(found)
    assert set(found) == {0, 1}


@pytest.mark.parametrize(
    ("error", "removals"),
    [(KeyboardInterrupt(), ("unlink", "rmdir")), (OSError(errno.ENOSPC, "No space"), ())],
)
def test_a_failure_at_any_point_leaves_all_old_or_all_new(tmp_path, states, error, removals):
    for point in itertools.count():
        path, calls = tmp_path / str(point), itertools.count()
        shutil.copytree(tmp_path / "old", path)

        def fail(point=point, calls=calls):
            if next(calls) == point:
                raise error

        with pytest.MonkeyPatch.context() as patch:
            before_each_change(patch, fail, removals)
            try:
                replace(path, NEW)
                allowed = states[1:]
            except type(error):
                allowed = states
        assert {k: v for k, v in contents(path).items() if k != ".varscape-lock"} in allowed
        if next(calls) <= point:
            break
    assert point > 15


COMMANDS = {
    "map": lambda out: varscape.landscape(LOG, out=out),
    "fit": fit,
    "run": lambda out: varscape.run(small_study(), out.parent),
    "plot": varscape.plot,
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_second_thread_is_refused_and_spoils_nothing(tmp_path, command):
    with output_folder(tmp_path / "study") as folder, ThreadPoolExecutor() as pool:
        folder.write({"first": b"1"})
        for _ in range(2):
            with pytest.raises(InputError, match="Another varscape"):
                pool.submit(COMMANDS[command], folder.path).result()
    assert set(contents(folder.path)) == {"first", MANIFEST}


def test_every_study_of_a_command_is_locked_before_the_first_starts(tmp_path):
    studies = [prepare(small_study(), tmp_path / name, False, {}) for name in "ab"]
    with output_folder(studies[1].folder), pytest.raises(InputError, match="Another varscape"):
        next(run_prepared(studies, 1, None, True))
    assert not contents(tmp_path)


def test_a_killed_process_leaves_no_lock(tmp_path):
    code = (
        "from varscape.core.folders import output_folder\n"
        "with output_folder('.') as folder:\n"
        "    folder.write({'half': b''}); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        with pytest.raises(InputError, match="Another varscape"):
            varscape.landscape(LOG, out=tmp_path)
        process.send_signal(signal.SIGKILL)
    varscape.landscape(LOG, out=tmp_path)
    assert set(contents(tmp_path)) == {"landscape.csv", "report.html", MANIFEST}


@pytest.mark.parametrize("fails", [False, True])
def test_a_writer_that_waits_comes_second(tmp_path, fails):
    def second():
        with output_folder(tmp_path / "new", wait=True) as folder:
            folder.write({"second": b"%d" % (folder.path / "first").exists()})

    with ThreadPoolExecutor() as pool, output_folder(tmp_path / "new", wait=True) as folder:
        waiting = pool.submit(second)
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        folder.write({} if fails else {"first": b""})
    waiting.result()
    assert (tmp_path / "new" / "second").read_text() == ("0" if fails else "1")


def test_a_failed_command_leaves_no_folder(tmp_path, monkeypatch):
    for command in (varscape.landscape, varscape.fit):
        with pytest.raises(InputError):
            command(LOG, reward="absent", out=tmp_path / "a" / "b")
    monkeypatch.setattr("varscape.study.engine.execute", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        varscape.run(small_study(), tmp_path / "a", quiet=True)
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["deep", "previous", "report"])
def test_a_file_in_the_way_is_refused_before_anything_changes(tmp_path, name):
    replace(tmp_path, {"policy": b"old"})
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} was not written by varscape"):
        replace(tmp_path, NEW)
    assert contents(tmp_path) == before


def test_a_manifest_has_no_say_outside_its_folder(tmp_path):
    (tmp_path / "mine").write_text("mine")
    replace(tmp_path / "out", OLD)
    (tmp_path / "out" / MANIFEST).write_text("\n".join([*OLD, "../mine", str(tmp_path / "mine")]))
    replace(tmp_path / "out", NEW)
    assert (tmp_path / "mine").read_text() == "mine"


def test_adopted_files_are_replaced_by_what_is_put_in_the_draft(tmp_path):
    shutil.copytree(STORED / "v1" / "dataset", tmp_path, dirs_exist_ok=True)
    with output_folder(tmp_path) as folder:
        folder.adopt(["data/metadata.json"])
        (folder.draft / "data").mkdir()
        (folder.draft / "data" / "metadata.json").write_text("{}")
    assert (tmp_path / "data" / "metadata.json").read_text() == "{}"


def test_a_released_folder_is_set_aside_whole(tmp_path):
    shutil.copytree(STORED / "v1" / "study", tmp_path / "study")
    before = contents(tmp_path / "study")
    varscape.run(small_study(), tmp_path, quiet=True)
    kept = contents(tmp_path / "study" / "previous" / "1")
    assert kept | {name: before[name] for name in (MANIFEST, "runs.sqlite")} == before
    assert not (tmp_path / "study" / "checkpoints").exists()


def test_a_refit_keeps_one_policy_or_the_other(tmp_path, monkeypatch):
    fit(tmp_path)
    before, write = contents(tmp_path), Path.write_bytes

    def no_room_for_the_report(path, content):
        return write(Path("/dev/full") if path.name == "report.html" else path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", no_room_for_the_report)
        with pytest.raises(OSError, match=str(tmp_path / "report.html")):
            fit(tmp_path, seed=1)
    assert contents(tmp_path) == before

    monkeypatch.setattr("varscape.report.one_step_page.one_step_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(tmp_path, seed=2)
    assert varscape.load_policy(tmp_path).record.seed == 2
    assert not (tmp_path / "report.html").exists()
    assert varscape.load_policy(tmp_path / "previous" / "1").record.seed == 0


def test_threads_that_save_to_one_path_damage_nothing(tmp_path):
    onnx = pytest.importorskip("onnx")
    policy, bandit = fit(), varscape.make_bandit(3, "ucbv")
    neural = varscape.make_agent("dqn", varscape.make_env("CartPole-v1"), buffer_size=100)
    kinds = {
        "policy": (policy.save, varscape.load_policy),
        "tabular": (bandit.save, varscape.load_agent),
        "neural": (neural.save, varscape.load_agent),
        "model.onnx": (partial(varscape.export, policy), onnx.load),
        "n" * 250: (bandit.save, varscape.load_agent),
    }

    def save_and_load(name):
        save, load = kinds[name]
        return load(save(tmp_path / "new" / name))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(save_and_load, sorted([*kinds] * 24)))
    assert set(contents(tmp_path / "new")) == set(kinds)
