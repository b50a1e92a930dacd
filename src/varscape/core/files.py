"""Writing files without losing anyone's data."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from varscape.core.errors import InputError
from varscape.core.source import digest

LONGEST_NAME = 60


def cache_folder() -> Path:
    """Where compiled programs and collected datasets are kept."""
    return Path(os.environ.get("VARSCAPE_CACHE") or platformdirs.user_cache_path("varscape"))


@contextmanager
def writing(target: object) -> Iterator[None]:
    """A failure names `target`, where it would name a draft or nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or a new one, never half of either, however many threads write."""
    draft = path.with_name(f".varscape-{os.urandom(8).hex()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def file_name(label: str) -> str:
    """A name that is safe in any file system, and differs for different labels."""
    safe = re.sub(r"[^A-Za-z0-9_=.-]+", "_", label).strip("._")[:LONGEST_NAME]
    return safe if safe == label and safe else f"{safe}-{digest(label.encode())[:6]}"


def strict_json(value: object, indent: bool = False) -> bytes:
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
        problem = f"has format version {found}, but this varscape reads up to {newest}"
        raise InputError(f"{path} {problem}. Upgrade varscape.")
