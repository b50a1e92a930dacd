"""Finished runs, in one SQLite file. Each is stored whole or not at all."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.core.files import check_version
from varscape.runs.budget import RunResult, Snapshot

FILE_NAME = "runs.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"vscp")


class Store:
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path

    def keys(self) -> set[str]:
        return {key for (key,) in self._db.execute("SELECT key FROM runs")}

    def put(self, results: Iterable[tuple[str, bytes]]) -> None:
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?)", results)

    def get(self, key: str) -> RunResult | None:
        row = self._db.execute("SELECT result FROM runs WHERE key = ?", [key]).fetchone()
        try:
            return decode(row[0]) if row else None
        except zlib.error:
            raise _damaged(self._path) from None


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """A store that is left without a run is removed."""
    path = folder / FILE_NAME
    is_empty = not path.exists()
    try:
        with closing(sqlite3.connect(path, timeout=0)) as db:
            _prepare(db, path)
            try:
                yield Store(db, path)
            finally:
                is_empty = is_empty and not db.total_changes
    except sqlite3.DatabaseError as error:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith("SQLITE_BUSY"):
            raise InputError(f"Another program is using {path}. Close it first.") from None
        if cause.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise _damaged(path) from None
        raise InputError(
            f"Cannot write {path}: {error}. The runs stored so far are safe. Check the folder's "
            "free space and permissions, then run the same command to go on."
        ) from None
    finally:
        if is_empty:
            path.unlink(missing_ok=True)


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    with db:
        db.execute("BEGIN EXCLUSIVE")
        if db.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
            db.execute("CREATE TABLE runs (key TEXT PRIMARY KEY, result BLOB NOT NULL)")
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    if db.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise _damaged(path)
    check_version(db.execute("PRAGMA user_version").fetchone()[0], FORMAT_VERSION, path)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or not varscape's. Move it away to start afresh.")


def encode(result: RunResult) -> bytes:
    """zlib of: a line of JSON with the metrics, then the arrays as safetensors."""
    arrays = {
        f"{section}/{name}": np.ascontiguousarray(array)
        for section, named in _sections(result).items()
        for name, array in named.items()
    }
    checkpoints = {step: snapshot.metrics for step, snapshot in result.checkpoints.items()}
    line = json.dumps({"metrics": result.metrics, "checkpoints": checkpoints})
    return zlib.compress(line.encode() + b"\n" + save(arrays), zlib.Z_BEST_SPEED)


def decode(encoded: bytes) -> RunResult:
    line, _, tensors = zlib.decompress(encoded).partition(b"\n")
    numbers = json.loads(line)
    result = RunResult(numbers["metrics"])
    result.checkpoints = {int(at): Snapshot(found) for at, found in numbers["checkpoints"].items()}
    sections = _sections(result)
    for key, array in sorted(load(tensors).items()):
        section, _, name = key.partition("/")
        sections[section][name] = array
    return result


def _sections(result: RunResult) -> dict[str, dict[str, Array]]:
    checkpoints = {str(step): snapshot.tables for step, snapshot in result.checkpoints.items()}
    return {"curves": result.curves, "tables": result.tables, **checkpoints}
