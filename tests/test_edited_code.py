"""An edit to any of a user's modules outdates the runs that could depend on it."""

import subprocess
import sys
from functools import partial

import gymnasium
import pytest
from probes import Forever

import varscape
from varscape.collecting.dataset_task import DatasetTask
from varscape.envs.task import Task

ENVIRONMENT = """
import gymnasium
from probes import Forever
class Mine(Forever):
    def __init__(self):
        {}
        super().__init__(REWARD)
gymnasium.register("Mine-v0", Mine, max_episode_steps=5)
"""
BUILD = "import varscape\ndef build():\n    {}\n"
FILES = {
    "own_a.py": "from own_b import REWARD",
    "own_b.py": "import own_a\nfrom own_pack.inner import REWARD",
    "own_pack/__init__.py": "",
    "own_pack/inner/__init__.py": "from ..relay import *",
    "own_pack/relay.py": "from own_plain.folder import rewards\nREWARD = rewards.REWARD",
    "own_plain/folder/rewards.py": "REWARD = 1",
    "own_unused.py": "",
}
IMPORTS = [
    "from own_a import REWARD",
    "import own_pack.inner as inner",
    "from own_pack import relay",
    "import importlib; importlib.import_module('own_b')",
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(name, text):
        (path := tmp_path / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    for name, text in FILES.items():
        write(name, text)
    monkeypatch.syspath_prepend(tmp_path / "code")
    yield write
    gymnasium.registry.pop("Mine-v0", None)
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def test_a_study_runs_again_after_an_edit_five_imports_away(tmp_path, write):
    write("own_env.py", ENVIRONMENT.format(IMPORTS[0]))
    study = {
        "environment": "own_env:Mine-v0",
        "agents": ["q_learning"],
        "experiment": {"n_episodes": 2, "n_seeds": 1},
    }
    for reward in (1, 20):
        write("own_plain/folder/rewards.py", f"REWARD = {reward}")
        result = varscape.run(study, tmp_path, workers=1, quiet=True)
        assert result.runs["final_return"].tolist() == [5 * reward]


@pytest.mark.parametrize("statement", IMPORTS)
@pytest.mark.parametrize("kind", ["gymnasium", "unversioned", "file elsewhere"])
def test_every_way_of_importing_is_followed(write, kind, statement):
    write("own_env.py", ENVIRONMENT.format(statement))
    file = write("../elsewhere/mine.py", BUILD.format(statement))
    name = {"gymnasium": "own_env:Mine-v0", "unversioned": "own_env:Mine"}.get(kind, str(file))
    before = Task.named(name, {})
    write("own_unused.py", "edited = True")
    assert Task.named(name, {}) == before
    write("own_plain/folder/rewards.py", "REWARD = 20")
    assert Task.named(name, {}) != before


def test_a_cached_dataset_is_outdated_too(write):
    write("own_env.py", ENVIRONMENT.format(IMPORTS[0]))
    before = DatasetTask.of({"environment": "own_env:Mine-v0"}, "").path
    write("own_pack/__init__.py", "edited = True")
    assert DatasetTask.of({"environment": "own_env:Mine-v0"}, "").path != before


@pytest.mark.parametrize(
    "registration",
    [
        lambda x: {"entry_point": partial(Forever, x)},
        lambda x: {"entry_point": lambda: Forever(x)},
        lambda x: {"entry_point": "gymnasium.envs.toy_text:FrozenLakeEnv", "kwargs": {"desc": x}},
    ],
)
def test_a_changed_registration_is_noticed(monkeypatch, registration):
    tasks = []
    for setting in (1, 1, 2):
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", **registration(setting))
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
        tasks.append(Task.named("Mine-v0", {}))
    assert tasks[0] == tasks[1] != tasks[2]
    assert Task.named("FrozenLake-v1", {}).code == ""


def test_a_script_with_its_own_class_resumes_until_an_import_is_edited(write):
    script = write(
        "script.py",
        "import gymnasium, own_a\nfrom varscape.envs.registered import users_spec\n"
        "class Mine(gymnasium.Env): pass\n"
        "gymnasium.register('Mine-v0', Mine)\nprint(users_spec('Mine-v0')[1])",
    )
    digests = []
    for reward in (1, 1, 20):
        write("own_plain/folder/rewards.py", f"REWARD = {reward}")
        digests.append(subprocess.check_output([sys.executable, script]))
    assert digests[0] == digests[1] != digests[2]
