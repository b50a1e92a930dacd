"""numba, with a cache that cannot serve stale code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from varscape.core.source import package_digest

Function = TypeVar("Function", bound=Callable[..., Any])


def jitable(function: Function) -> Function:
    """Leave `function` plain Python, and let compiled code inline it."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def subroutine(function: Function) -> Function:
    """The same for a long function, which compiles once however many places call it."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def compiled(function: Function, extra_digest: str = "", **options: Any) -> Function:
    """Compile `function` and cache it on disk.

    numba watches only the function's own file, not what it inlines. It does name cache files
    after `__qualname__`, so a digest of all the source goes there.
    """
    function.__qualname__ = f"{function.__name__}_{package_digest()}{extra_digest}"
    decorate = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, decorate(function))
