"""Writing steps and changes as rows, and reading them back. The caller holds the transaction."""

import os
import stat
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.workspace.entries import Difference, Entry
from bridge.workspace.journal import blobs
from bridge.workspace.journal.records import TYPE_BITS, Change, Step, StoredStep, now

if TYPE_CHECKING:
    from sqlite3 import Connection


def insert(db: "Connection", table: str, **values: object) -> int:
    """Add a row, or replace the one with the same key. Returns its rowid."""
    statement = f"REPLACE INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' for _ in values)})"
    return db.execute(statement, list(values.values())).lastrowid or 0


def add_session(db: "Connection", session: str) -> None:
    db.execute("INSERT OR IGNORE INTO sessions (session) VALUES (?)", (session,))


def add_step(db: "Connection", step: Step, time: int | None = None, *, is_finished: bool = True) -> None:
    """Does nothing if the step is there already."""
    if db.execute("SELECT 1 FROM steps WHERE session = ? AND step = ?", (step.session, step.id)).fetchone():
        return
    add_session(db, step.session)
    (last,) = db.execute("SELECT max(position) FROM steps WHERE session = ?", (step.session,)).fetchone()
    row = (step.session, step.id, (last or 0) + 1, step.kind, storable(step.title), step.target)
    db.execute("INSERT INTO steps VALUES (?,?,?,?,?,?,?,?)", (*row, now() if time is None else time, is_finished))


def add_remark(db: "Connection", step: Step, text: str, *, is_uncovered: bool) -> int:
    add_step(db, step)
    return insert(db, "remarks", session=step.session, step=step.id, is_uncovered=is_uncovered, text=storable(text))


def add_change(db: "Connection", step: Step, path: Path, contents: list[bytes | None], **columns: object) -> int:
    """`contents` are those of the columns `before`, `after`, `disk` and `disk_after`."""
    add_step(db, step)
    hashes = {data: blobs.store(db, step.session, data) for data in set(contents)}
    before, after, disk, disk_after = (hashes[data] for data in contents)
    values = {"session": step.session, "step": step.id, "time": now(), "path": os.fsencode(path)} | columns
    return insert(db, "changes", before=before, after=after, disk=disk, disk_after=disk_after, **values)


def add_difference(
    db: "Connection", step: Step, difference: Difference, command: str | None, new_folders: int = 0
) -> int:
    path, before, after, renamed_from = difference
    return add_change(
        db,
        step,
        path,
        [before.data if before else None, after.data if after else None, None, None],
        before_mode=_mode_of(before),
        after_mode=_mode_of(after),
        new_folders=new_folders,
        renamed_from=os.fsencode(renamed_from) if renamed_from else None,
        command=None if command is None else storable(command),
    )


def changes(db: "Connection", condition: str, *values: object) -> list[Change]:
    query = f"""
        SELECT id, step, kind, coalesce(target, step), changes.time, path, before, after, before_mode, after_mode,
            new_folders, renamed_from, command, disk, disk_after
        FROM changes JOIN steps USING (session, step) WHERE {condition} ORDER BY id"""
    return [
        Change._make([*row[:5], _path(row[5]), *row[6:11], _path(row[11]), *row[12:]])
        for row in db.execute(query, values)
    ]


def steps(db: "Connection", session: str) -> list[StoredStep]:
    remarks: dict[tuple[str, bool], list[str]] = defaultdict(list)
    query = "SELECT step, is_uncovered, text FROM remarks WHERE session = ? ORDER BY id"
    for step, is_uncovered, text in db.execute(query, (session,)):
        remarks[step, is_uncovered].append(text)
    is_file = f"coalesce(after_mode, before_mode, 0) & {0o170000} != {stat.S_IFDIR}"
    query = f"""
        SELECT step, count(DISTINCT CASE WHEN {is_file} THEN path END), min(id), max(id)
        FROM changes WHERE session = ? GROUP BY step"""
    extents = {step: extent for step, *extent in db.execute(query, (session,))}
    query = "SELECT step, kind, title, target, time, is_finished FROM steps WHERE session = ? ORDER BY position, time"
    found = []
    for step_id, kind, title, target, time, is_finished in db.execute(query, (session,)):
        step, (files, first, last) = Step(session, step_id, kind, title, target), extents.get(step_id, (0, None, None))
        uncovered, others = remarks[step_id, True], remarks[step_id, False]
        found.append(StoredStep(step, time, bool(is_finished), files, first, last, uncovered, others))
    return found


def storable(text: str) -> str:
    """A file name that is not UTF-8 decodes to lone surrogates, which SQLite refuses."""
    return text.encode(errors="replace").decode()


def _mode_of(entry: Entry | None) -> int | None:
    return TYPE_BITS[entry.kind] | entry.mode if entry else None


def _path(stored: bytes | None) -> Path | None:
    return None if stored is None else Path(os.fsdecode(stored))
