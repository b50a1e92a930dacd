"""The files that a user's code consists of, found without running any of it."""

import ast
import importlib.util
import os
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path

from varscape.core.source import PACKAGE

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_VERSIONED = ("varscape", "gymnasium")  # their versions key stored runs already


def is_installed(file: str) -> bool:
    """Whether it belongs to varscape, Python or a library, as opposed to the user."""
    return file.startswith((*_INSTALLED, str(PACKAGE) + os.sep))


def own_modules(
    roots: Iterable[str], script: Path | None = None, packages: Collection[str] = ()
) -> dict[str, Path]:
    """The modules `roots` and `script`, and all that they import at any depth.

    `script` is `__main__`, and modules beside it come before all others, as when Python runs it.
    Installed libraries are left out, except for `packages`.
    """
    waiting, seen, beside = [*roots], set(), []
    files: dict[str, Path] = {}
    if script:
        files["__main__"], beside = script, [str(script.parent)]
        waiting += _imported(script.read_bytes(), "")
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for spec in _specs(name, beside, packages):
            if spec.has_location and spec.name not in files and Path(str(spec.origin)).is_file():
                files[spec.name] = file = Path(str(spec.origin))
                if file.suffix == ".py":
                    waiting += _imported(file.read_bytes(), spec.parent)
    return dict(sorted(files.items()))


def _specs(name: str, beside: list[str], packages: Collection[str]) -> Iterator[ModuleSpec]:
    """Of `a`, `a.b` and `a.b.c`, for as long as they are modules."""
    top, *parts = name.split(".")
    if top in ("__main__", *_VERSIONED, *sys.builtin_module_names):
        return
    spec = _found_in(beside, top)
    if not (spec and spec.has_location):  # a plain folder yields to a module of its name
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(top) or spec
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        if top not in packages and any(place.startswith(_INSTALLED) for place in places):
            return
    while spec:
        yield spec
        folders = spec.submodule_search_locations or ()
        spec = _found_in(folders, f"{spec.name}.{parts.pop(0)}") if parts else None


def _found_in(folders: Iterable[str], name: str) -> ModuleSpec | None:
    specs = (finder.find_spec(name) for finder in map(pkgutil.get_importer, folders) if finder)
    return next(filter(None, specs), None)


@lru_cache(maxsize=256)
def _imported(source: bytes, package: str) -> tuple[str, ...]:
    """All that may be a module, even inside functions. Python reports faults when it imports."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=aliases):
                    names += [alias.name for alias in aliases]
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    dotted = (".".join(filter(None, [module, alias.name])) for alias in aliases)
                    names += ["." * level + path for path in dotted]
                case ast.Call(
                    func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(name)), *_],
                ):
                    names.append(name)
    resolved = []
    for name in names:
        with suppress(ImportError):
            resolved.append(importlib.util.resolve_name(name, package))
    return tuple(resolved)
