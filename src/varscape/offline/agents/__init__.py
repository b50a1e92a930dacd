"""One module per offline learner: its settings, networks and losses. See `deep.learner`."""

import importlib
from types import ModuleType
from typing import Any

from varscape.core.errors import InputError, suggest

NAMES = ("bc", "td3_bc", "cql", "iql", "edac", "cql_u")
CONTINUOUS = {"hidden": [128, 128], "batch_size": 128, "n_step": 1, "tau": 0.01}


def defaults(name: str, continuous: bool) -> dict[str, Any]:
    """What differs from the learner's `Settings` where actions are continuous."""
    if not continuous:
        return {}
    return CONTINUOUS | getattr(load_learner(name), "CONTINUOUS", {})


def load_learner(name: str) -> ModuleType:
    if name not in NAMES:
        raise InputError(f"Unknown offline learner '{name}'. {suggest(name, NAMES)}")
    return importlib.import_module(f"{__name__}.{name}")
