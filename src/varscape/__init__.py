"""Uncertainty-aware reinforcement learning: tell noise from ignorance, and act on the difference.

Public names load on first use, so that importing this package costs almost nothing.
"""

import functools
import importlib
from typing import Any

from wrapt import register_post_import_hook

from varscape.envs import names as _environments

_PUBLIC = {
    "api.studies": ("run", "compare", "plot", "StudyResult"),
    "api.listing": ("available", "show"),
    "api.agents": (
        "make_env",
        "make_agent",
        "make_bandit",
        "train",
        "load_agent",
        "solve",
        "bias_variance",
    ),
    "api.logs": ("landscape", "Landscape"),
    "api.policies": ("collect", "fit", "evaluate", "export"),
    "data.loading": ("load_dataset",),
    "data.dataset": ("Dataset",),
    "deep.agent": ("NeuralAgent",),
    "deep.reward_net": ("HeteroskedasticRewardNet",),
    "policy.neural_policy": ("load_policy", "Policy"),
    "ope.evaluation": ("Evaluation",),
    "core.errors": ("InputError", "RunError"),
    "core.jit": ("jitable",),
    "envs.mdp": ("FiniteMDP", "Outcome"),
    "envs.finite_env": ("FiniteEnv",),
    "estimators.welford": ("WelfordAccumulator",),
    "estimators.variance_map": ("VarianceLandscapeMap",),
    "tabular.targets": ("weighted_variance",),
    "tabular.stepping": ("TabularAgent",),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted([*_HOMES, *_environments.FINITE])

register_post_import_hook(_environments.register_with, "gymnasium")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"varscape.{_HOMES[name]}"), name)
    if name in _environments.FINITE:
        return functools.partial(__getattr__("FiniteEnv"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("varscape")
    raise AttributeError(f"module 'varscape' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
