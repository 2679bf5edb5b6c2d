"""Reading files, and replacing them so that a crash leaves the old or the new one, never a part.

The exception is a file that a new one cannot stand in for, because it has other hard links, or an owner or attributes
that cannot be copied. That is written in place.
"""

import contextlib
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES, MIB
from bridge.base.system import copy_metadata, lstat

_STABLE_ATTEMPTS = 10


class Stamp(NamedTuple):
    """What the system says of a file without reading it. A write changes it."""

    modified: int
    changed: int
    size: int
    inode: int
    mode: int


# No file has this stamp. It goes with bytes that the file is known not to hold any more.
OUTDATED = Stamp(0, 0, -1, 0, 0)


class Stored(NamedTuple):
    """A file as it was on disk. Both are None if there was none."""

    data: bytes | None = None
    stamp: Stamp | None = None


class TooLarge(Refusal):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is larger than pi-bridge's limit of {FILE_BYTES // MIB} MiB for a file.")


class ChangedMeanwhile(Exception):
    """A file or buffer changed between reading and writing it. Nothing was written, so the caller can start again."""


def stamp(path: Path | str) -> Stamp | None:
    """The file's stamp, or None if there is no file."""
    try:
        status = lstat(path)
    except OSError:
        return None
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode)


def require_folder(cwd: Path) -> None:
    """pi would make it again, and work there."""
    if not cwd.is_dir():
        raise Refusal(f"This chat's folder {cwd} was moved or deleted. Open the project where it is now.")


def read(path: Path) -> Stored:
    """Read a whole file. The stamp is taken first, so a write during the read shows as a later change."""
    if not path.is_absolute() or not (found := stamp(path)):
        return Stored()
    if not stat.S_ISREG(found.mode):
        raise Refusal(f"{path} is not a regular file.")
    if found.size > FILE_BYTES:
        raise TooLarge(path)
    try:
        return Stored(path.read_bytes(), found)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error


def read_stable(path: Path, quiet_seconds: float) -> Stored:
    """Read a file once it has stayed unchanged for a while.

    Most programs empty a file and then fill it. Caught in between, that would pass for a deletion of its text.
    """
    for _ in range(_STABLE_ATTEMPTS):
        stored = read(path)
        if not stored.stamp or time.time() - stored.stamp.changed / 1e9 < quiet_seconds:
            time.sleep(quiet_seconds)
        if stamp(path) == stored.stamp:
            return stored
    raise Refusal(f"Another program keeps writing to {path}. Try again when it has finished.")


def require_writable(path: Path) -> None:
    """Refuse a read-only file. The system would not: a rename ignores the file's mode, and so does root."""
    if (found := stamp(path)) and not (found.mode & 0o222 and os.access(path, os.W_OK)):
        raise Refusal(f"{path} is read-only.")


def replace(path: Path, data: bytes | None, expected: Stamp | None, mode: int | None = None) -> Stamp | None:
    """Write the file, or delete it if `data` is None, and return its new stamp. `mode` is for a new file.

    Raises ChangedMeanwhile unless the file still has the `expected` stamp.
    """
    draft = path.with_name(f".pi-bridge-{os.urandom(6).hex()}.tmp")
    try:
        if data is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            _write(draft, data, expected.mode if expected else mode)
            if expected and stamp(path) == expected and (path.stat().st_nlink > 1 or not copy_metadata(path, draft)):
                draft.unlink()  # It has shown that there is room.
                return _write_in_place(path, data, expected)
        if stamp(path) != expected:
            raise ChangedMeanwhile
        if data is None:
            path.unlink(missing_ok=True)
            return None
        written = stamp(draft)
        draft.replace(path)
        # A rename changes only `changed`. Any other difference is another program's write.
        found = stamp(path)
        return found if found and written and found == written._replace(changed=found.changed) else OUTDATED
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def set_mode(path: Path, mode: int) -> None:
    with contextlib.suppress(OSError):
        path.chmod(stat.S_IMODE(mode))


def _write_in_place(path: Path, data: bytes, expected: Stamp) -> Stamp | None:
    old = path.read_bytes()
    if stamp(path) != expected:
        raise ChangedMeanwhile
    try:
        _overwrite(path, data)
    except OSError:
        _overwrite(path, old)
        raise
    found = stamp(path)
    return found if path.read_bytes() == data else OUTDATED


def _overwrite(path: Path, data: bytes) -> None:
    """Write over a file without emptying it first, so that its old bytes always fit again."""
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _write(path: Path, data: bytes, mode: int | None) -> None:
    # A private file's text must not be readable for a moment under the default mode.
    initial = 0o666 if mode is None else 0o600
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, initial)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if mode is not None:
        path.chmod(stat.S_IMODE(mode))
