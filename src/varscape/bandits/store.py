"""A live bandit's choices and outcomes, in SQLite, which several processes may share."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from varscape.core.errors import InputError, not_ours
from varscape.core.files import check_version

FILE_NAME, FORMAT_VERSION = "bandit.sqlite", 1
APPLICATION = 0x76736264  # "vsbd", by which the file is known as ours
WAIT_SECONDS = 60  # for another process's write
SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE about (edition INTEGER NOT NULL, json TEXT NOT NULL, settled INTEGER NOT NULL);
CREATE TABLE sets (number INTEGER PRIMARY KEY, actions TEXT NOT NULL UNIQUE);
CREATE TABLE choices (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, context TEXT NOT NULL, allowed INTEGER,
    action INTEGER NOT NULL, probability REAL
);
CREATE TABLE outcomes (number INTEGER PRIMARY KEY, choice INTEGER NOT NULL UNIQUE, reward REAL);
CREATE TABLE held (choice INTEGER PRIMARY KEY, reward REAL NOT NULL);
CREATE TABLE learned (digest TEXT PRIMARY KEY);
"""
WAITS = " AND ".join(
    f"NOT EXISTS (SELECT 1 FROM {table} WHERE choice = id)" for table in ("outcomes", "held")
)


class Stored(NamedTuple):
    """An outcome. Its context and its allowed actions are JSON."""

    choice: int
    context: str
    allowed: str
    action: int
    reward: float


class Marks(NamedTuple):
    """How far the store has come."""

    edition: int  # of `about`
    choices: int
    outcomes: int


class Store:
    """A choice with no probability came from a log, and an outcome with no reward was given up.

    Only one thread may use it at a time.
    """

    def __init__(self, file: Path | None, content: bytes = b"") -> None:
        self.file, self._process = file, os.getpid()
        self._inherited: list[sqlite3.Connection] = []
        try:
            self._connection = self._connected()
            if content:
                self._connection.deserialize(content)
            if self._one("SELECT count(*) FROM sqlite_master"):
                if self._one("PRAGMA application_id") != APPLICATION:
                    raise not_ours(file or Path(FILE_NAME), "Choose another path.")
                check_version(
                    self._one("PRAGMA user_version"), FORMAT_VERSION, file or Path(FILE_NAME)
                )
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{file} is damaged, or is no bandit of varscape's: {error}."
            ) from None

    @classmethod
    def created(cls, folder: Path | None, about: dict[str, Any]) -> "Store":
        """Or opened, if another process has been first."""
        if folder is None:
            return cls(None)._filled(about)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f".{FILE_NAME}.lock"):
            return cls(folder / FILE_NAME)._filled(about)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All of it is kept, or none."""
        self._run("BEGIN IMMEDIATE")
        try:
            yield
            self._run("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise

    def marks(self) -> Marks:
        choices = "SELECT coalesce(max(id), 0) FROM choices"
        outcomes = "SELECT coalesce(max(number), 0) FROM outcomes"
        return Marks(*self._run(f"SELECT edition, ({choices}), ({outcomes}) FROM about").fetchone())

    def about(self) -> dict[str, Any]:
        return dict(json.loads(self._one("SELECT json FROM about")))

    def change(self, about: dict[str, Any]) -> None:
        self._run("UPDATE about SET edition = edition + 1, json = ?", json.dumps(about))

    def add_choice(
        self,
        time: float,
        context: Sequence[object],
        allowed: Sequence[int],
        action: int,
        probability: float | None,
    ) -> int:
        members = json.dumps(allowed)
        self._run("INSERT OR IGNORE INTO sets (actions) VALUES (?)", members)
        values = "NULL, ?, ?, (SELECT number FROM sets WHERE actions = ?), ?, ?"
        added = self._run(
            f"INSERT INTO choices VALUES ({values})",
            time,
            json.dumps(context),
            members,
            action,
            probability,
        )
        return added.lastrowid or 0

    def add_outcome(self, choice: int, reward: float) -> bool:
        """False if the choice has one already."""
        return bool(
            self._run("INSERT OR IGNORE INTO outcomes VALUES (NULL, ?, ?)", choice, reward).rowcount
        )

    def hold_outcome(self, choice: int, reward: float) -> bool:
        """As `add_outcome`, but it counts only once all earlier choices have theirs."""
        is_open = "NOT EXISTS (SELECT 1 FROM outcomes WHERE choice = ?1)"
        added = self._run(
            f"INSERT OR IGNORE INTO held SELECT ?1, ?2 WHERE {is_open}", choice, reward
        )
        self._settle(self._one("SELECT settled FROM about"), None)
        return bool(added.rowcount)

    def add_log(self, digest: str) -> None:
        self._run("INSERT OR IGNORE INTO learned VALUES (?)", digest)

    def learned_logs(self) -> list[str]:
        return [digest for (digest,) in self._run("SELECT digest FROM learned")]

    def is_overdue(self, before: float) -> bool:
        query = "SELECT time < ? FROM choices WHERE id = (SELECT settled + 1 FROM about)"
        return bool((self._run(query, before).fetchone() or [0])[0])

    def expire(self, before: float, reward: float | None) -> None:
        """Gives that outcome to the choices that were made earlier and still have none."""
        first = self._one("SELECT settled FROM about")
        query = "SELECT id - 1 FROM choices WHERE id > ? AND time >= ? ORDER BY id LIMIT 1"
        (last,) = self._run(query, first, before).fetchone() or [self.marks().choices]
        self._settle(last, reward)

    def outcomes(self, after: int, through: int) -> list[Stored]:
        """In the order in which they came."""
        where = "o.number > ? AND o.number <= ? AND reward IS NOT NULL ORDER BY o.number"
        joined = "outcomes o JOIN choices ON id = choice JOIN sets ON sets.number = allowed"
        query = f"SELECT id, context, actions, action, reward FROM {joined} WHERE {where}"
        return list(map(Stored._make, self._run(query, after, through)))

    def answered_through(self, after: int) -> int:
        """The last of the choices after an id that all have outcomes."""
        query = f"SELECT id - 1 FROM choices WHERE id > ? AND {WAITS} ORDER BY id LIMIT 1"
        return int((self._run(query, after).fetchone() or [self.marks().choices])[0])

    def pending(self, action: int, after: int) -> int | None:
        """The oldest choice of that action, among those after an id, that has no outcome."""
        query = (
            f"SELECT id FROM choices WHERE id > ? AND action = ? AND {WAITS} ORDER BY id LIMIT 1"
        )
        return (self._run(query, after, action).fetchone() or [None])[0]  # type: ignore[no-any-return]

    def counts(self) -> list[tuple[int, int, int, int]]:
        """For each action: its number, and its choices that were rewarded, are pending, or were
        given up."""
        sums = "count(reward), count(*) - count(choice), count(choice) - count(reward)"
        return self._run(
            f"SELECT action, {sums} FROM choices LEFT JOIN outcomes ON id = choice GROUP BY 1"
        ).fetchall()

    def log(self, first: int = -1) -> list[tuple[int, float, str, str, int, float, float]]:
        """All of it, or its `first` so many rows."""
        columns = "id, time, context, actions, action, probability, reward"
        joined = "choices JOIN outcomes ON id = choice JOIN sets ON sets.number = allowed"
        where = "probability IS NOT NULL AND reward IS NOT NULL"
        query = f"SELECT {columns} FROM {joined} WHERE {where} ORDER BY id LIMIT ?"
        return self._run(query, first).fetchall()

    def content(self) -> bytes:
        """A copy, for a store in memory."""
        self._run("SELECT 1")
        content = bytearray(self._connection.serialize())
        content[18:20] = b"\1\1"  # its header must not ask for a write-ahead log
        return bytes(content)

    def _settle(self, through: int, reward: float | None) -> None:
        """Every choice up to that id, and on to the next one that waits, gets its outcome."""
        last = self.answered_through(through)
        rows = "SELECT NULL, id, coalesce(reward, ?) FROM choices LEFT JOIN held ON choice = id"
        due = "id > (SELECT settled FROM about) AND id <= ? ORDER BY id"
        self._run(f"INSERT OR IGNORE INTO outcomes {rows} WHERE {due}", reward, last)
        self._run("DELETE FROM held WHERE choice <= ?", last)
        self._run("UPDATE about SET settled = ?", last)

    def _filled(self, about: dict[str, Any]) -> "Store":
        if not self._one("SELECT count(*) FROM sqlite_master"):
            self._run("PRAGMA journal_mode = WAL")
            self._connection.executescript(f"BEGIN IMMEDIATE; {SCHEMA}")
            self._run("INSERT INTO about VALUES (0, ?, 0)", json.dumps(about))
            self._run("COMMIT")
        return self

    def _connected(self) -> sqlite3.Connection:
        where = self.file or ":memory:"
        connection = sqlite3.connect(
            where, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _run(self, query: str, *values: object) -> sqlite3.Cursor:
        if self.file and self._process != os.getpid():
            # A connection must not be used across a fork, nor closed, which would drop our locks.
            self._inherited.append(self._connection)
            self._connection, self._process = self._connected(), os.getpid()
        return self._connection.execute(query, values)

    def _one(self, query: str) -> Any:
        return self._run(query).fetchone()[0]
