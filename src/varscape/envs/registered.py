"""Making a Gymnasium environment by its id, in any process."""

import importlib
import inspect
import pkgutil
import sys
import warnings
from collections.abc import Callable, Sequence

import gymnasium
from gymnasium.envs.registration import EnvSpec

from varscape.core.errors import InputError, needs_extra, suggest
from varscape.core.pickled import code_digest
from varscape.core.settings import Settings
from varscape.envs.names import FINITE, IN_JAX, NOISY_CONTROL
from varscape.envs.spaces import Env

DEFAULT_STEP_CAP = 10_000  # for an environment that states no limit of its own


type Wrapper = str | Settings  # a name, or a mapping of `name` and its own settings


def users_spec(name: str, wrappers: Sequence[Wrapper] = ()) -> tuple[EnvSpec | None, str]:
    """A user's own environment's registration, to take to workers, and a digest of its code."""
    module, _, env_id = name.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        spec = gymnasium.registry.get(env_id)
        own = [maker for maker, _ in map(_wrapper, wrappers)]
        own = [maker for maker in own if not maker.__module__.startswith("gymnasium.")]
        if not module and not own and (spec is None or _is_built_in(spec)):
            return None, ""
        entries = (
            [spec.entry_point, *(x.entry_point for x in spec.additional_wrappers)] if spec else []
        )
        makers = [pkgutil.resolve_name(e) if isinstance(e, str) else e for e in [*entries, *own]]
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {name}: {error}") from None
    homes = [module, *(str(getattr(maker, "__module__", "")) for maker in makers)]
    packages = {home.partition(".")[0] for home in homes}
    return spec, code_digest([spec, *makers, sys.modules.get(module)], packages)


def _is_built_in(spec: EnvSpec) -> bool:
    """A user may register one of Gymnasium's classes under a new id, with other settings."""
    return spec.namespace == "varscape" or f'"{spec.id}"' in inspect.getsource(gymnasium.envs)


def make(name: str, spec: EnvSpec | None, max_steps: int | None, settings: Settings) -> Env:
    """Its episodes always end."""
    if "envs.mujoco" in str(getattr(gymnasium.registry.get(name), "entry_point", "")):
        _route_mujoco_warnings()
    try:
        env = gymnasium.make(spec or name, max_episode_steps=max_steps, **settings)
    except gymnasium.error.UnregisteredEnv:
        known = [
            *FINITE,
            *IN_JAX,
            *NOISY_CONTROL,
            *(key for key in gymnasium.registry if "/" not in key),
        ]
        raise InputError(f"Unknown environment '{name}'. {suggest(name, known)}") from None
    except (gymnasium.error.Error, ImportError, TypeError, KeyError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {name}: {error}") from None
    if env.spec and env.spec.max_episode_steps:
        return env
    return gymnasium.wrappers.TimeLimit(env, DEFAULT_STEP_CAP)


def wrapped(env: Env, wrappers: Sequence[Wrapper]) -> Env:
    for maker, settings in map(_wrapper, wrappers):
        try:
            env = maker(env, **settings)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"The wrapper {maker.__name__} cannot be applied: {error}") from None
    return env


def _wrapper(given: Wrapper) -> tuple[Callable[..., Env], Settings]:
    """One of Gymnasium's, or the user's own as `module:Class`."""
    settings = {"name": given} if isinstance(given, str) else dict(given)
    if ":" in (name := str(settings.pop("name", ""))):
        return pkgutil.resolve_name(name), settings
    if name not in (known := gymnasium.wrappers.__all__):
        raise InputError(f"Gymnasium has no wrapper '{name}'. {suggest(name, known)}")
    return getattr(gymnasium.wrappers, name), settings


def _route_mujoco_warnings() -> None:
    """MuJoCo would print each warning every time, and write a log into the working folder."""
    needs_extra("mujoco")
    import mujoco

    def warn(text: str) -> None:
        warnings.warn(text, DeprecationWarning if "deprecated" in text else UserWarning, 1)

    mujoco.set_mju_user_warning(warn)
