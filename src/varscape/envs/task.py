"""An environment's name and settings, from which any process can build it."""

import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin, load_plugin, plugin_digest
from varscape.core.settings import (
    Model,
    NonNegative,
    Number,
    Settings,
    call,
    resolve,
    settings_model,
)
from varscape.core.source import digest
from varscape.envs.control import CONTROL, Control
from varscape.envs.grid import Horizon
from varscape.envs.mdp import FiniteMDP
from varscape.envs.names import (
    BUILDERS,
    CONTEXTUAL,
    FINITE,
    IN_JAX,
    NOISY_CONTROL,
    TABLE_SETTINGS,
    TOY_TEXT,
)
from varscape.envs.open_bandit import with_counts

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec

    from varscape.envs.jax_env import JaxEnv
    from varscape.envs.spaces import Env


@dataclass(frozen=True)
class Task:
    """A built-in environment, a user's `.py` file that builds one, or a Gymnasium id."""

    name: str
    settings_json: str = "{}"
    code: str = ""  # a digest of a user's code
    spec: "EnvSpec | None" = field(default=None, compare=False, repr=False)

    @classmethod
    def named(cls, name: str, settings: Mapping[str, object], where: str = "") -> "Task":
        name, where = canonical_name(name), where or name
        if name in NOISY_CONTROL:
            name, settings = NOISY_CONTROL[name], {"reward_noise": 1.0, **settings}
        if name in CONTEXTUAL:
            return cls._contextual(name, resolve(builder(name), settings, where))
        if not is_built(name):
            from varscape.envs.registered import users_spec

            own = {key: settings[key] for key in _OwnSettings.model_fields if key in settings}
            checked = {key: x for key, x in resolve(_OwnSettings, own, where).items() if key in own}
            spec, code = users_spec(name, checked.get("wrappers", []))
            settings_json = json.dumps({**settings, **checked}, sort_keys=True, default=str)
            return cls(name, settings_json, code, spec)
        resolved = resolve(builder(name), settings, where)
        if name == "OBPBandit":
            resolved = with_counts(resolved)
        code = plugin_digest(load_plugin(name, ("build",))) if is_plugin(name) else ""
        return cls(name, json.dumps(resolved, sort_keys=True), code)

    @classmethod
    def _contextual(cls, name: str, settings: Settings) -> "Task":
        """A table's content is part of what it is."""
        if "path" not in settings:
            return cls(name, json.dumps(settings, sort_keys=True))
        if not (path := Path(settings["path"]).expanduser().resolve()).is_file():
            raise InputError(f"{name}: {settings['path']} is not a file.")
        return cls(
            name,
            json.dumps(settings | {"path": str(path)}, sort_keys=True),
            digest(path.read_bytes()),
        )

    @property
    def is_contextual(self) -> bool:
        return self.name in CONTEXTUAL

    @property
    def path(self) -> str:
        """The data that a cluster's workers need."""
        return str(self.settings.get("path", "")) if self.is_contextual else ""

    @cached_property
    def settings(self) -> Settings:
        return dict(json.loads(self.settings_json))

    @property
    def is_finite(self) -> bool:
        """Whether it has a table of outcomes."""
        if is_plugin(self.name):
            return _builds_a_table(self)
        family, _, version = self.name.partition("-v")
        is_toy = bool(version) and family in TOY_TEXT and not self.code
        is_fixed = self.settings.get("map_name", "") is not None  # else the lake is drawn afresh
        return self.name in FINITE or (is_toy and is_fixed and set(self.settings) <= TABLE_SETTINGS)

    @property
    def jax_env(self) -> "JaxEnv[object] | None":
        is_one = self.name in IN_JAX or (is_plugin(self.name) and not self.is_finite)
        return cast("JaxEnv[object]", _build(self)) if is_one else None

    @property
    def best_return(self) -> float | None:
        """Where there is no table, regret is the shortfall from this."""
        return env.best_return if (env := self.jax_env) else self.settings.get("best_return")

    @property
    def control(self) -> Control | None:
        """Our own dynamics, unless a setting is one that only Gymnasium's know."""
        is_ours = set(self.settings) <= set(_OwnSettings.model_fields) - {"wrappers"}
        return CONTROL.get(self.name) if is_ours else None

    @property
    def is_compiled(self) -> bool:
        return self.is_finite or bool(self.control or self.jax_env)

    @property
    def horizon(self) -> int:
        """Of a classic-control task."""
        return int(self.settings.get("max_steps") or CONTROL[self.name].horizon)

    @property
    def reward_noise(self) -> float:
        return float(self.settings.get("reward_noise", 0)) if self.name in CONTROL else 0.0

    def without_noise(self) -> "Task":
        quiet = {**self.settings, "reward_noise": 0.0}
        return replace(self, settings_json=json.dumps(quiet)) if self.reward_noise else self

    @property
    def is_random(self) -> bool:
        """Whether each seed meets an instance of its own."""
        return is_built(self.name) and self.settings.get("instance", 0) is None

    def for_seed(self, seed: int) -> "Task":
        if not self.is_random:
            return self
        return replace(self, settings_json=json.dumps({**self.settings, "instance": seed}))

    def mdp(self) -> FiniteMDP:
        return cast(FiniteMDP, _build(self))

    def make(self) -> "Env":
        """A Gymnasium environment whose episodes always end."""
        from varscape.envs import registered
        from varscape.envs.finite_env import FiniteEnv

        if self.is_contextual:
            raise InputError(f"{self.name} is for contextual agents, in a study.")
        if is_built(self.name):
            return env.stepped() if (env := self.jax_env) else FiniteEnv(self.mdp())
        settings = dict(self.settings)
        settings.pop("best_return", None)
        noisy = {plain: f"varscape/{name}-v0" for name, plain in NOISY_CONTROL.items()}
        name = noisy[self.name] if self.reward_noise else self.name
        if name in CONTROL:
            settings.pop("reward_noise", None)
        limit, wrappers = settings.pop("max_steps", None), settings.pop("wrappers", [])
        return registered.wrapped(registered.make(name, self.spec, limit, settings), wrappers)


class _OwnSettings(Model):
    max_steps: Horizon | None = None
    reward_noise: NonNegative = 0.0
    best_return: Number | None = None
    wrappers: list[str | Settings] = []  # noqa: RUF012


def canonical_name(name: str) -> str:
    """`varscape/NoisyGridworld-v0` is `NoisyGridworld`."""
    short = name.removeprefix("varscape/").removesuffix("-v0")
    return short if name.startswith("varscape/") and short in FINITE | NOISY_CONTROL else name


def setting_names(name: str) -> list[str] | None:
    """The settings that an environment takes, or None where only Gymnasium knows."""
    name = canonical_name(name)
    return (
        list(settings_model(builder(name)).model_fields)
        if is_built(name) or name in CONTEXTUAL
        else None
    )


def builder(name: str) -> Callable[..., object]:
    function: Callable[..., object] = (
        load_plugin(name, ("build",)).build
        if is_plugin(name)
        else pkgutil.resolve_name(BUILDERS[name])
    )
    return function


def is_built(name: str) -> bool:
    """By a function of ours or of the user's, whose keywords are its settings."""
    return name in FINITE or name in IN_JAX or is_plugin(name)


@cache
def _builds_a_table(task: Task) -> bool:
    return isinstance(_build(task), FiniteMDP)


@lru_cache(maxsize=2)
def _build(task: Task) -> object:
    if not is_built(task.name):
        from varscape.envs.toy_text import table_of

        with task.make() as env:
            return table_of(env)
    if is_plugin(task.name) and plugin_digest(load_plugin(task.name, ())) != task.code:
        raise InputError(f"{task.name} was edited while the study ran.")
    if isinstance(built := call(builder(task.name), task.settings, task.name), FiniteMDP):
        return built
    # By name, so that an upgrade of JAX outdates no tabular run.
    if not isinstance(built, pkgutil.resolve_name("varscape.envs.jax_env:JaxEnv")):
        raise InputError(f"build() in {task.name} must return a varscape.FiniteMDP or JaxEnv.")
    return built
