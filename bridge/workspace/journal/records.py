"""What the journal holds, as values."""

import os
import stat
import time
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["run", "reject", "undo", "redo"]
# What each kind of `Entry` adds to its permission bits in a stored mode.
TYPE_BITS = {"file": stat.S_IFREG, "link": stat.S_IFLNK, "folder": stat.S_IFDIR}


class Step(NamedTuple):
    """Changes that are made together: those of one run, one reject, one undo or one redo."""

    session: str
    id: str
    kind: Kind = "run"
    # For people: a run's prompt, or what a reject was about.
    title: str = ""
    # For an undo or a redo, the id of the run or reject that it takes back or brings back.
    target: str | None = None

    @classmethod
    def new(cls, session: str, kind: Kind = "run", title: str = "", target: str | None = None) -> "Step":
        return cls(session, os.urandom(8).hex(), kind, title, target)

    @property
    def origin(self) -> str:
        """The id that a run or a reject has in common with all its undos and redos."""
        return self.target or self.id


class StoredStep(NamedTuple):
    step: Step
    time: int
    # False for an undo or a redo that is under way, or was interrupted.
    is_finished: bool
    # How many paths it changed, folders aside.
    files: int
    # The ids of its first and last change. None if it made none.
    first_change: int | None
    last_change: int | None
    # Why it may have changed more than the journal holds.
    uncovered: list[str]
    # What else to say when it is undone.
    remarks: list[str]


class Change(NamedTuple):
    """One write to one path. Contents are hashes, for `Journal.blob`, and None if nothing is there."""

    id: int
    step: str
    kind: Kind
    # See `Step.origin`.
    origin: str
    time: int
    path: Path
    before: bytes | None
    after: bytes | None
    # As in `st_mode`, so they tell files, links and folders apart. None is a file whose mode is not known.
    before_mode: int | None
    after_mode: int | None
    # How many of the folders above the path were made for it.
    new_folders: int
    renamed_from: Path | None
    # The command during which it happened, if the bridge did not make it itself.
    command: str | None
    # What the disk held. Only if the change left typing unsaved in a buffer, also what the disk was given.
    disk: bytes | None
    disk_after: bytes | None

    @property
    def on_disk(self) -> "Change":
        """The change as the file had it, without what was only in its buffer."""
        return self._replace(before=self.disk, after=self.disk_after) if self.disk_after else self

    @property
    def file_before(self) -> bytes | None:
        """Like `before`, but None for a link or a folder."""
        return self.before if stat.S_ISREG(self.before_mode or stat.S_IFREG) else None

    @property
    def file_after(self) -> bytes | None:
        return self.after if stat.S_ISREG(self.after_mode or stat.S_IFREG) else None


class Checkpoint(NamedTuple):
    """A file's review, with the changes up to the one with the id `upto` folded in. Contents are hashes."""

    upto: int
    # Whether the user has kept something since that change. If not, it only saves folding those changes again.
    is_kept: bool
    base: bytes | None
    last: bytes | None


class Note(NamedTuple):
    """Something to tell pi with the next prompt."""

    id: int
    # The `Step.origin` of the step that it is about, if that is known.
    origin: str | None
    text: str


def now() -> int:
    """In milliseconds, as all times in the journal are."""
    return time.time_ns() // 1_000_000
