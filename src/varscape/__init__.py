"""Uncertainty-aware reinforcement learning: tell noise from ignorance, and act on the difference.

`__init__.pyi` lists the public names. They load on first use, so that importing this package costs
almost nothing.
"""

import functools
import importlib

import lazy_loader
from wrapt import register_post_import_hook

from varscape.envs import names as _environments

_load, _, _imported = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted([*_imported, *_environments.FINITE])

register_post_import_hook(_environments.register_with, "gymnasium")


def __getattr__(name: str) -> object:
    if name in _environments.FINITE:
        return functools.partial(_load("FiniteEnv"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("varscape")
    return _load(name)


def __dir__() -> list[str]:
    return __all__
