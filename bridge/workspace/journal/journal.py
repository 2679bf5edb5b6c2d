"""What callers can store in the journal, and ask of it."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.base.errors import Refusal
from bridge.base.limits import JOURNAL_BYTES, MIB
from bridge.base.spelling import as_stored
from bridge.workspace.entries import Difference
from bridge.workspace.journal import blobs, rows, sessions
from bridge.workspace.journal.database import Database
from bridge.workspace.journal.records import Change, Checkpoint, Note, Step, StoredStep, now
from bridge.workspace.journal.spellings import Spellings
from bridge.workspace.journal.version1 import Version1

if TYPE_CHECKING:
    from sqlite3 import Connection

# A command's differences are written in batches, which bound the memory, and how long other servers wait.
_BATCH_BYTES, _BATCH_PATHS = 8 * MIB, 500
_DAY_MILLISECONDS = 24 * 60 * 60 * 1000


class Journal:
    def __init__(
        self, folder: Callable[[], Path], limit: int = JOURNAL_BYTES, find_file: sessions.FindFile | None = None
    ) -> None:
        """`limit` is for each project, so that none can push out the history of another.

        `find_file` is for sessions that came from version 1, which does not say where their files are.
        """
        self._find_file = find_file
        self._limit = limit
        self._database = Database(folder)
        self._version1 = Version1(folder, self._database)
        # Each session's project and file. They are stored with its changes, so a chat that makes none stores nothing.
        self._places: dict[str, tuple[bytes, bytes]] = {}
        self._spellings = Spellings()
        self._next_expiry = 0

    def locate(self, session: str, project: Path, file: Path | None) -> None:
        """Say which project's limit a session counts against, and where its file is. This alone does not block."""
        self._places[session] = (os.fsencode(project), os.fsencode(file or ""))

    def note_opened(self, session: str) -> None:
        """Store what `locate` was told, if the session has a history. Its file may have moved."""
        if self._has(session):
            with self._writing(session, is_durable=False):
                pass

    def record(
        self,
        step: Step,
        path: Path,
        before: bytes | None,
        after: bytes | None,
        disk: bytes | None,
        mode: int | None,
        disk_after: bytes | None = None,
    ) -> int:
        """Store a write that is about to be made, and return its id.

        `before` and `after` are the buffer's content if the file is open. `disk` is what the file held, and
        `disk_after` what it is given if that is not `after`.
        """
        modes = {"before_mode": None if before is None else mode, "after_mode": None if after is None else mode}
        path = as_stored(path)
        with self._writing(step.session) as db:
            contents = [before, after, disk, disk_after]
            change = rows.add_change(db, step, path, contents, new_folders=_missing_folders(path), **modes)
            # Making room for an undo could drop the very step that it takes back.
            if step.kind == "run" and not sessions.make_room(db, step, self._limit):
                raise Refusal(f"This run has changed more than undo can hold ({self._limit // MIB} MiB). End it here.")
        return change

    def record_difference(self, step: Step, difference: Difference) -> int:
        """Like `record`, for a link, a folder, a mode or a spelling."""
        if not difference.renamed_from:
            difference = difference._replace(path=as_stored(difference.path))
        with self._writing(step.session) as db:
            return rows.add_difference(db, step, difference, None, _missing_folders(difference.path))

    def record_differences(self, step: Step, differences: Iterable[Difference], command: str) -> None:
        """Store what changed while a command ran. What does not fit is noted as uncovered."""
        has_room = True
        for batch in _batches(differences):
            with self._writing(step.session) as db:
                for difference in batch:
                    entries = filter(None, [difference.before, difference.after])
                    if has_room or all(blobs.is_stored(db, entry.data) for entry in entries):
                        rows.add_difference(db, step, difference, command)
                        has_room = has_room and sessions.make_room(db, step, self._limit)
                    else:
                        reason = f"A command changed more than undo can hold ({self._limit // MIB} MiB)."
                        rows.add_remark(db, step, reason, is_uncovered=True)

    def discard(self, change: int) -> None:
        """Forget a change that did not land."""
        with self._database.writing() as db:
            same_file = "(session, path) = (SELECT session, path FROM changes WHERE id = :id)"
            db.execute(f"DELETE FROM reviews WHERE {same_file} AND upto = :id", {"id": change})
            db.execute("DELETE FROM changes WHERE id = ?", (change,))

    def add_uncovered(self, step: Step, reason: str) -> None:
        """Record that a step may have changed files that the journal does not know of."""
        with self._writing(step.session) as db:
            rows.add_remark(db, step, reason, is_uncovered=True)

    def remove_uncovered(self, step: Step, reason: str) -> None:
        statement = "DELETE FROM remarks WHERE session = ? AND step = ? AND is_uncovered AND text = ?"
        with self._writing(step.session) as db:
            db.execute(statement, (step.session, step.id, rows.storable(reason)))

    def add_remark(self, step: Step, text: str) -> None:
        """Keep something to say when this step is undone, such as that a command moved HEAD."""
        with self._writing(step.session) as db:
            rows.add_remark(db, step, text, is_uncovered=False)

    def begin(self, steps: list[Step]) -> None:
        """Store undos or redos of one session as unfinished, so that a later server can finish them."""
        with self._writing(steps[0].session) as db:
            for step in steps:
                rows.add_step(db, step, is_finished=False)

    def finish(self, steps: list[Step]) -> None:
        with self._writing(steps[0].session) as db:
            db.executemany("UPDATE steps SET is_finished = 1 WHERE session = ? AND step = ?", [s[:2] for s in steps])

    def split(self, step: Step, first: Change) -> None:
        """Make a step of its own of this step's changes from `first` on."""
        values = {"session": step.session, "step": step.id, "id": first.id, "new": Step.new(step.session).id}
        earlier = "SELECT step FROM changes WHERE session = :session AND id < :id"
        position = f"SELECT max(position) FROM steps WHERE session = :session AND step IN ({earlier})"
        this_step = "session = :session AND step = :step"
        with self._writing(step.session) as db:
            columns = f"session, :new, ({position}), kind, title, target, :time, is_finished"
            db.execute(
                f"INSERT INTO steps SELECT {columns} FROM steps WHERE {this_step}", values | {"time": first.time}
            )
            db.execute(f"UPDATE changes SET step = :new WHERE {this_step} AND id >= :id", values)
            columns = "NULL, session, :new, is_uncovered, text"
            db.execute(f"INSERT INTO remarks SELECT {columns} FROM remarks WHERE {this_step}", values)

    def steps(self, session: str) -> list[StoredStep]:
        """Oldest first."""
        return self._read(session, lambda db: rows.steps(db, session))

    def dropped_steps(self, session: str) -> int:
        """How many of the session's oldest steps had to go, for lack of room."""
        return sum(count for (count,) in self._select(session, "SELECT dropped FROM sessions WHERE session = ?"))

    def changes(self, session: str) -> list[Change]:
        """Oldest first."""
        return self._read(session, lambda db: rows.changes(db, "session = ?", session))

    def changes_since(self, time: int) -> list[Change]:
        """Those of all sessions, oldest first."""
        if not self._database.exists:
            return []
        with self._database.reading() as db:
            return rows.changes(db, "changes.time > ?", time)

    def history(self, session: str, path: Path) -> list[Change]:
        def read(db: "Connection") -> list[Change]:
            of_file, values = self._spellings.condition(db, session, path)
            return rows.changes(db, of_file, *values)

        return self._read(session, read)

    def blob(self, key: bytes | None) -> bytes | None:
        """The content with that hash. Refuses one that is damaged."""
        if key is None:
            return None
        with self._database.reading() as db:
            return blobs.load(db, key)

    def checkpoints(self, session: str, path: Path) -> list[Checkpoint]:
        """Oldest first."""

        def read(db: "Connection") -> list[Checkpoint]:
            of_file, values = self._spellings.condition(db, session, path)
            query = f"SELECT upto, is_kept, base, last FROM reviews WHERE {of_file} ORDER BY upto, is_kept"
            return list(map(Checkpoint._make, db.execute(query, values)))

        return self._read(session, read)

    def save_checkpoint(
        self, session: str, path: Path, base: bytes | None, last: bytes | None, upto: int, *, is_kept: bool
    ) -> Checkpoint:
        with self._writing(session, is_durable=is_kept) as db:
            saved = Checkpoint(upto, is_kept, blobs.store(db, session, base), blobs.store(db, session, last))
            # It is filed under the spelling of its change, by which it is found again and discarded.
            of_file, values = self._spellings.condition(db, session, path)
            change = db.execute(f"SELECT path FROM changes WHERE {of_file} AND id = ?", [*values, upto]).fetchone()
            name = change[0] if change else os.fsencode(path)
            rows.insert(db, "reviews", session=session, path=name, **saved._asdict())
        return saved

    def rename(self, session: str, old: Path, new: Path) -> None:
        """The user has renamed a file, so its history and its review are now those of the new path."""
        name = os.fsencode(new)
        with self._writing(session) as db:
            of_file, values = self._spellings.condition(db, session, old)
            db.execute(f"UPDATE changes SET path = ?, new_folders = 0 WHERE {of_file}", [name, *values])
            moved = "UPDATE changes SET renamed_from = ? WHERE session = ? AND renamed_from = ?"
            db.execute(moved, [name, session, os.fsencode(old)])
            db.execute(f"UPDATE OR REPLACE reviews SET path = ? WHERE {of_file}", [name, *values])
            self._spellings.add(session, new)

    def head(self, session: str, repository: Path) -> str | None:
        """The commit at which the session's review last saw a repository."""
        query = "SELECT head FROM heads WHERE session = ? AND repository = ?"
        return next((head for (head,) in self._select(session, query, os.fsencode(repository))), None)

    def save_head(self, session: str, repository: Path, head: str) -> None:
        with self._writing(session, is_durable=False) as db:
            rows.insert(db, "heads", session=session, repository=os.fsencode(repository), head=head)

    def add_note(self, session: str, text: str, origin: str | None = None) -> int:
        with self._writing(session) as db:
            return rows.insert(db, "notes", session=session, origin=origin, text=rows.storable(text))

    def notes(self, session: str) -> list[Note]:
        query = "SELECT id, origin, text FROM notes WHERE session = ? ORDER BY id"
        return [Note._make(row) for row in self._select(session, query)]

    def remove_notes(self, session: str, ids: Iterable[int]) -> None:
        with self._writing(session) as db:
            db.executemany("DELETE FROM notes WHERE id = ?", [(note_id,) for note_id in ids])

    def copy(self, session: str, to: str) -> None:
        """Give a new session the history, review and notes of another, which keeps them too."""
        if self._has(session):
            with self._writing(to) as db:
                sessions.copy(db, session, to)

    def move(self, session: str, to: str) -> None:
        """Hand everything over to a fork or copy of the session."""
        if session != to and self._has(session):
            with self._writing(to) as db:
                sessions.copy(db, session, to)
                sessions.delete(db, session)

    def delete(self, session: str) -> None:
        if self._has(session):
            with self._writing(session) as db:
                sessions.delete(db, session)

    def delete_expired(self) -> None:
        """Delete what belongs to sessions that have been gone for 30 days, and a journal of version 1 as old.

        It looks at most once a day, so it is cheap to call.
        """
        if now() < self._next_expiry:
            return
        self._next_expiry = now() + _DAY_MILLISECONDS
        self._version1.retire()
        if not self._database.exists:
            return
        with self._database.reading() as db:
            unplaced = sessions.without_file(db)
        found = {one: self._find_file(one, path) for one, path in unplaced.items() if self._find_file}
        with self._database.writing(is_durable=False) as db:
            sessions.delete_gone(db, found)

    def _has(self, session: str) -> bool:
        return bool(self._select(session, "SELECT 1 FROM sessions WHERE session = ?"))

    def _select(self, session: str, query: str, *values: object) -> list[Any]:
        return self._read(session, lambda db: db.execute(query, (session, *values)).fetchall())

    def _read(self, session: str, read: Callable[["Connection"], list[Any]]) -> list[Any]:
        self._version1.import_session(session)
        if not self._database.exists:
            return []
        with self._database.reading() as db:
            return read(db)

    @contextlib.contextmanager
    def _writing(self, session: str, *, is_durable: bool = True) -> Iterator["Connection"]:
        self._version1.import_session(session)
        with self._database.writing(is_durable=is_durable) as db:
            rows.add_session(db, session)
            if place := self._places.get(session):
                statement = "UPDATE sessions SET project = ?, file = ?, gone_since = NULL WHERE session = ?"
                db.execute(statement, (*place, session))
            yield db


def _missing_folders(path: Path) -> int:
    """How many of the folders above a path have yet to be made."""
    missing = itertools.takewhile(lambda folder: not os.path.lexists(folder), path.parents)
    return len(list(missing)) if path.is_absolute() else 0


def _batches(differences: Iterable[Difference]) -> Iterator[list[Difference]]:
    batch: list[Difference] = []
    size = 0
    for difference in differences:
        batch.append(difference)
        size += sum(len(entry.data) for entry in (difference.before, difference.after) if entry)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_PATHS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
