"""The durable record of what pi changed, from which review and undo are derived.

One SQLite file serves all of a user's servers. Every method blocks: call it off the event loop.
docs/safety.md describes the format.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import JOURNAL_BYTES

if TYPE_CHECKING:
    from sqlite3 import Connection

VERSION = 1
_SCHEMA = """
CREATE TABLE blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, run TEXT, kind TEXT, time INTEGER,
    path BLOB, before BLOB, after BLOB, disk BLOB, mode INTEGER);
CREATE INDEX changes_by_file ON changes (session, path);
CREATE TABLE reviews (
    session TEXT, path BLOB, base BLOB, last BLOB, upto INTEGER, PRIMARY KEY (session, path));
CREATE TABLE gaps (session TEXT, run TEXT, time INTEGER, reason TEXT, PRIMARY KEY (session, run, reason));
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, text TEXT)
"""

Kind = Literal["run", "undo", "redo", "reject"]


class Step(NamedTuple):
    """Changes that are undone together: those of one run, one reject or one undo."""

    session: str
    id: str
    kind: Kind = "run"

    @classmethod
    def new(cls, session: str, kind: Kind = "run") -> "Step":
        return cls(session, os.urandom(8).hex(), kind)


class Change(NamedTuple):
    """Contents are hashes, for `Journal.blob`. None is a file that does not exist."""

    id: int
    run: str
    kind: Kind
    time: int
    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None


class Checkpoint(NamedTuple):
    """A file's review, with the changes up to `upto` folded in. Contents are hashes."""

    base: bytes | None
    last: bytes | None
    upto: int


class Journal:
    def __init__(self, folder: Callable[[], Path], limit: int = JOURNAL_BYTES) -> None:
        self._folder = folder
        self._limit = limit
        self._lock = threading.Lock()
        self._db: Connection | None = None

    def record(
        self,
        step: Step,
        path: Path,
        before: bytes | None,
        after: bytes | None,
        disk: bytes | None,
        mode: int | None,
    ) -> int:
        """`before` and `after` are the buffer's text if the file is open. `disk` is what the file held."""
        with self._transaction() as db:
            hashes = {data: _store(db, data) for data in {before, after, disk}}
            row = (*step, _now(), os.fsencode(path), hashes[before], hashes[after], hashes[disk], mode)
            change: int = db.execute("INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?)", row).lastrowid or 0
            self._prune(db, change)
        return change

    def discard(self, change: int) -> None:
        """Forget a change that did not land."""
        self._execute("DELETE FROM changes WHERE id = ?", change)

    def changes(self, session: str) -> list[Change]:
        return self._changes("session = ? ORDER BY id", session)

    def history(self, session: str, path: Path) -> list[Change]:
        return self._changes("session = ? AND path = ? ORDER BY id", session, os.fsencode(path))

    def last_undoable(self, session: str) -> Change | None:
        last = "id = (SELECT max(id) FROM changes WHERE session = ? AND kind != 'reject')"
        return next(iter(self._changes(last, session)), None)

    def blob(self, key: bytes | None) -> bytes | None:
        if key is None:
            return None
        for (data,) in self._select("SELECT data FROM blobs WHERE hash = ?", key):
            return bytes(data)
        raise Refusal("The journal no longer holds that version of the file.")

    def checkpoint(self, session: str, path: Path) -> Checkpoint:
        query = "SELECT base, last, upto FROM reviews WHERE session = ? AND path = ?"
        return next(map(Checkpoint._make, self._select(query, session, os.fsencode(path))), Checkpoint(None, None, 0))

    def save_checkpoint(
        self, session: str, path: Path, base: bytes | None, last: bytes | None, upto: int
    ) -> Checkpoint:
        with self._transaction() as db:
            saved = Checkpoint(_store(db, base), _store(db, last), upto)
            db.execute("REPLACE INTO reviews VALUES (?,?,?,?,?)", (session, os.fsencode(path), *saved))
        return saved

    def add_uncovered(self, step: Step, reason: str) -> None:
        """Record that a run may have changed files that the journal does not know of."""
        self._execute("REPLACE INTO gaps VALUES (?,?,?,?)", step.session, step.id, _now(), reason)

    def remove_uncovered(self, step: Step, reason: str) -> None:
        self._execute("DELETE FROM gaps WHERE session = ? AND run = ? AND reason = ?", *step[:2], reason)

    def uncovered(self, session: str, since: int, run: str = "") -> list[str]:
        query = "SELECT DISTINCT reason FROM gaps WHERE session = ? AND (time >= ? OR run = ?)"
        return [reason for (reason,) in self._select(query, session, since, run)]

    def add_note(self, session: str, text: str) -> int:
        """Keep something to tell pi with the next prompt."""
        return self._execute("INSERT INTO notes VALUES (NULL,?,?)", session, text)

    def notes(self, session: str) -> dict[int, str]:
        return dict(self._select("SELECT id, text FROM notes WHERE session = ? ORDER BY id", session))

    def remove_notes(self, session: str, upto: int) -> None:
        self._execute("DELETE FROM notes WHERE session = ? AND id <= ?", session, upto)

    def move(self, session: str, to: str) -> None:
        """Hand everything over to a fork or copy of the session."""
        if self._exists():
            with self._transaction() as db:
                for table in ("changes", "reviews", "gaps", "notes"):
                    db.execute(f"UPDATE {table} SET session = ? WHERE session = ?", (to, session))

    def copy(self, session: str, to: str) -> None:
        """Give a copy of the session the same changes, reviews and notes, and leave the original its own."""
        if not self._exists():
            return
        with self._transaction() as db:
            new_ids = {}
            for old_id, _, *rest in db.execute(
                "SELECT * FROM changes WHERE session = ? ORDER BY id", (session,)
            ).fetchall():
                new_ids[old_id] = db.execute(
                    "INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?)", (to, *rest)
                ).lastrowid
            for _, *rest, upto in db.execute("SELECT * FROM reviews WHERE session = ?", (session,)).fetchall():
                db.execute("REPLACE INTO reviews VALUES (?,?,?,?,?)", (to, *rest, new_ids.get(upto, 0)))
            db.execute("REPLACE INTO gaps SELECT ?, run, time, reason FROM gaps WHERE session = ?", (to, session))
            db.execute("INSERT INTO notes SELECT NULL, ?, text FROM notes WHERE session = ? ORDER BY id", (to, session))

    def _prune(self, db: "Connection", newest: int) -> None:
        """Drop the oldest runs, whole, until the journal is within its limit. The newest stays."""
        while _size(db) > self._limit:
            (oldest,) = db.execute("SELECT min(id) FROM changes").fetchone()
            doomed = "SELECT run FROM changes WHERE id <= ? EXCEPT SELECT run FROM changes WHERE id = ?"
            cut = oldest + (newest - oldest) // 4
            if not db.execute(f"DELETE FROM changes WHERE run IN ({doomed})", (cut, newest)).rowcount:
                # One run has outgrown the journal on its own.
                uncovered = "REPLACE INTO gaps SELECT session, run, time, ? FROM changes WHERE id = ? AND id < ?"
                db.execute(uncovered, ("The run's earliest changes no longer fit in the journal.", oldest, newest))
                if not db.execute("DELETE FROM changes WHERE id <= ? AND id < ?", (cut, newest)).rowcount:
                    return
            db.execute("DELETE FROM reviews WHERE (session, path) NOT IN (SELECT session, path FROM changes)")
            db.execute("DELETE FROM gaps WHERE time < (SELECT min(time) FROM changes) - 86400000")
            used = [f"SELECT {column} FROM changes" for column in ("before", "after", "disk")]
            used += [f"SELECT {column} FROM reviews" for column in ("base", "last")]
            db.execute(f"DELETE FROM blobs WHERE hash IN (SELECT hash FROM blobs EXCEPT {' EXCEPT '.join(used)})")

    def _changes(self, condition: str, *values: object) -> list[Change]:
        columns = "id, run, kind, time, path, before, after, mode"
        rows = self._select(f"SELECT {columns} FROM changes WHERE {condition}", *values)
        return [Change._make([*row[:4], Path(os.fsdecode(row[4])), *row[5:]]) for row in rows]

    def _execute(self, statement: str, *values: object) -> int:
        with self._transaction() as db:
            return db.execute(statement, values).lastrowid or 0

    def _select(self, query: str, *values: object) -> list[Any]:
        if not self._exists():
            return []
        with self._transaction("DEFERRED") as db:
            return db.execute(query, values).fetchall()

    @property
    def _file(self) -> Path:
        return self._folder() / "journal.sqlite3"

    def _exists(self) -> bool:
        with contextlib.suppress(OSError, Refusal):
            return self._db is not None or self._file.exists()
        return False

    @contextlib.contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator["Connection"]:
        import sqlite3  # A chat that changes no file never pays for it.

        with self._lock:
            try:
                db = self._db = self._db or _open(self._file)
                db.execute(f"BEGIN {kind}")
                with db:
                    yield db
            except (sqlite3.Error, OSError) as error:
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    raise Refusal(self._set_aside()) from error
                raise Refusal(f"Cannot use the journal that makes undo possible: {error}.") from error

    def _set_aside(self) -> str:
        if self._db:
            self._db.close()
            self._db = None
        damaged = self._file.with_suffix(f".damaged-{_now()}")
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.replace(f"{self._file}{suffix}", f"{damaged}{suffix}")
        return f"The journal was damaged, so earlier runs cannot be undone. It is kept as {damaged}. Try again."


def _open(file: Path) -> "Connection":
    import sqlite3

    import filelock

    file.touch(mode=0o600)
    db = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        with filelock.FileLock(f"{file}.lock"), db:  # SQLite does not wait its turn to switch to WAL.
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise Refusal(f"The journal {file} was written by a newer pi-bridge. Update this one.")
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 0")
            if version == 0:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}; PRAGMA user_version = {VERSION}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def content_hash(data: bytes | None) -> bytes | None:
    import hashlib

    return None if data is None else hashlib.sha256(data).digest()


def _store(db: "Connection", data: bytes | None) -> bytes | None:
    key = content_hash(data)
    if key and not db.execute("SELECT 1 FROM blobs WHERE hash = ?", (key,)).fetchone():
        db.execute("INSERT INTO blobs VALUES (?,?)", (key, data))
    return key


def _size(db: "Connection") -> int:
    pages, free, size = (db.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_count", "freelist_count", "page_size"))
    return int((pages - free) * size)


def _now() -> int:
    return time.time_ns() // 1_000_000
