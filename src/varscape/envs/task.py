"""An environment's name and settings, from which any process can build it."""

import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from varscape.core.errors import InputError, suggest
from varscape.core.plugins import is_plugin, load_plugin, plugin_digest
from varscape.core.settings import Model, Settings, call, resolve, settings_model, validate
from varscape.envs.grid import Horizon
from varscape.envs.mdp import FiniteMDP
from varscape.envs.names import FINITE
from varscape.envs.open_bandit import with_counts

if TYPE_CHECKING:
    import gymnasium

DEFAULT_STEP_CAP = 10_000  # for a Gymnasium environment that states no limit of its own


@dataclass(frozen=True)
class Task:
    """A built-in finite environment, a user's `.py` file that builds one, or a Gymnasium id."""

    name: str
    settings_json: str = "{}"
    code: str = ""

    @classmethod
    def named(cls, name: str, settings: Mapping[str, Any], where: str = "") -> "Task":
        name, where = canonical_name(name), where or name
        if not _is_finite(name):
            validate(_StepCap, {"max_steps": settings.get("max_steps")}, where)
            return cls(name, json.dumps(settings, sort_keys=True, default=str))
        resolved = resolve(builder(name), settings, where)
        if name == "OBPBandit":
            resolved = with_counts(resolved)
        code = plugin_digest(load_plugin(name, ("build",))) if is_plugin(name) else ""
        return cls(name, json.dumps(resolved, sort_keys=True), code)

    @cached_property
    def settings(self) -> Settings:
        return dict(json.loads(self.settings_json))

    @property
    def is_finite(self) -> bool:
        return _is_finite(self.name)

    @property
    def is_random(self) -> bool:
        """Whether each seed meets an instance of its own."""
        return self.is_finite and self.settings.get("instance", 0) is None

    def for_seed(self, seed: int) -> "Task":
        if not self.is_random:
            return self
        return replace(self, settings_json=json.dumps({**self.settings, "instance": seed}))

    def mdp(self) -> FiniteMDP:
        return _build(self)

    def make(self) -> "gymnasium.Env[Any, Any]":
        """A Gymnasium environment whose episodes always end."""
        import gymnasium

        from varscape.envs.finite_env import FiniteEnv

        if self.is_finite:
            return FiniteEnv(self.mdp())
        settings = dict(self.settings)
        cap = settings.pop("max_steps", None)
        try:
            env = gymnasium.make(self.name, max_episode_steps=cap, **settings)
        except gymnasium.error.UnregisteredEnv:
            known = [*FINITE, *(name for name in gymnasium.registry if "/" not in name)]
            raise InputError(
                f"Unknown environment '{self.name}'. {suggest(self.name, known)}"
            ) from None
        except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
            raise InputError(f"Gymnasium cannot make {self.name}: {error}") from None
        if env.spec and env.spec.max_episode_steps:
            return env
        return gymnasium.wrappers.TimeLimit(env, DEFAULT_STEP_CAP)


class _StepCap(Model):
    max_steps: Horizon | None


def canonical_name(name: str) -> str:
    """`varscape/NoisyGridworld-v0` is `NoisyGridworld`."""
    short = name.removeprefix("varscape/").removesuffix("-v0")
    return short if name.startswith("varscape/") and short in FINITE else name


def setting_names(name: str) -> list[str] | None:
    """The settings that an environment takes, or None where only Gymnasium knows."""
    name = canonical_name(name)
    return list(settings_model(builder(name)).model_fields) if _is_finite(name) else None


def builder(name: str) -> Callable[..., FiniteMDP]:
    function: Callable[..., FiniteMDP] = (
        load_plugin(name, ("build",)).build
        if is_plugin(name)
        else pkgutil.resolve_name(FINITE[name])
    )
    return function


def _is_finite(name: str) -> bool:
    return name in FINITE or is_plugin(name)


@lru_cache(maxsize=2)
def _build(task: Task) -> FiniteMDP:
    mdp = call(builder(task.name), task.settings, task.name)
    if not isinstance(mdp, FiniteMDP):
        raise InputError(f"build() in {task.name} must return a varscape.FiniteMDP.")
    return mdp
