"""A command's output folder: locked while it works, and changed whole or not at all.

All that is new, even the copies for `previous/`, is written in a draft. One rename declares the
draft ready, and from then on only renames and deletions remain. Whoever holds the lock finishes
those for a ready draft, and throws away any other.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from varscape.core.errors import InputError, not_ours
from varscape.core.files import writing
from varscape.core.progress import tell

MANIFEST = ".varscape-files"
LOCK, DRAFT, READY = ".varscape-lock", ".varscape-draft", ".varscape-ready"


class OutputFolder:
    """What is written in `draft` appears in `path` at `commit`. Only our own files are replaced."""

    def __init__(self, path: Path, quiet: bool) -> None:
        self.path, self.draft = path, path / DRAFT
        self._quiet = quiet
        self._ours: set[str] = set()
        self._leaving: set[str] = set()
        self._subject = ""
        self.adopt(_listed(path))

    def adopt(self, names: Iterable[str]) -> None:
        """These files are ours, although the manifest may not list them."""
        self._ours |= {name for name in names if (self.path / name).is_file()}

    def check(self, names: Iterable[str]) -> None:
        """Refuses names that could not be put in place by a rename."""
        names, disk = set(names), self.path.stat().st_dev
        folders = {self.path / parent for name in names for parent in Path(name).parents}
        usable = {place for place in folders if place.is_dir() and place.stat().st_dev == disk}
        for place in sorted(folders - usable | {self.path / name for name in names - self._ours}):
            if os.path.lexists(place):
                raise not_ours(place, "Move it, or choose another folder with --out.")

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            with writing(self.path / name):
                (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
                (self.draft / name).write_bytes(content)

    def set_aside(self, subject: str) -> None:
        """All our earlier files will move to `previous/`. `subject` starts the message."""
        self._leaving, self._subject = set(self._ours), subject

    def spare(self, shared: str, own: str) -> None:
        """Every command writes `shared`. Beside more files than `own`, it may be another's."""
        if shared in self._ours - self._leaving and self._ours - {shared, own}:
            self._leaving, self._subject = {shared}, f"The earlier {shared} was"

    def commit(self) -> None:
        files = (file for file in self.draft.rglob("*") if file.is_file())
        if not (new := {file.relative_to(self.draft).as_posix() for file in files}):
            return
        previous = self._copy_to_previous() if self._leaving else None
        self.check([*new, previous] if previous else new)
        self.write({MANIFEST: _manifest(self._ours - self._leaving | new)})
        self.draft.rename(self.path / READY)
        _settle(self.path)
        self._ours, self._leaving = self._ours - self._leaving | new, set()
        if previous:
            tell(f"{self._subject} moved to {self.path / previous}", self._quiet)

    def _copy_to_previous(self) -> str:
        """Copies, so that a reader finds the old file until the new one takes its place."""
        numbered = (f"previous/{number}" for number in count(1))
        previous = next(name for name in numbered if not os.path.lexists(self.path / name))
        self.write({f"{previous}/{MANIFEST}": _manifest(self._leaving)})
        for name in self._leaving:
            copy = self.draft / previous / name
            with writing(self.path / previous / name), suppress(FileNotFoundError):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, copy)
        return previous


@contextmanager
def output_folder(
    path: str | Path, names: Iterable[str] = (), quiet: bool = False, *, wait: bool = False
) -> Iterator[OutputFolder]:
    """Locks the folder for the block, and commits if the block ends well.

    `names` are files that will be written, to be checked before the work. A folder in use is
    refused, unless told to `wait`.
    """
    path = Path(path).expanduser()
    with _locked(path, wait):
        _settle(path)
        try:
            folder = OutputFolder(path, quiet)
            folder.check(names)
            folder.draft.mkdir()
            yield folder
            folder.commit()
        finally:
            _settle(path)


def remove_ours(path: Path) -> None:
    """And the folder too, unless it holds anything else."""
    for name in [*_listed(path), MANIFEST]:
        with suppress(OSError):
            (path / name).unlink()
        for parent in Path(name).parents:
            _remove_if_empty(path / parent)


@contextmanager
def _locked(path: Path, wait: bool) -> Iterator[None]:
    """The lock is the operating system's, so it ends with its process, whatever file is left."""
    with ExitStack() as undo:
        for folder in reversed([path, *path.parents]):
            if not os.path.lexists(folder):
                if not wait:  # else another may be waiting in it
                    undo.callback(_remove_if_empty, folder)
            elif not folder.is_dir():
                raise InputError(f"{folder} is a file. Name a folder with --out.")
        path.mkdir(parents=True, exist_ok=True)
        try:
            undo.enter_context(FileLock(path / LOCK, blocking=wait))
        except Timeout:
            raise InputError(
                f"Another varscape is working in {path}. Wait for it, or use another --out."
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows keeps a file that is open
                (path / LOCK).unlink()


def _settle(path: Path) -> None:
    """May be stopped at any point, and run again."""
    ready = path / READY
    if (ready / MANIFEST).exists():
        for name in _listed(path) - _listed(ready):
            if (path / name).is_file():
                (path / name).unlink()
            for parent in Path(name).parents[:-1]:
                _remove_if_empty(path / parent)
    if ready.exists():
        _move_contents(ready, path)
    shutil.rmtree(path / DRAFT, ignore_errors=True)


def _move_contents(source: Path, target: Path) -> None:
    for entry in sorted(source.iterdir(), key=Path.is_file):  # `previous` comes before any file
        if entry.is_dir() and (target / entry.name).is_dir():
            _move_contents(entry, target / entry.name)
        else:
            entry.replace(target / entry.name)
    source.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _manifest(names: Iterable[str]) -> bytes:
    return "\n".join(sorted(names)).encode()


def _listed(folder: Path) -> set[str]:
    """A manifest has no say over files outside its folder."""
    manifest = folder / MANIFEST
    names = manifest.read_text("utf-8", "replace").splitlines() if manifest.exists() else []
    return {name for name in names if not Path(name).anchor and ".." not in Path(name).parts}
