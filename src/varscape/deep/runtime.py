"""How we use JAX: compiling, caching, settings as traced values, and runs side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import numpy as np

from varscape.core.files import cache_folder

Tree = Any


@cache
def _options() -> dict[str, Any]:
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    return {"xla_cpu_prefer_vector_width": 512}


@contextmanager
def in_32_bits() -> Iterator[None]:
    """Wraps whatever calls JAX. The user's own program may have switched it to 64 bits."""
    with jax.enable_x64(False):
        yield


@in_32_bits()
def on_device(tree: Tree) -> Tree:
    return jax.device_put(tree)


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_options(), **options)


def repeat_if(wanted: Any, change: Callable[[Tree], Tree], state: Tree) -> Tree:
    """A loop of one turn or none. Unlike `lax.cond`, it leaves the state's arrays in place."""
    if wanted is True:
        return change(state)
    return jax.lax.fori_loop(0, wanted.astype(int), lambda _, now: change(now), state)


@jax.tree_util.register_pytree_node_class
class Hyper:
    """Settings as attributes. Floats are traced, so a sweep over them compiles once."""

    def __init__(self, **settings: Any) -> None:
        self._traced = tuple(name for name, x in settings.items() if isinstance(x, float | dict))
        for name, value in settings.items():
            setattr(self, name, tuple(value) if isinstance(value, list) else value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def tree_flatten(self) -> tuple[list[Any], Any]:
        fixed = tuple(sorted(item for item in vars(self).items() if item[0] not in self._traced))
        return [getattr(self, name) for name in self._traced], fixed

    @classmethod
    def tree_unflatten(cls, fixed: Any, traced: Sequence[Any]) -> "Hyper":
        hyper = cls.__new__(cls)
        vars(hyper).update(fixed)
        vars(hyper).update(zip(hyper._traced, traced, strict=True))
        return hyper


def stack(trees: Sequence[Tree]) -> Tree:
    """The trees of runs that advance together, on the device. One run gets no extra axis."""
    joined = trees[0] if len(trees) == 1 else jax.tree.map(lambda *x: np.stack(x), *trees)
    return on_device(jax.tree.map(np.array, joined))


def unstack(tree: Tree, count: int) -> list[Tree]:
    """Each run's own copy, as NumPy arrays."""
    fetched = jax.tree.map(np.array, tree)
    if count == 1:
        return [fetched]
    return [jax.tree.map(lambda array, i=i: array[i], fetched) for i in range(count)]


def together(step: Callable[..., Any], count: int) -> Callable[..., Any]:
    """Compiles `step(state, own, shared)` for `count` runs. The old state is given up."""
    batched = step if count == 1 else jax.vmap(step, (0, 0, None))
    return in_32_bits()(jit(batched, donate_argnums=0))
