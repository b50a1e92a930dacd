"""Loading an agent or an environment from a user's own Python file."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from varscape.core.errors import InputError
from varscape.core.imports import own_modules
from varscape.core.shipping import local_path
from varscape.core.source import digest


def is_plugin(name: str) -> bool:
    return name.endswith(".py")


def load_plugin(name: str, required: tuple[str, ...]) -> ModuleType:
    """The file as a module. Its digest covers the user's other files that it imports."""
    path = Path(local_path(name)).resolve()
    if not path.is_file():
        raise InputError(f"{name} does not exist.")
    try:
        module = _import(path, _sources(path))
    except Exception as error:
        raise InputError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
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
    version = digest(*(source for _, source in sources))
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


def plugin_digest(module: ModuleType) -> str:
    """Empty for varscape's own modules, which the package digest covers."""
    return str(getattr(module, "__digest__", ""))
