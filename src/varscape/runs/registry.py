"""All that is known about an agent without importing it and the libraries that it needs."""

import ast
import importlib
from importlib.resources import files
from types import ModuleType
from typing import Literal, NamedTuple

from varscape.core.errors import InputError, suggest
from varscape.core.plugins import is_plugin, load_plugin

FamilyName = Literal["tabular", "deep", "offline", "bandits"]
KINDS = {
    "tabular": "a tabular agent",
    "deep": "an online neural agent",
    "offline": "an offline learner",
    "bandits": "a contextual agent",
}


class Entry(NamedTuple):
    """The agent's file is `<family>/agents/<name>.py`."""

    family: FamilyName
    colour: str = ""  # in reports, by its name in `report.style`
    step_cost: int = 1  # roughly, in steps of Q-learning; it decides if workers are worth starting


# Loaded by name, so that its code outdates only the runs that have no environment.
HELD_OUT = "varscape.offline.held_out"
AGENTS = {
    "q_learning": Entry("tabular", "blue"),
    "ucbv": Entry("tabular", "orange"),
    "vlm_q": Entry("tabular", "green"),
    "vlm_plus": Entry("tabular", "black", step_cost=20),
    "thompson": Entry("tabular", "pink", step_cost=20),
    "psrl": Entry("tabular", "pink", step_cost=200),
    "uniform": Entry("tabular", "grey"),
    "sarsa": Entry("tabular", "blue"),
    "expected_sarsa": Entry("tabular", "orange"),
    "double_sarsa": Entry("tabular", "green"),
    "double_expected_sarsa": Entry("tabular", "black"),
    "dqn": Entry("deep", "blue"),
    "c51": Entry("deep", "orange"),
    "vlm_dqn": Entry("deep", "green"),
    "vlm_deep": Entry("deep", "black"),
    "boot_dqn": Entry("deep", "orange"),
    "rnd_dqn": Entry("deep", "pink"),
    "sac": Entry("deep", "black"),
    "vlm_context": Entry("bandits", "black"),
    "lin_ucb": Entry("bandits", "orange"),
    "lin_thompson": Entry("bandits", "pink"),
    "square_cb": Entry("bandits", "sky"),
    "bc": Entry("offline", "grey"),
    "td3_bc": Entry("offline", "orange"),
    "cql": Entry("offline", "blue"),
    "iql": Entry("offline", "pink"),
    "edac": Entry("offline", "sky"),
    "rebrac": Entry("offline", "black"),
    "cql_u": Entry("offline", "green"),
}


def entry(name: str) -> Entry:
    """A user's file is tabular, unless it defines an `AGENT`, which knows its family."""
    if is_plugin(name):
        agent = getattr(module := load_plugin(name), "AGENT", None)
        if not agent and not hasattr(module, "update"):
            raise InputError(f"{name} must define AGENT or, if tabular, create, act and update.")
        return Entry(agent.family if agent else "tabular")
    if name not in AGENTS:
        hint = f"{suggest(name, AGENTS)} A label of your own needs `agent: NAME`."
        raise InputError(f"unknown agent '{name}'. {hint}")
    return AGENTS[name]


def names_in(family: FamilyName) -> list[str]:
    return [name for name, known in AGENTS.items() if known.family == family]


def module_name(name: str) -> str:
    return "" if is_plugin(name) else f"varscape.{entry(name).family}.agents.{name}"


def load(name: str, family: FamilyName) -> ModuleType:
    if (found := entry(name).family) != family:
        listed = ", ".join(names_in(family))
        raise InputError(f"{name} is {KINDS[found]}, and this needs {KINDS[family]}: {listed}.")
    return load_plugin(name) if is_plugin(name) else importlib.import_module(module_name(name))


def summary(name: str) -> str | None:
    """A built-in agent's docstring."""
    source = files("varscape") / entry(name).family / "agents" / f"{name}.py"
    return ast.get_docstring(ast.parse(source.read_text("utf-8")))
