"""numba, with a cache that cannot serve stale code."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

from varscape.core.source import source_digest


def jitable[Function: Callable[..., object]](function: Function) -> Function:
    """Leaves a function plain Python, and lets compiled code inline it.

    Args:
        function: A function of numbers and arrays, which numba can compile.
    """
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


def subroutine[Function: Callable[..., object]](function: Function) -> Function:
    """The same for a long function, which compiles once however many places call it."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def compiled[Function: Callable[..., object]](
    function: Function, inlined: str = "", extra_digest: str = "", **options: object
) -> Function:
    """Compile `function` and cache it on disk.

    numba watches only the function's own file, not what it inlines. It does name cache files
    after `__qualname__`, so a digest goes there, of all that its module and `inlined` import.
    """
    code = source_digest(function.__module__, inlined)
    function.__qualname__ = f"{function.__name__}_{code}{extra_digest}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder can be written
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


def compile_ahead(function: Callable[..., object], *arguments: object) -> None:
    """Compiles a `compiled` function for arguments like these, and does not run it."""
    cast(Dispatcher, function).compile(tuple(map(numba.typeof, arguments)))


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """What `cache=True` gives, except that a full disk does not fail the call that compiled."""

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
