"""An edit or an upgrade outdates the stored runs that it can change, and no others."""

import ast
import io
import shutil
import tokenize

import pytest

from varscape.core import source
from varscape.envs.task import Task
from varscape.runs.budget import Budget
from varscape.study import recipes

RUNS = {"q_learning": "RiverSwim", "psrl": "NoisyGridworld", "dqn": "CartPole-v1", "cql": "Taxi-v4"}


def keys():
    for cached in (source.source_digest, source._own_imports, source._code):
        cached.cache_clear()
    return {
        agent: recipes.Recipe(agent, {}, "", Task(env), Budget("steps", 1)).key
        for agent, env in RUNS.items()
    }


def outdated(before):
    return {agent for agent, key in keys().items() if key != before[agent]}


@pytest.fixture
def package(tmp_path, monkeypatch):
    copy = shutil.copytree(source.PACKAGE, tmp_path / "varscape", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(source, "PACKAGE", copy)
    yield copy
    monkeypatch.undo()
    keys()


@pytest.mark.parametrize(
    ("file", "addition", "expected"),
    [
        ("tabular/agents/psrl.py", "x = 1", {"psrl"}),
        ("tabular/loop.py", "x = 1", {"q_learning", "psrl"}),
        ("tabular/loop.py", "# a comment", set()),
        ("envs/noisy_grids.py", "x = 1", {"psrl"}),
        ("deep/learner.py", "x = 1", {"dqn", "cql"}),
        ("deep/agents/sac.py", "x = 1", {"cql"}),
        ("envs/mdp.py", "x = 1", set(RUNS)),
        *[
            (file, "x = 1", set())
            for file in ("runs/registry.py", "tables/table.py", "study/plan.py")
        ],
    ],
)
def test_an_edit(package, file, addition, expected):
    before = keys()
    with (package / file).open("a") as code:
        code.write(f"{addition}\n")
    assert outdated(before) == expected


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("jax", {"dqn", "cql"}),
        ("gymnasium", {"dqn", "cql"}),
        ("numpy", {*RUNS}),
        ("varscape", set()),
    ],
)
def test_an_upgrade(monkeypatch, library, expected):
    before = keys()
    monkeypatch.setitem(recipes.versions(), library, "99")
    assert outdated(before) == expected


def test_only_prose_is_left_out_of_digests():
    def words(text):
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        return [t.string for t in tokens if t.string.strip() and t.type != tokenize.COMMENT]

    for file in source.PACKAGE.rglob("*.py"):
        text = file.read_text()
        statements = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.Expr))
        prose = {x.value.value for x in statements if isinstance(x.value, ast.Constant)}
        before, after = (
            [word for word in words(code) if word[3:-3] not in prose or not word.startswith('"""')]
            for code in (text, source.without_prose(text))
        )
        assert before == after, file
