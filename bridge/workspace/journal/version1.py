"""Importing the journal that pi-bridge 0.1 writes.

A server of that release may have its file open and go on writing, and it checks the version only once. So the file is
never migrated in place: it is only read. A session is imported when it is used, and again whenever the file has
changed. The table `imported` has the hash of each row that has been seen, so that none is imported twice.

For an open file, that release stored the buffer's text, which is UTF-8 and may lack the file's BOM and line endings. It
also stored what the disk held, from which the import works out the contents.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.base.errors import Refusal
from bridge.workspace.journal import blobs, rows
from bridge.workspace.journal.database import Database, is_damage, set_aside, unusable
from bridge.workspace.journal.records import Kind, Step, now
from bridge.workspace.journal.sessions import GRACE_MILLISECONDS
from bridge.workspace.text import as_saved, in_form_of, is_binary

if TYPE_CHECKING:
    from sqlite3 import Connection

Row = tuple[Any, ...]
_QUERIES = {
    "changes": "SELECT id, run, kind, time, path, before, after, disk, mode FROM changes WHERE session = ? ORDER BY id",
    "gaps": "SELECT run, time, reason FROM gaps WHERE session = ? ORDER BY time",
    "reviews": "SELECT path, base, last, upto FROM reviews WHERE session = ?",
    "notes": "SELECT id, text FROM notes WHERE session = ? ORDER BY id",
}


class Version1:
    def __init__(self, folder: Callable[[], Path], database: Database) -> None:
        self._folder = folder
        self._database = database
        # For each session, the sizes and times that the files had when it was last imported.
        self._stamps: dict[str, list[tuple[int, int]]] = {}

    def import_session(self, session: str) -> None:
        stamps = self._current_stamps()
        if not stamps or self._stamps.get(session) == stamps:
            return
        with self._reading() as old:
            if old:
                found = {source: old.execute(query, (session,)).fetchall() for source, query in _QUERIES.items()}
                if any(found.values()) or self._database.exists:
                    with self._database.writing() as db:
                        _Import(old, db, session).run(found)
        self._stamps[session] = stamps

    def retire(self) -> None:
        """Import everything and delete the file, once it has not been written for 30 days and nobody has it open."""
        stamps = self._current_stamps()
        if not stamps or now() - max(modified for modified, _ in stamps) // 1_000_000 < GRACE_MILLISECONDS:
            return
        with self._reading() as old:
            if not old:
                return
            sessions = old.execute(" UNION ".join(f"SELECT session FROM {table}" for table in _QUERIES)).fetchall()
        for (session,) in sessions:
            self.import_session(session)
        # The last connection to close removes the shared-memory file.
        if self._current_stamps() == stamps and not os.path.exists(f"{self._file}-shm"):
            with contextlib.suppress(OSError):
                self._file.unlink()

    @functools.cached_property
    def _file(self) -> Path:
        return self._folder() / "journal.sqlite3"

    def _current_stamps(self) -> list[tuple[int, int]]:
        stamps = []
        with contextlib.suppress(OSError, Refusal):
            for suffix in ("", "-wal"):
                status = os.stat(f"{self._file}{suffix}")
                stamps.append((status.st_mtime_ns, status.st_size))
        return stamps

    @contextlib.contextmanager
    def _reading(self) -> Iterator["Connection | None"]:
        """One consistent view, which holds up no writer. None if the file is not of version 1."""
        import sqlite3

        try:
            # Not `mode=ro`, with which SQLite leaves its side files behind.
            uri = f"{self._file.as_uri()}?mode=rw"
            with contextlib.closing(sqlite3.connect(uri, timeout=30, isolation_level=None, uri=True)) as old:
                old.executescript("PRAGMA query_only = ON; BEGIN")
                yield old if old.execute("PRAGMA user_version").fetchone() == (1,) else None
        except sqlite3.Error as error:
            raise (set_aside(self._file) if is_damage(error) else unusable(error)) from error


class _Import:
    """Brings one session up to date with the old journal."""

    def __init__(self, old: "Connection", db: "Connection", session: str) -> None:
        self._old, self._db, self._session = old, db, session
        # For each path whose last change was to a buffer, the hash of what the disk held.
        self._forms: dict[bytes, bytes | None] = {}

    def run(self, found: dict[str, list[Row]]) -> None:
        self._forms = {path: _form(before, disk) for *_, path, before, _, disk, _ in found["changes"]}
        self._add_steps(found)
        changes = self._each_new("changes", found, self._add_change)
        new_ids = {row[0]: new_id for row, new_id in changes.items()}
        self._each_new("reviews", found, lambda row: self._add_review(row, new_ids))
        self._each_new("gaps", found, self._add_uncovered, withdraw_from="remarks")
        self._each_new("notes", found, self._add_note, withdraw_from="notes")

    def _seen(self, source: str) -> dict[bytes | None, int]:
        query = "SELECT row, id FROM imported WHERE session = ? AND source = ?"
        return dict(self._db.execute(query, (self._session, source)))

    def _each_new(
        self, source: str, found: dict[str, list[Row]], add: Callable[[Row], int], withdraw_from: str | None = None
    ) -> dict[Row, int]:
        """Returns each old row's id here. With `withdraw_from`, what the old server has deleted is deleted too."""
        seen, ids = self._seen(source), {}
        for row in found[source]:
            key = _hash(row)
            if key in seen:
                ids[row] = seen.pop(key)
            else:
                ids[row] = add(row)
                rows.insert(self._db, "imported", session=self._session, source=source, row=key, id=ids[row])
        if withdraw_from:
            for key, row_id in seen.items():
                self._db.execute(f"DELETE FROM {withdraw_from} WHERE session = ? AND id = ?", (self._session, row_id))
                self._db.execute("DELETE FROM imported WHERE session = ? AND row = ?", (self._session, key))
        return ids

    def _add_steps(self, found: dict[str, list[Row]]) -> None:
        """Version 1 has no table of steps, and does not say what an undo took back: it was the last run."""
        seen = self._seen("changes") | self._seen("gaps")
        events: list[tuple[int, str, Kind, Row]] = [(row[3], row[1], row[2], row) for row in found["changes"]]
        events += [(row[1], row[0], "run", row) for row in found["gaps"]]
        changing_runs = {row[1] for row in found["changes"]}
        last_run = None
        for time, step_id, kind, row in sorted(events, key=lambda event: event[0]):
            if kind == "run" and step_id in changing_runs:
                last_run = step_id
            if _hash(row) not in seen:
                target = (last_run or step_id) if kind in ("undo", "redo") else None
                rows.add_step(self._db, Step(self._session, step_id, kind, target=target), time)

    def _add_change(self, row: Row) -> int:
        _, step_id, _, time, path, before, after, disk, mode = row
        form = _form(before, disk)
        contents = {
            "before": self._copy_content(before, form, is_earlier=True),
            "after": self._copy_content(after, form, is_earlier=False),
            "disk": self._copy_content(disk, None, is_earlier=True),
        }
        modes = {"before_mode": mode if before else None, "after_mode": mode if after else None}
        values = {"session": self._session, "step": step_id, "time": time, "path": path}
        return rows.insert(self._db, "changes", **values, **contents, **modes)

    def _add_review(self, row: Row, new_ids: dict[int, int]) -> int:
        path, base, last, upto = row
        base = self._copy_content(base, self._forms.get(path), is_earlier=True)
        last = self._copy_content(last, self._forms.get(path), is_earlier=False)
        upto = max((new_id for old_id, new_id in new_ids.items() if old_id <= upto), default=0)
        values = {"session": self._session, "path": path, "upto": upto, "is_kept": True}
        return rows.insert(self._db, "reviews", **values, base=base, last=last)

    def _add_uncovered(self, row: Row) -> int:
        return rows.add_remark(self._db, Step(self._session, row[0]), row[2], is_uncovered=True)

    def _add_note(self, row: Row) -> int:
        return rows.insert(self._db, "notes", session=self._session, text=row[1])

    def _copy_content(self, key: bytes | None, form: bytes | None, *, is_earlier: bool) -> bytes | None:
        """Copy a blob, and give its hash here. `form` is the hash of its file's bytes, if it is a buffer's text.

        One that is damaged is left out, so that only the undo that needs it is refused.
        """
        data, file = self._old_blob(key), self._old_blob(form)
        if data is None:
            return key
        if file is not None:
            data = _earlier_content(data, file) if is_earlier else _later_content(data, file)
        return blobs.store(self._db, self._session, data)

    def _old_blob(self, key: bytes | None) -> bytes | None:
        import sqlite3

        try:
            stored = self._old.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE hash = ?", (key,)).fetchone()
        except sqlite3.DatabaseError as error:
            if is_damage(error):  # If it were raised, it would be taken for damage to the new journal.
                return None
            raise
        return stored[0] if stored and blobs.content_hash(stored[0]) == key else None


def _form(before: bytes | None, disk: bytes | None) -> bytes | None:
    return disk if before not in (None, disk) else None


def _earlier_content(text: bytes, file: bytes) -> bytes:
    """Undo writes this out. So if the text cannot be put in the file's form, it is the file itself."""
    with contextlib.suppress(Refusal):
        return file if is_binary(file) else as_saved(text, file)
    return file


def _later_content(text: bytes, file: bytes) -> bytes:
    """Where this is not what the editor saved, undo asks first."""
    with contextlib.suppress(Refusal):
        return text if is_binary(file) else in_form_of(text, file)
    return text


def _hash(row: Row) -> bytes | None:
    return blobs.content_hash(ascii(row).encode())
