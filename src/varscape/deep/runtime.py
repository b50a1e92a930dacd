"""How we use JAX: compiling, caching, settings as traced values, and runs side by side."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

import jax
import numpy as np
from pydantic import BaseModel

from varscape.core.arrays import Tensor
from varscape.core.files import cache_folder

_TRACED = "traced_settings"
# By default JAX claims three quarters of a GPU's memory, which leaves none for a second process.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# A loop of tiny kernels runs as one CUDA graph, and independent ones side by side.
_ON_A_GPU: dict[str, object] = {
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}


@cache
def _options() -> dict[str, object]:
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    return _ON_A_GPU if jax.default_backend() == "gpu" else {"xla_cpu_prefer_vector_width": 512}


@contextmanager
def in_32_bits() -> Iterator[None]:
    """Wraps whatever calls JAX. The user's own program may have switched it to 64 bits."""
    with jax.enable_x64(False):
        yield


@in_32_bits()
def on_device[Tree](tree: Tree) -> Tree:
    found: Tree = jax.device_put(tree)
    return found


def jit(function: Callable[..., object], donated: tuple[int, ...] = ()) -> jax.stages.Wrapped:
    return jax.jit(function, compiler_options=_options(), donate_argnums=donated)


def repeat_if[Tree](wanted: Tensor | bool, change: Callable[[Tree], Tree], state: Tree) -> Tree:
    """A loop of one turn or none. Unlike `lax.cond`, it leaves the state's arrays in place.

    On a GPU, a branch costs more than work that is thrown away.
    """
    if wanted is True:
        return change(state)
    if jax.default_backend() == "gpu":
        chosen: Tree = jax.tree.map(partial(jax.numpy.where, wanted), change(state), state)
        return chosen
    found: Tree = jax.lax.fori_loop(
        0, jax.numpy.astype(wanted, int), lambda _, now: change(now), state
    )
    return found


def configured[ModelType: BaseModel](settings: ModelType, **more: object) -> ModelType:
    """A copy with `more` attributes. Its floats are traced, so a sweep over them compiles once."""
    _register(type(settings))
    config = settings.model_copy()
    for name, value in (vars(settings) | more).items():
        value = tuple(value) if isinstance(value, list) else value
        vars(config)[name] = configured(value) if isinstance(value, BaseModel) else value
    vars(config)[_TRACED] = tuple(name for name, x in vars(config).items() if _has_floats(x))
    return config


def _has_floats(value: object) -> bool:
    is_plain = type(value) is tuple and value and all(isinstance(x, float) for x in value)
    return bool(is_plain) or isinstance(value, float | dict | BaseModel)


@cache
def _register(model: type[BaseModel]) -> None:
    def flatten(config: BaseModel) -> tuple[list[object], tuple[tuple[str, object], ...]]:
        fixed = dict(vars(config))
        return [fixed.pop(name) for name in fixed[_TRACED]], tuple(sorted(fixed.items()))

    def unflatten(fixed: tuple[tuple[str, object], ...], traced: Iterable[object]) -> BaseModel:
        config = model.model_construct()
        vars(config).update(fixed)
        vars(config).update(zip(vars(config)[_TRACED], traced, strict=True))
        return config

    jax.tree_util.register_pytree_node(model, flatten, unflatten)


def stack[Tree](trees: Sequence[Tree]) -> Tree:
    """The trees of runs that advance together, on the device. One run gets no extra axis."""
    joined = trees[0] if len(trees) == 1 else jax.tree.map(lambda *x: np.stack(x), *trees)
    arrays: Tree = jax.tree.map(np.array, joined)
    return on_device(arrays)


def unstack[Tree](tree: Tree, count: int) -> list[Tree]:
    """Each run's own copy, as NumPy arrays."""
    fetched = jax.tree.map(np.array, tree)
    if count == 1:
        return [fetched]
    return [jax.tree.map(lambda array, i=i: array[i], fetched) for i in range(count)]


def together[Tree](step: Callable[..., Tree], count: int) -> Callable[..., Tree]:
    """Compiles `step(state, own, shared)` for `count` runs. The old state is given up."""
    batched = step if count == 1 else jax.vmap(step, (0, 0, None))
    return in_32_bits()(jit(batched, (0,)))
