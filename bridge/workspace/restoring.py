"""Putting back what is not a file's content: links, folders, modes and spellings. `Files` writes the contents.

Each change is journaled before it is made. All of this blocks: call it off the event loop.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import as_stored, is_same_path
from bridge.workspace import disk
from bridge.workspace.entries import Difference, Entry
from bridge.workspace.journal import Journal, Step


def is_behind_link(path: Path) -> bool:
    """Whether a folder above the path is now a link, so that the path leads to some other file."""
    return path.is_absolute() and Path(os.path.realpath(path.parent)) != path.parent


def mode_at(path: Path) -> int | None:
    """The `st_mode` of what is at a path, or None if nothing is."""
    stamp = disk.stamp(path) if path.is_absolute() and not is_behind_link(path) else None
    return stamp.mode if stamp else None


def read_entry(path: Path) -> Entry | None:
    mode = mode_at(path)
    if mode is None:
        return None
    if stat.S_ISDIR(mode):
        return Entry("folder", stat.S_IMODE(mode))
    if stat.S_ISLNK(mode):
        with _refusing(path):
            return Entry("link", stat.S_IMODE(mode), os.readlink(os.fsencode(path)))
    data = disk.read(path).data
    return None if data is None else Entry("file", stat.S_IMODE(mode), data)


def replace_entry(journal: Journal, step: Step, path: Path, present: Entry | None, wanted: Entry | None) -> None:
    """Put something of any kind, or nothing, in the place of `present`. A folder has to be empty for that."""
    if is_behind_link(path):
        raise Refusal(f"A folder above {path} has become a link.")
    if wanted and wanted.kind == "folder":
        wanted = wanted._replace(mode=wanted.mode | stat.S_IRWXU)  # It has yet to be filled.
    with _journaled(journal, step, Difference(path, present, wanted)):
        if present and present.kind == "folder":
            path.rmdir()
        elif present and (wanted is None or wanted.kind == "folder"):
            path.unlink()
        if wanted:
            _create(path, wanted)


def set_mode(journal: Journal, step: Step, path: Path, mode: int) -> None:
    """Change the permission bits of a file or a folder."""
    present = read_entry(path)
    if present and present.kind != "link" and present.mode != stat.S_IMODE(mode):
        with _journaled(journal, step, Difference(path, present, present._replace(mode=stat.S_IMODE(mode)))):
            path.chmod(stat.S_IMODE(mode))


def set_spelling(journal: Journal, step: Step, path: Path, name: str) -> bool:
    """Rename a file or a folder to another spelling of its name. Says whether that has changed anything."""
    now = as_stored(path)
    wanted = now.with_name(name)
    if now.name == name or not is_same_path(now, wanted) or not (present := read_entry(now)):
        return False
    change = journal.record_difference(step, Difference(wanted, present, present, now))
    try:
        with _refusing(path):
            now.rename(wanted)
    except Refusal:
        journal.discard(change)
        raise
    return True


def remove_empty_parents(journal: Journal, step: Step, counts: dict[Path, int]) -> None:
    """Remove that many of the folders above each path, innermost first, as far as they are empty."""
    for folder in sorted({folder for path, count in counts.items() for folder in path.parents[:count]}, reverse=True):
        with contextlib.suppress(OSError, Refusal):
            if stat.S_ISDIR(mode_at(folder) or 0) and not any(folder.iterdir()):
                replace_entry(journal, step, folder, read_entry(folder), None)


def _create(path: Path, entry: Entry) -> None:
    """A file or a link takes the place of another in one move, so that a crash leaves the one or the other."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "folder":
        path.mkdir(entry.mode)
        path.chmod(entry.mode)
        return
    draft = path.with_name(f".pi-bridge-{os.urandom(6).hex()}.tmp")
    try:
        if entry.kind == "link":
            draft.symlink_to(os.fsdecode(entry.data))
        else:
            disk.replace(draft, entry.data, None, entry.mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _journaled(journal: Journal, step: Step, difference: Difference) -> Iterator[None]:
    change = journal.record_difference(step, difference)
    try:
        with _refusing(difference.path):
            yield
    except Refusal:
        if read_entry(difference.path) == difference.before:
            journal.discard(change)
        raise


@contextlib.contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"Cannot restore {path}: {error.strerror}.") from error
