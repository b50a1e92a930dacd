"""Writing files without losing anyone's data."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from varscape.core.errors import InputError
from varscape.core.progress import tell
from varscape.core.source import digest

MANIFEST = ".varscape-files"


def cache_folder() -> Path:
    """Where compiled programs and collected datasets are kept."""
    return Path(os.environ.get("VARSCAPE_CACHE") or platformdirs.user_cache_path("varscape"))


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class OutputFolder:
    """A folder that remembers which files varscape wrote, and replaces no others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest = path / MANIFEST
        listed = self._manifest.read_text("utf-8").splitlines() if self._manifest.exists() else []
        self._ours = set(listed)

    def check(self, names: Iterable[str]) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder with --out.")
        for name in names:
            if name not in self._ours and os.path.lexists(self.path / name):
                raise InputError(
                    f"{self.path / name} was not written by varscape, so it will not be replaced. "
                    "Move it, or choose another folder with --out."
                )

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check(files)
        # Claim the names first, so that a crash leaves no file of ours unlisted.
        self._claim(files)
        for name, content in files.items():
            write_atomically(self.path / name, content)

    def set_aside(self) -> Path:
        """Move our files into a new folder under `previous/`."""
        target = self._move_to_previous(self._ours)
        self._manifest.unlink(missing_ok=True)
        self._ours = set()
        return target

    def spare(self, shared: str, own: str, quiet: bool = False) -> None:
        """Every command writes `shared`. Beside more files than `own`, it may be another's."""
        if (self.path / shared).is_file() and self._ours - {shared, own}:
            tell(f"The earlier {shared} was moved to {self._move_to_previous([shared])}", quiet)

    def _move_to_previous(self, names: Iterable[str]) -> Path:
        number = 1
        while (target := self.path / "previous" / str(number)).exists():
            number += 1
        present = [name for name in names if (self.path / name).is_file()]
        OutputFolder(target)._claim(present)
        for name in present:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(target / name)
            with suppress(OSError):  # only emptied folders go
                os.removedirs((self.path / name).parent)
        return target

    def _claim(self, names: Iterable[str]) -> None:
        if new := [name for name in names if name not in self._ours]:
            self.path.mkdir(parents=True, exist_ok=True)
            with self._manifest.open("a", encoding="utf-8") as manifest:
                manifest.write("\n" + "\n".join(new))
            self._ours.update(new)


def file_name(label: str) -> str:
    """A name that is safe in any file system, and differs for different labels."""
    safe = re.sub(r"[^A-Za-z0-9_=.-]+", "_", label).strip("._")[:60]
    return safe if safe == label and safe else f"{safe}-{digest(label.encode())[:6]}"


def strict_json(value: Any, indent: bool = False) -> bytes:
    """JSON that any parser reads: what is not a finite number becomes null."""
    options = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, default=lambda array: array.tolist(), option=options)


def read_json(path: Path, newest_version: int) -> dict[str, Any]:
    """One of our JSON files, unless it is damaged or from a newer varscape."""
    try:
        content = orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    check_version(version, newest_version, path)
    return dict(content)


def check_version(found: object, newest: int, path: Path) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} is damaged or not varscape's: it has no format version.")
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, but this varscape reads up to {newest}. "
            "Upgrade varscape."
        )
