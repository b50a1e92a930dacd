"""A mistake in a user's tabular agent is told by its line and its cause."""

import json

import pytest
from helpers import small_study, train
from manual import ROOT, SAVED_FILE

from varscape import InputError, TabularAgent

((_, AGENT),) = SAVED_FILE.findall((ROOT / "docs/tutorials/agent.md").read_text())
BEST = "agent.q[state].argmax()"


def edited(file, old, new, culprit):
    """The file, and how a message about the line with `culprit` begins."""
    text = AGENT.replace(old, new)
    line = text[: text.index(culprit)].count("\n") + 1
    return str(file(text, "mine.py")), f"mine.py, line {line}: "


@pytest.mark.parametrize(
    ("old", "new", "culprit", "cause"),
    [
        ("@jitable\ndef act", "def act", "def act", "act needs `@jitable`"),
        (BEST, "best()\n\n\ndef best():\n    return 0", "def best", "best needs `@jitable`"),
        ("agent.alpha", "agent.alpah", "alpah", "no attribute 'alpah'"),
        ("0.0 if", "agent.zero if", "zero", "Unknown attribute 'zero'"),
        ("0.99", "gamma", "gamma", "name 'gamma' is not defined"),
        ("agent.q[step.state, step.action] +=", "agent.alpha +=", "+=", "can't set attribute"),
        ("argmax", "max", "@jitable", "act must return an action's number"),
        ("(agent, step)", "(agent)", "@jitable\ndef update", "takes 1 positional argument"),
        ("start), alpha", "start), {}", "def create", "must return a NamedTuple"),
        ("    error =", "    import math\n    error =", "import math", "unsupported opcode"),
        (BEST, "agent.q.argmax(axis=1, keepdims=True)[state, 0]", "keepdims", "keepdims"),
    ],
)
def test_the_line_and_the_cause_come_first(file, old, new, culprit, cause):
    mine, place = edited(file, old, new, culprit)
    with pytest.raises(InputError, match=f"^{place}.*{cause}.*$"):
        train(mine, "DeepSea", 1)


def test_an_agent_for_your_own_loop_says_the_same(file):
    mine, place = edited(file, "@jitable\ndef act", "def act", "def act")
    with pytest.raises(InputError, match=f"^{place}act needs"):
        TabularAgent(mine, 3, 2)


def test_the_command_line_says_the_same(file, cli):
    mine, place = edited(file, "agent.alpha", "agent.alpah", "alpah")
    study = file(json.dumps(small_study(agents={"mine": {"agent": mine}})), "s.yaml")
    assert f"seed 0: {place}AttributeError" in cli("run", study, "--workers", 1, status=1).stderr
