"""The journal's SQLite file: its schema, its transactions, and what happens when it is damaged."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal
from bridge.workspace.journal.records import now

if TYPE_CHECKING:
    from sqlite3 import Connection

VERSION = 2
_SCHEMA = """
CREATE TABLE sessions (
    session TEXT PRIMARY KEY, project BLOB, file BLOB, gone_since INTEGER,
    size INTEGER NOT NULL DEFAULT 0, dropped INTEGER NOT NULL DEFAULT 0);
CREATE TABLE steps (
    session TEXT, step TEXT, position INTEGER, kind TEXT, title TEXT, target TEXT, time INTEGER, is_finished INTEGER,
    PRIMARY KEY (session, step));
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, step TEXT, time INTEGER, path BLOB,
    before BLOB, after BLOB, disk BLOB, disk_after BLOB, before_mode INTEGER, after_mode INTEGER,
    new_folders INTEGER NOT NULL DEFAULT 0, renamed_from BLOB, command TEXT);
CREATE INDEX changes_by_file ON changes (session, path);
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, step TEXT, is_uncovered INTEGER, text TEXT,
    UNIQUE (session, step, is_uncovered, text));
CREATE TABLE reviews (
    session TEXT, path BLOB, upto INTEGER, is_kept INTEGER, base BLOB, last BLOB,
    PRIMARY KEY (session, path, upto, is_kept));
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, origin TEXT, text TEXT);
CREATE TABLE heads (session TEXT, repository BLOB, head TEXT, PRIMARY KEY (session, repository));
CREATE TABLE blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE uses (hash BLOB, session TEXT, PRIMARY KEY (hash, session)) WITHOUT ROWID;
CREATE TABLE imported (session TEXT, source TEXT, row BLOB, id INTEGER, PRIMARY KEY (session, source, row))
"""
# The tables whose rows make up a session's history.
HISTORY_TABLES = ("steps", "changes", "remarks", "reviews", "notes", "heads", "uses")


class Database:
    def __init__(self, folder: Callable[[], Path]) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._connection: Connection | None = None

    @property
    def exists(self) -> bool:
        with contextlib.suppress(OSError, Refusal):
            return self._connection is not None or self._file.exists()
        return False

    def reading(self) -> contextlib.AbstractContextManager["Connection"]:
        return self._transaction("BEGIN")

    def writing(self, *, is_durable: bool = True) -> contextlib.AbstractContextManager["Connection"]:
        """What is not durable costs no wait for the disk. A power cut may lose it, but damages nothing."""
        return self._transaction(f"PRAGMA synchronous = {'FULL' if is_durable else 'NORMAL'}", "BEGIN IMMEDIATE")

    @property
    def _file(self) -> Path:
        return self._folder() / f"journal-{VERSION}.sqlite3"

    @contextlib.contextmanager
    def _transaction(self, *opening: str) -> Iterator["Connection"]:
        import sqlite3  # A chat that changes no file never pays for it.

        with self._lock:
            try:
                db = self._connection = self._connection or _open(self._file)
                for statement in opening:
                    db.execute(statement)
                with db:
                    yield db
            except (sqlite3.Error, OSError) as error:
                if not is_damage(error):
                    raise unusable(error) from error
                if self._connection:
                    self._connection.close()
                    self._connection = None
                raise set_aside(self._file) from error


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def unusable(error: Exception) -> Refusal:
    return Refusal(f"Cannot use the journal that makes undo possible: {error}.")


def set_aside(file: Path) -> Refusal:
    """Rename a damaged journal, so that a new one can begin. Returns what to tell the user."""
    damaged = file.with_name(f"journal.damaged-{now()}")
    for suffix in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            os.replace(f"{file}{suffix}", f"{damaged}{suffix}")
    return Refusal(f"The journal was damaged, so earlier runs cannot be undone. It is kept as {damaged}. Try again.")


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
            if version == 0:
                db.execute("PRAGMA auto_vacuum = FULL")  # What is deleted leaves the file.
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 0")
            if version == 0:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}; PRAGMA user_version = {VERSION}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db
