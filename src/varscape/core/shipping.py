"""Users' files, on cluster workers that share no file system with them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from varscape.core.files import write_atomically
from varscape.core.source import digest

_arrived: dict[str, str] = {}


class Parcel(NamedTuple):
    """`name` is how a study refers to `entry`, which is a file or a folder among `files`."""

    name: str
    entry: str
    files: dict[str, bytes]


def parcel(name: str, files: Iterable[Path]) -> Parcel:
    """`files` lie beside or below what `name` refers to."""
    entry = Path(name).resolve()
    return Parcel(
        name, entry.name, {str(f.relative_to(entry.parent)): f.read_bytes() for f in files}
    )


def receive(parcel: Parcel, scratch: Path) -> None:
    folder = scratch / digest(*(part for n, b in parcel.files.items() for part in (n.encode(), b)))
    for name, content in parcel.files.items():
        if not (folder / name).exists():
            write_atomically(folder / name, content)
    _arrived[parcel.name] = str(folder / parcel.entry)


def local_path(name: str) -> str:
    return _arrived.get(name, name)
