"""Digests of source code, for caches that must notice an edit."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
# An edit to these changes no run. They only name, store or report, or else they make a run's
# input, which is part of its key already.
INERT = (
    *("collecting.", "data.clicks", "envs.names", "runs.registry", "core.source", "core.plugins"),
    *("core.errors", "core.files", "core.folders", "core.progress", "core.shipping"),
)
_PROSE = re.compile(r'(?:\A|(?<=:\n)) *"""[\s\S]*?"""\n|^ *#.*\n|^ *\n', re.MULTILINE)
_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?: .*\n)+", re.MULTILINE)
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.+)", re.MULTILINE)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


@cache
def source_digest(*modules: str) -> str:
    """Of these varscape modules and those that they import. Other names are passed over."""
    return digest(*(code.encode() for code in map(_code, sorted(imported_by(*modules))) if code))


def imported_by(*modules: str) -> set[str]:
    """The modules themselves, and at any depth, all that their code may import."""
    found, waiting = set(), list(modules)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _own_imports(name)
    return found


def imports_in(source: str) -> list[str]:
    """Modules, and names in them that may be modules too. Parsing would take ten times as long."""
    return [
        name
        for package, names in _IMPORT.findall(source)
        for part in re.findall(r"[\w.]+", names)
        for name in ([package, f"{package}.{part}"] if package else [part])
    ]


def without_prose(source: str) -> str:
    """Docstrings, lines of comment and empty lines change no number."""
    return _PROSE.sub("", source)


@cache
def _own_imports(module: str) -> list[str]:
    return imports_in(_TYPES_ONLY.sub("", _code(module)))


@cache
def _code(module: str) -> str:
    package, _, name = module.partition(".")
    if package != PACKAGE.name or not name or name.startswith(INERT):
        return ""
    path = PACKAGE.joinpath(*name.split("."))
    files = (file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file())
    return "".join(without_prose(file.read_text("utf-8")) for file in files)
