"""One module per agent. Each defines three functions:

- `create(problem, rng, *, settings...)` returns a NamedTuple with a states × actions array `q`.
- `act(agent, state)` returns an action.
- `update(agent, step)` learns from a `Step`.

`act` and `update` are `@jitable`, and change only the contents of the agent's arrays.
"""

import importlib
from types import ModuleType

from varscape.core.errors import InputError, suggest
from varscape.core.plugins import is_plugin, load_plugin

NAMES = (
    "q_learning",
    "ucbv",
    "vlm_q",
    "vlm_plus",
    "thompson",
    "psrl",
    "uniform",
    "sarsa",
    "expected_sarsa",
    "double_sarsa",
    "double_expected_sarsa",
)


def load_agent(name: str) -> ModuleType:
    if is_plugin(name):
        return load_plugin(name, ("create", "act", "update"))
    if name not in NAMES:
        raise InputError(f"Unknown tabular agent '{name}'. {suggest(name, NAMES)}")
    return importlib.import_module(f"{__name__}.{name}")
