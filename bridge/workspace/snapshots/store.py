"""One workspace's snapshots, in an SQLite file that all chats and servers use.

A scan that finds a change starts a new generation. A row is never rewritten by a later one: it `died` there, and its
successor is `born`. So a snapshot is only a generation's number, and it costs as much as has changed.
"""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import KIB, MIB
from bridge.workspace.snapshots.listing import Status, content_hash, join
from bridge.workspace.snapshots.report import Reason

FILE_NAME = "store.sqlite3"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS store (identity TEXT, generation INTEGER);
CREATE TABLE IF NOT EXISTS blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS folders (
    folder BLOB, born INTEGER, died INTEGER, digest BLOB, omitted TEXT, sizes TEXT, PRIMARY KEY (folder, born));
CREATE TABLE IF NOT EXISTS entries (
    folder BLOB, name BLOB, born INTEGER, died INTEGER, status TEXT, hash BLOB, omitted TEXT, racy INTEGER);
CREATE INDEX IF NOT EXISTS entries_by_name ON entries (folder, name);
CREATE INDEX IF NOT EXISTS entries_by_hash ON entries (hash);
CREATE INDEX IF NOT EXISTS dead_entries ON entries (died) WHERE died IS NOT NULL;
CREATE INDEX IF NOT EXISTS dead_folders ON folders (died) WHERE died IS NOT NULL;
INSERT INTO store SELECT lower(hex(randomblob(8))), 0 WHERE NOT EXISTS (SELECT 1 FROM store);
PRAGMA user_version = 1
"""
_ALIVE = "born <= :generation AND (died IS NULL OR died > :generation)"
_BYTES_PER_COMMIT = 16 * MIB
_SAMPLE_BYTES = 16 * KIB


class Damaged(Refusal):
    """The file is no longer a sound database."""


class StoredFolder(NamedTuple):
    # Of its listing, or None if its entries must be compared one by one. If it is omitted, its `folder_digest`.
    digest: bytes | None = None
    omitted: Reason | None = None
    # How much it takes of each of `Limits.room`. None if one of its files is missing that may fit another time.
    sizes: tuple[int, ...] | None = None


class StoredEntry(NamedTuple):
    status: Status
    # Of its content. A folder has none, nor has what is omitted.
    hash: bytes | None = None
    omitted: Reason | None = None
    # An equal status does not prove that the content is still the same.
    is_racy: bool = False


@contextlib.contextmanager
def open_store(folder: Path) -> Iterator["Store"]:
    """Raises Refusal for every failure of the database or the disk, in the body too."""
    try:
        with contextlib.suppress(FileExistsError):
            (folder / FILE_NAME).touch(0o600, exist_ok=False)
        with contextlib.closing(sqlite3.connect(folder / FILE_NAME, timeout=60, isolation_level=None)) as db:
            db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -8000")
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                db.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}; COMMIT")
            yield Store(db)
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise Damaged("the snapshot is damaged") from error
        raise Refusal(getattr(error, "strerror", None) or str(error)) from error


class Store:
    """Any number can read at once. Only the holder of the workspace's lock may call the methods that write."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        identity, generation = db.execute("SELECT identity, generation FROM store").fetchone()
        # Tells this store from an earlier one in the same place, whose generations had the same numbers.
        self.identity: str = identity
        # The one that is read. It is the newest, unless a reader sets another.
        self.generation: int = generation
        self._has_new_generation = False
        self._uncommitted_bytes = 0

    def folders(self) -> dict[str, StoredFolder]:
        rows = self._read(f"SELECT folder, digest, omitted, sizes FROM folders WHERE {_ALIVE}")
        return {
            os.fsdecode(name): StoredFolder(digest, omitted and Reason[omitted], sizes and _numbers(sizes))
            for name, digest, omitted, sizes in rows
        }

    def entries(self, folder: str) -> dict[str, StoredEntry]:
        return self._entries("folder = :folder", folder=os.fsencode(folder))

    def entry(self, name: str) -> StoredEntry | None:
        folder, _, last = os.fsencode(name).rpartition(b"/")
        return next(iter(self._entries("folder = :folder AND name = :last", folder=folder, last=last).values()), None)

    def omissions(self) -> Iterator[tuple[str, Reason]]:
        for folder, reason in self._read(f"SELECT folder, omitted FROM folders WHERE omitted NOT NULL AND {_ALIVE}"):
            yield os.fsdecode(folder), Reason[reason]
        query = f"SELECT folder, name, omitted FROM entries WHERE hash IS NULL AND omitted NOT NULL AND {_ALIVE}"
        for folder, name, reason in self._read(query):
            yield join(os.fsdecode(folder), os.fsdecode(name)), Reason[reason]

    def inodes_holding(self, key: bytes) -> Iterator[int]:
        for (status,) in self._read(f"SELECT status FROM entries WHERE hash = :key AND {_ALIVE}", key=key):
            yield Status(*_numbers(status)).inode

    def content(self, key: bytes) -> bytes | None:
        """None if it does not match its hash. The next scan then copies the files that had it again."""
        for (packed,) in self._read("SELECT data FROM blobs WHERE hash = :key", key=key).fetchall():
            with contextlib.suppress(zlib.error, TypeError):
                if content_hash(data := zlib.decompress(packed)) == key:
                    return data
        with contextlib.suppress(sqlite3.OperationalError), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute("DELETE FROM blobs WHERE hash = ?", (key,))
            self._db.execute("UPDATE entries SET racy = 1 WHERE hash = ?", (key,))
            holding = "SELECT folder FROM entries WHERE hash = ?"
            self._db.execute(
                f"UPDATE folders SET digest = NULL WHERE omitted IS NULL AND folder IN ({holding})", (key,)
            )
        return None

    def add_content(self, data: bytes) -> tuple[bytes, int]:
        """Its hash, and how many bytes the store has grown by."""
        key = content_hash(data)
        if self._read("SELECT 1 FROM blobs WHERE hash = :key", key=key).fetchall():
            return key, 0
        packed = zlib.compress(data, 1 if _is_compressible(data) else 0)
        self._write("INSERT INTO blobs VALUES (:key, :packed)", key=key, packed=packed)
        self._uncommitted_bytes += len(packed)
        return key, len(packed)

    def set_folder(self, folder: str, stored: StoredFolder | None) -> None:
        """A folder that is gone or omitted loses its entries."""
        name = os.fsencode(folder)
        self._write("UPDATE folders SET died = :generation WHERE folder = :name AND died IS NULL", name=name)
        if not stored or stored.omitted:
            self._write("UPDATE entries SET died = :generation WHERE folder = :name AND died IS NULL", name=name)
        if stored:
            self._write(
                "REPLACE INTO folders VALUES (:name, :generation, NULL, :digest, :omitted, :sizes)",
                name=name,
                digest=stored.digest,
                omitted=stored.omitted and stored.omitted.name,
                sizes=stored.sizes and _text(stored.sizes),
            )

    def remove_entry(self, folder: str, name: str) -> None:
        statement = "UPDATE entries SET died = :generation WHERE folder = :folder AND name = :name AND died IS NULL"
        self._write(statement, folder=os.fsencode(folder), name=os.fsencode(name))

    def add_entry(self, folder: str, name: str, stored: StoredEntry) -> None:
        self._write(
            "INSERT INTO entries VALUES (:folder, :name, :generation, NULL, :status, :key, :omitted, :racy)",
            folder=os.fsencode(folder),
            name=os.fsencode(name),
            status=_text(stored.status),
            key=stored.hash,
            omitted=stored.omitted and stored.omitted.name,
            racy=stored.is_racy,
        )
        self._uncommitted_bytes += 256
        if self._uncommitted_bytes > _BYTES_PER_COMMIT:
            self.commit()

    def commit(self) -> None:
        self._db.commit()
        self._uncommitted_bytes = 0

    def drop_unused(self, in_use: Collection[int]) -> None:
        """Delete what neither the newest generation nor one of these needs."""
        unused = "died IS NOT NULL" + "".join(f" AND NOT (born <= {n:d} AND died > {n:d})" for n in in_use)
        self.commit()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            needed = f"SELECT 1 FROM entries WHERE hash = blobs.hash AND NOT ({unused})"
            candidates = f"SELECT hash FROM entries WHERE {unused}"
            self._db.execute(f"DELETE FROM blobs WHERE hash IN ({candidates}) AND NOT EXISTS ({needed})")
            self._db.execute(f"DELETE FROM entries WHERE {unused}")
            self._db.execute(f"DELETE FROM folders WHERE {unused}")

    def _entries(self, condition: str, **values: bytes) -> dict[str, StoredEntry]:
        query = f"SELECT name, status, hash, omitted, racy FROM entries WHERE {condition} AND {_ALIVE}"
        return {
            os.fsdecode(name): StoredEntry(Status(*_numbers(status)), key, omitted and Reason[omitted], bool(racy))
            for name, status, key, omitted, racy in self._read(query, **values)
        }

    def _read(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._db.execute(query, {"generation": self.generation, **values})

    def _write(self, statement: str, **values: object) -> None:
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
        if not self._has_new_generation:
            self._has_new_generation = True
            self.generation += 1
            self._db.execute("UPDATE store SET generation = ?", (self.generation,))
        self._db.execute(statement, {"generation": self.generation, **values})


def _is_compressible(data: bytes) -> bool:
    """Media and archives are not, and trying would take most of a first snapshot's time."""
    if len(data) < 4 * _SAMPLE_BYTES:
        return True
    middle = len(data) // 2
    return len(zlib.compress(data[middle : middle + _SAMPLE_BYTES], 1)) < 0.9 * _SAMPLE_BYTES


def _text(numbers: tuple[int, ...]) -> str:
    """Inodes and times can be too large for SQLite's integers."""
    return " ".join(map(str, numbers))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))
