"""Contents, stored once each: compressed, found by their hash, and counted against each session that uses them."""

import contextlib
import zlib
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal

if TYPE_CHECKING:
    from sqlite3 import Connection

# An edit waits for this, and higher levels take three times as long to save a fifth.
_FASTEST = 1


def content_hash(data: bytes | None) -> bytes | None:
    import hashlib

    return None if data is None else hashlib.sha256(data).digest()


def store(db: "Connection", session: str, data: bytes | None) -> bytes | None:
    """Returns the hash. A stored copy that is damaged is replaced, since a file is about to depend on it."""
    if data is None:
        return None
    key = content_hash(data)
    if _unpacked(db, key) != data:
        db.execute("REPLACE INTO blobs VALUES (?,?)", (key, zlib.compress(data, _FASTEST)))
    if db.execute("INSERT OR IGNORE INTO uses VALUES (?,?)", (key, session)).rowcount:
        grow = "UPDATE sessions SET size = size + (SELECT length(data) FROM blobs WHERE hash = ?) WHERE session = ?"
        db.execute(grow, (key, session))
    return key


def is_stored(db: "Connection", data: bytes) -> bool:
    return db.execute("SELECT 1 FROM blobs WHERE hash = ?", (content_hash(data),)).fetchone() is not None


def load(db: "Connection", key: bytes) -> bytes:
    data = _unpacked(db, key)
    if data is None or content_hash(data) != key:
        raise Refusal("The journal's copy of that version of the file is damaged or gone.")
    return data


def release_unused(db: "Connection", session: str) -> None:
    """After rows of a session were deleted: delete the contents that only those needed, and count the rest."""
    columns = dict.fromkeys(["before", "after", "disk", "disk_after"], "changes")
    columns |= {"base": "reviews", "last": "reviews"}
    needed = [f"SELECT {column} FROM {table} WHERE session = :session" for column, table in columns.items()]
    query = " EXCEPT ".join(["SELECT hash FROM uses WHERE session = :session", *needed])
    unused = [{"hash": key, "session": session} for (key,) in db.execute(query, {"session": session})]
    db.executemany("DELETE FROM uses WHERE hash = :hash AND session = :session", unused)
    db.executemany(
        "DELETE FROM blobs WHERE hash = :hash AND NOT EXISTS (SELECT 1 FROM uses WHERE hash = :hash)", unused
    )
    recount(db, session)


def recount(db: "Connection", session: str) -> None:
    size = "SELECT total(length(data)) FROM uses JOIN blobs USING (hash) WHERE session = :session"
    db.execute(f"UPDATE sessions SET size = ({size}) WHERE session = :session", {"session": session})


def _unpacked(db: "Connection", key: bytes | None) -> bytes | None:
    for (packed,) in db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (key,)).fetchall():
        with contextlib.suppress(zlib.error):
            return zlib.decompress(packed)
    return None
