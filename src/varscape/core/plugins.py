"""Loading an agent or an environment from a user's own Python file."""

import sys
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

from varscape.core.errors import InputError, RunError
from varscape.core.imports import is_installed, own_modules
from varscape.core.shipping import local_path
from varscape.core.source import digest, imports_in, source_digest


def is_plugin(name: str) -> bool:
    return str(name).endswith(".py")


def load_plugin(name: str, required: tuple[str, ...] = ()) -> ModuleType:
    """The file as a module. Its digest covers the user's other files that it imports."""
    path = Path(local_path(name)).resolve()
    if not path.is_file():
        raise InputError(f"{name} does not exist.")
    try:
        module = _import(path, _sources(path))
    except Exception as error:
        raise InputError(f"{name} cannot be imported. {explained(error)}") from error
    for function in required:
        if not callable(getattr(module, function, None)):
            raise InputError(f"{name} must define {', '.join(required)}, but lacks {function}.")
    return module


def plugin_files(name: str) -> list[Path]:
    return list(_neighbours(Path(name).resolve()).values())


def _sources(path: Path) -> tuple[tuple[str, bytes], ...]:
    return tuple((name, file.read_bytes()) for name, file in own_modules([], path).items())


def _neighbours(path: Path) -> dict[str, Path]:
    modules = own_modules([], path)
    return {name: file for name, file in modules.items() if file.is_relative_to(path.parent)}


@cache
def _import(path: Path, sources: tuple[tuple[str, bytes], ...]) -> ModuleType:
    imports = [name for _, source in sources for name in imports_in(source.decode("latin-1"))]
    version = digest(*(source for _, source in sources), source_digest(*imports).encode())
    for name in _neighbours(path):
        if name != "__main__":
            sys.modules.pop(name, None)  # an earlier import may predate an edit
    module = sys.modules[f"varscape_plugin_{version}"] = ModuleType(f"varscape_plugin_{version}")
    vars(module).update(__file__=str(path), __digest__=version)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(dict(sources)["__main__"], path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module


def plugin_digest(module: object) -> str:
    """Empty for varscape's own modules."""
    return str(getattr(module, "__digest__", ""))


def code_digest(name: str) -> str:
    return plugin_digest(load_plugin(name)) if is_plugin(name) else ""


def users_line(error: BaseException) -> str:
    """The innermost place in the traceback that is the user's own code, or else nothing."""
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)[1:]]
    frames += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    own = [(file, line) for file, line in frames if file.endswith(".py") and not is_installed(file)]
    return f"{Path(own[-1][0]).name}, line {own[-1][1]}: " if own else ""


def explained(error: Exception) -> str:
    """In one message, for where no traceback can be shown."""
    kind = "" if isinstance(error, InputError | RunError) else f"{type(error).__name__}: "
    if "Tracer" in kind or "Concretization" in kind:
        return f"{users_line(error)}{kind}floats and arrays are traced, so use jnp.where for `if`."
    return f"{users_line(error)}{kind}{error}"


def misbehaving(function: Callable[..., object], fault: str) -> InputError:
    """For a user's function that returned the wrong thing, and so is in no traceback."""
    code = getattr(function, "__code__", None)
    place = f"{Path(code.co_filename).name}, line {code.co_firstlineno}: " if code else ""
    return InputError(f"{place}{getattr(function, '__name__', function)} {fault}.")
