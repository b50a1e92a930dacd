"""Users' files, on cluster workers that share no file system with them."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from varscape.core.files import write_atomically
from varscape.core.source import digest

_arrived: dict[str, str] = {}
_unpacking = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    """`name` is how a study refers to `entry`, which is a file or a folder among `files`."""

    name: str
    entry: str
    files: dict[str, bytes]
    digest: str


def files_of(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def parcel(name: str, paths: Iterable[Path]) -> Parcel:
    """`paths` lie beside or below what `name` refers to."""
    entry = Path(name).resolve()
    files = {path.relative_to(entry.parent).as_posix(): path.read_bytes() for path in paths}
    return Parcel(name, entry.name, files, digest(repr(list(files)).encode(), *files.values()))


def receive(parcel: Parcel, scratch: Path) -> None:
    folder = scratch / f"varscape-{parcel.digest}"
    with _unpacking:
        for name, content in parcel.files.items():
            if not (folder / name).exists():
                write_atomically(folder / name, content)
    _arrived[parcel.name] = str(folder / parcel.entry)


def local_path(name: str) -> str:
    return _arrived.get(name, name)
