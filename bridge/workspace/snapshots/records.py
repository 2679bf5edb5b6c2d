"""The record of a snapshot that is in use. It is on disk before the command starts, and so outlives the server."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec

from bridge.workspace.snapshots.repositories import RepositoryState


class Record(NamedTuple):
    store: str
    generation: int
    # When it was complete, by the clock that files are stamped with, in nanoseconds.
    taken: int
    # When its scan began, in milliseconds. A write since then may or may not be in it.
    began: int
    repositories: dict[str, RepositoryState]
    # Whatever the taker needs in order to go on from here.
    label: dict[str, str]


def lock_of(file: Path) -> filelock.BaseFileLock:
    """Held for as long as a live server uses the file. The system releases it when that server dies."""
    return filelock.FileLock(file.with_suffix(".lock"), mode=0o600, thread_local=False)


def try_lock(lock: filelock.BaseFileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except OSError:  # filelock's Timeout is one.
        return False
    return True


def write_record(file: Path, record: Record) -> None:
    draft = file.with_suffix(".tmp")
    try:
        with open(draft, "w", encoding="ascii", opener=_open_private) as stream:
            json.dump(record, stream)  # Unlike msgspec, it can write names that are not UTF-8.
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def read_records(folder: Path) -> Iterator[tuple[Path, Record]]:
    """The oldest first."""
    for file in sorted(folder.glob("*.json")):
        try:
            record = msgspec.convert(json.loads(file.read_bytes()), Record)
        except (OSError, ValueError):
            continue
        yield file, record


def add_saved(file: Path, path: Path) -> None:
    """Note next to a record that the editor has saved a file."""
    with contextlib.suppress(OSError), open(file.with_suffix(".saved"), "ab", opener=_open_private) as stream:
        stream.write(os.fsencode(path) + b"\0")


def read_saved(file: Path) -> list[Path]:
    try:
        return [Path(os.fsdecode(path)) for path in file.with_suffix(".saved").read_bytes().split(b"\0")[:-1]]
    except OSError:
        return []


def remove_record(file: Path, lock: filelock.BaseFileLock) -> None:
    for suffix in (".json", ".saved"):
        with contextlib.suppress(OSError):
            file.with_suffix(suffix).unlink()
    lock.release()
    with contextlib.suppress(OSError):
        os.unlink(lock.lock_file)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
