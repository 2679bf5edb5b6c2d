"""Finding a file's rows under every spelling of its path. Each row keeps the one that the file had at the time."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.spelling import folded, has_other_spellings, is_same_path

if TYPE_CHECKING:
    from sqlite3 import Connection


class Spellings:
    """The caller holds the database's lock."""

    def __init__(self) -> None:
        # By session and folded path.
        self._paths: dict[tuple[str, str], set[str]] = {}
        # By session: the last change that `_paths` has.
        self._read_upto: dict[str, int] = {}

    def add(self, session: str, path: Path | str) -> None:
        self._paths.setdefault((session, folded(str(path))), set()).add(str(path))

    def condition(self, db: "Connection", session: str, path: Path) -> tuple[str, list[object]]:
        """SQL that holds for the file's rows in a session, and its values."""
        names = {str(path)}
        if has_other_spellings(path):
            self._read_new(db, session)
            names |= {name for name in self._paths.get((session, folded(str(path))), ()) if is_same_path(name, path)}
        return f"session = ? AND path IN ({', '.join('?' * len(names))})", [session, *map(os.fsencode, names)]

    def _read_new(self, db: "Connection", session: str) -> None:
        # The plus makes SQLite go by the id, and not through all of the session's rows.
        query = "SELECT id, path FROM changes WHERE id > ? AND +session = ? ORDER BY id"
        for change, path in db.execute(query, (self._read_upto.get(session, 0), session)):
            self.add(session, os.fsdecode(path))
            self._read_upto[session] = change
