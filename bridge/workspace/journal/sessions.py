"""Whole sessions: handing one's history to another, and dropping what is too much or no longer of use."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.workspace.journal import blobs, rows
from bridge.workspace.journal.database import HISTORY_TABLES
from bridge.workspace.journal.records import Step, now

if TYPE_CHECKING:
    from sqlite3 import Connection

# From a session and a file that it changed to the session's own file, or None if that is gone.
FindFile = Callable[[str, Path], Path | None]

GRACE_MILLISECONDS = 30 * 24 * 60 * 60 * 1000
# A session whose project is not known is a project of its own.
_SAME_PROJECT = "session = :session OR project = (SELECT project FROM sessions WHERE session = :session)"


def copy(db: "Connection", session: str, to: str) -> None:
    """Give a new session the history of another. Contents are not stored twice."""
    rows.add_session(db, to)
    inherited = "(SELECT coalesce(new.project, project), dropped FROM sessions WHERE session = ?)"
    if db.execute("SELECT 1 FROM sessions WHERE session = ?", (session,)).fetchone():
        db.execute(f"UPDATE sessions AS new SET (project, dropped) = {inherited} WHERE session = ?", (session, to))
    new_ids: dict[object, int] = {}
    for table in HISTORY_TABLES:
        cursor = db.execute(f"SELECT * FROM {table} WHERE session = ? ORDER BY 1", (session,))
        names = [column[0] for column in cursor.description]
        for row in cursor.fetchall():
            values = dict(zip(names, row, strict=True)) | {"session": to}
            old_id = values.pop("id", None)
            if table == "reviews":
                values["upto"] = new_ids.get(values["upto"], 0)
            new_id = rows.insert(db, table, **values)
            if table == "changes":
                new_ids[old_id] = new_id
    blobs.recount(db, to)


def delete(db: "Connection", session: str) -> None:
    """`imported` stays, or a journal of version 1 would bring the session back."""
    for table in HISTORY_TABLES:
        if table != "uses":
            db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
    blobs.release_unused(db, session)
    db.execute("DELETE FROM sessions WHERE session = ?", (session,))


def without_file(db: "Connection") -> dict[str, Path]:
    """The sessions whose file is not known, each with a file that it changed."""
    changed = "SELECT path FROM changes WHERE changes.session = sessions.session LIMIT 1"
    found = db.execute(f"SELECT session, ({changed}) FROM sessions WHERE file IS NULL")
    return {session: Path(os.fsdecode(path or b"")) for session, path in found}


def delete_gone(db: "Connection", found: dict[str, Path | None]) -> None:
    """Delete the sessions whose file has been missing for 30 days, counted from when that was first seen.

    `found` has the result of looking for the files that are not known.
    """
    for session, file, gone_since in db.execute("SELECT session, file, gone_since FROM sessions").fetchall():
        if file is None and session not in found:
            continue
        is_gone = found[session] is None if file is None else not os.path.exists(file)
        if is_gone != (gone_since is not None):
            db.execute("UPDATE sessions SET gone_since = ? WHERE session = ?", (now() if is_gone else None, session))
        elif is_gone and now() - gone_since > GRACE_MILLISECONDS:
            delete(db, session)


def make_room(db: "Connection", step: Step, limit: int) -> bool:
    """Drop the oldest steps of this step's project until it is within the limit. False if that step alone is not."""
    values = {"session": step.session, "step": step.id}
    while db.execute(f"SELECT total(size) FROM sessions WHERE {_SAME_PROJECT}", values).fetchone()[0] > limit:
        query = f"""
            SELECT session, step FROM steps JOIN sessions USING (session)
            WHERE ({_SAME_PROJECT}) AND NOT (session = :session AND step = :step) ORDER BY time, position"""
        others = db.execute(query, values).fetchall()
        if not others:
            return False
        # A tenth at a time, since finding the contents that are no longer needed reads a whole session.
        oldest = others[: len(others) // 10 + 1]
        for session, step_id in oldest:
            _drop_step(db, session, step_id)
        for session in {session for session, _ in oldest}:
            _drop_old_reviews(db, session)
            blobs.release_unused(db, session)
    return True


def _drop_step(db: "Connection", session: str, step_id: str) -> None:
    if db.execute("DELETE FROM changes WHERE session = ? AND step = ?", (session, step_id)).rowcount:
        db.execute("UPDATE sessions SET dropped = dropped + 1 WHERE session = ?", (session,))
    for table in ("steps", "remarks"):
        db.execute(f"DELETE FROM {table} WHERE session = ? AND step = ?", (session, step_id))


def _drop_old_reviews(db: "Connection", session: str) -> None:
    """Of a file's checkpoints from before its first change that is left, only the last is still needed."""
    same_file = "session = old.session AND path = old.path"
    first_change = f"SELECT min(id) FROM changes WHERE {same_file}"
    later = f"SELECT 1 FROM reviews WHERE {same_file} AND upto > old.upto AND upto < ({first_change})"
    unneeded = f"({first_change}) IS NULL OR EXISTS ({later})"
    db.execute(f"DELETE FROM reviews AS old WHERE session = ? AND ({unneeded})", (session,))
