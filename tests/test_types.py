"""What a user's editor and type checker see."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import varscape
from varscape.core.flags import LogFlags, TableFlags
from varscape.data.log_columns import LogColumns
from varscape.offline.keywords import FitKeywords
from varscape.offline.learning import load_learner
from varscape.runs.registry import names_in
from varscape.tables.options import Reading

ROOT = Path(__file__).parents[1]
EXAMPLES = ["examples/double_dqn.py", "examples/crr.py"]
# A comment names the error that its line must get. No other line may get one.
SCRIPT = """\
from typing import assert_type

import varscape
from varscape.neural import Critics, Losses, LossInputs

def loss(inputs: LossInputs[Critics]) -> Losses:
    return {"a": inputs.config.gama * inputs.batch.reward}  # attr-defined

varscape.load_agent("agent").act(0, gready=True)  # call-arg
log = varscape.load_dataset("log.csv", obs=["a", "b"], decimal=",", drop_invalid=True)
fitted = varscape.fit(log, steps=2_000, gamma=0.95, hidden=[32, 32], conservatism=1, obs="a,b")
assert_type(fitted, varscape.Policy)
assert_type(varscape.NoisyGridworld(grid_size=5), varscape.FiniteEnv)
assert_type(varscape.__version__, str)
varscape.evaluate(fitted, data="log.csv", reward="profit")
varscape.fitt("log.csv")  # attr-defined
varscape.fit("log.csv", stesp=5)  # call-arg
varscape.fit("log.csv", steps="many")  # arg-type
varscape.fit("log.csv", obs=3)  # arg-type
varscape.fit("log.csv", gamma="high")  # arg-type
varscape.fit(3)  # arg-type
varscape.load_dataset("log.csv", action_type="binary")  # arg-type
varscape.evaluate(fitted, data="log.csv", rewrad="profit")  # call-arg
varscape.landscape("log.csv", obs="a")  # call-arg
varscape.compare("scores.csv", decimal=";")  # arg-type
fitted.predict("new.csv", shet="May")  # call-arg
"""


def test_mypy_passes_the_manual_and_catches_mistakes(tmp_path):
    manual = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    lines = "\n".join([SCRIPT, *manual])
    (script := tmp_path / "script.py").write_text(lines)
    # With the settings and cache of `make lint`.
    command = [sys.executable, "-m", "mypy", script, *EXAMPLES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    found = re.findall(r"\.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.MULTILINE)
    marked = [(str(n), line.partition("  # ")[2]) for n, line in enumerate(SCRIPT.split("\n"), 1)]
    assert found == [(n, code) for n, code in marked if code], done.stdout + done.stderr


def test_the_stub_has_every_public_name():
    stub = ast.parse(Path(varscape.__file__).with_suffix(".pyi").read_text())
    imported = [node.asname for node in ast.walk(stub) if isinstance(node, ast.alias)]
    assigned = [node.targets[0].id for node in stub.body if isinstance(node, ast.Assign)]
    assert sorted(imported + assigned) == varscape.__all__
    assert all(callable(getattr(varscape, name)) for name in varscape.__all__)


def test_typed_keywords_are_those_that_are_accepted():
    settings = {
        key for name in names_in("offline") for key in load_learner(name).settings.model_fields
    }
    assert TableFlags.__optional_keys__ == set(vars(Reading()))
    assert LogFlags.__optional_keys__ == set(LogColumns.model_fields)
    assert FitKeywords.__optional_keys__ - LogFlags.__optional_keys__ <= settings
