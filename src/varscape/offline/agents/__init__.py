"""One module per offline learner: its settings, networks and losses. See `deep.learner`."""

import importlib
from types import ModuleType

from varscape.core.errors import InputError, suggest

NAMES = ("bc", "td3_bc", "cql", "iql", "edac", "cql_u")


def load_learner(name: str) -> ModuleType:
    if name not in NAMES:
        raise InputError(f"Unknown offline learner '{name}'. {suggest(name, NAMES)}")
    return importlib.import_module(f"{__name__}.{name}")
