"""Why numba cannot compile a user's agent, told as a line of their file and a cause."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path

import numba
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from varscape.core.errors import InputError
from varscape.core.imports import is_installed
from varscape.core.plugins import explained, misbehaving, plugin_digest, users_line
from varscape.tabular.agents import AgentState, TabularAgentModule
from varscape.tabular.parts import Step

# numba nests its errors as text alone, with the innermost cause just before the first place.
_PLACE = re.compile(r'(?:File "|(?: at|Raised from) )([^"\n]+\.py)(?:", line | \()(\d+)')
_HEADING = "(?:Failed in nopython mode|- Resolution failure)"
_CAUSE = re.compile(rf"(?:\A|{_HEADING}.*\n) *+(?!{_HEADING})(.+)")
_CALL = re.compile(r"^ *>>> (.+)", re.MULTILINE)
_PLAIN_FUNCTION = re.compile(r"Untyped global name '(\w+)'.*<class 'function'>")


@contextmanager
def mistakes_named(module: TabularAgentModule, agent: AgentState) -> Iterator[None]:
    """Around the compiling of `module`. After a failure, `agent` is of no more use."""
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError, NotImplementedError) as error:
        if not plugin_digest(module):
            raise
        found = _in_state(module, agent) or _in_python(module, agent)
        raise found or _in_numba(module, str(error)) from error


def _in_state(module: TabularAgentModule, agent: AgentState) -> InputError | None:
    with suppress(ValueError):
        if isinstance(numba.typeof(agent), numba.types.BaseNamedTuple) and hasattr(agent, "q"):
            return None
    fault = "must return a NamedTuple of numbers and arrays, one of which is the table `q`"
    return misbehaving(module.create, fault)


def _in_python(module: TabularAgentModule, agent: AgentState) -> InputError | None:
    """One step of plain Python, whose own errors are the clearest."""
    step = Step(0, 0, 0.0, 0, False, False)
    calls: list[tuple[Callable[..., object], object]] = [(module.act, 0), (module.update, step)]
    for function, given in calls:
        try:
            returned = function(agent, given)
        except (AttributeError, IndexError, NameError, TypeError) as error:
            if users_line(error):
                return InputError(explained(error))
            return misbehaving(function, f"cannot be called: {error}")
        except Exception:  # such as a division by zero, which compiled code allows
            continue
        if function is module.act and not isinstance(returned, Integral):
            return misbehaving(function, f"must return an action's number, not {returned}")
    return None


def _in_numba(module: TabularAgentModule, message: str) -> InputError:
    for name in _PLAIN_FUNCTION.findall(message):
        function = getattr(module, name, None)
        if inspect.isfunction(function) and not is_installed(function.__code__.co_filename):
            return misbehaving(function, "needs `@jitable` on the line above it")
    file = str(inspect.getfile(module))  # type: ignore[arg-type]
    own = (x for x in _PLACE.finditer(message) if not is_installed(str(Path(x[1]).resolve())))
    place = next(own, None)
    before = message[: place.start()] if place else message
    cause = [before, *_CAUSE.findall(before)][-1].strip().rstrip(".")
    if cause.startswith("No implementation") and (calls := _CALL.findall(before)):
        cause = f"it has no {calls[-1]}"
    where = f"{Path(place[1]).name}, line {place[2]}" if place else Path(file).name
    return InputError(f"{where}: numba cannot compile this: {cause}.")
