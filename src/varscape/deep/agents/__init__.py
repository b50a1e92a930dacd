"""One module per online neural agent. `deep.learner` and `deep.online` say what each defines."""

import importlib
from types import ModuleType

from varscape.core.errors import InputError, suggest

NAMES = ("dqn", "c51", "vlm_dqn", "sac")


def load_agent(name: str) -> ModuleType:
    if name not in NAMES:
        raise InputError(f"Unknown neural agent '{name}'. {suggest(name, NAMES)}")
    return importlib.import_module(f"{__name__}.{name}")
