"""Reading a workspace from disk. A path in it is a `name`: relative, with slashes, and empty for the workspace."""

import hashlib
import marshal
import os
import stat
from typing import NamedTuple

from bridge.base.limits import FILE_BYTES
from bridge.base.system import link_status, open_in_place
from bridge.workspace.entries import Entry

SECOND = 10**9


class Status(NamedTuple):
    """What `lstat` says. A folder's size and times are 0, since they change with what is in it."""

    mode: int
    inode: int
    size: int
    modified: int
    changed: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def has_content(self) -> bool:
        return stat.S_ISREG(self.mode) or stat.S_ISLNK(self.mode)

    def is_racy(self, now: int) -> bool:
        """Whether a write after `now` could leave the times as they are, by falling in the same tick of the clock."""
        margin = SECOND // 10 if self.changed % SECOND else 3 * SECOND
        return self.changed > now - margin or abs(self.modified - now) < margin


class Crowded(OSError):
    """A folder has more entries than may be listed."""


class Listing:
    """The entries of one folder. Most folders have not changed, so this does little more than the system calls."""

    def __init__(self, path: str, most: int) -> None:
        """Raises OSError."""
        self.folders: list[str] = []
        self._entries: dict[str, tuple[int, int, int, int, int]] = {}
        with os.scandir(path) as entries:
            for count, entry in enumerate(entries):
                if count >= most:
                    raise Crowded
                try:
                    found = link_status(entry)
                except FileNotFoundError:
                    continue
                mode = found.st_mode
                if stat.S_ISDIR(mode):
                    self.folders.append(entry.name)
                    self._entries[entry.name] = (mode, found.st_ino, 0, 0, 0)
                else:
                    self._entries[entry.name] = (
                        mode,
                        found.st_ino,
                        found.st_size,
                        found.st_mtime_ns,
                        found.st_ctime_ns,
                    )

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def digest(self) -> bytes:
        """Equal digests mean equal listings. Later versions of marshal would also encode which objects are shared."""
        return content_hash(marshal.dumps(self._entries, 2))

    def statuses(self) -> dict[str, Status]:
        """By name. It leaves out the drafts with which the write path replaces files."""
        return {
            name: Status._make(fields)
            for name, fields in sorted(self._entries.items())
            if not (name.startswith(".pi-bridge-") and name.endswith(".tmp"))
        }


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent_of(name: str) -> str:
    return name.rpartition("/")[0]


def folders_above(name: str) -> list[str]:
    """The nearest first, and the workspace last."""
    found = []
    while name:
        name = parent_of(name)
        found.append(name)
    return found


def content_hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def folder_digest(path: str) -> bytes | None:
    """For a folder that is not listed: this changes when a name directly in it comes or goes."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return f"{status.st_ino} {status.st_mtime_ns}".encode()


def read_content(path: str, mode: int) -> bytes:
    """A file's bytes, or a link's target. Raises OSError, also if it has become something else since it was listed."""
    if stat.S_ISLNK(mode):
        return os.fsencode(os.readlink(path))
    with open(path, "rb", buffering=0, opener=open_in_place) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > FILE_BYTES:
            raise OSError(f"{path} is a special file, or too large")
        return file.readall()


def to_entry(mode: int, data: bytes) -> Entry:
    if stat.S_ISDIR(mode):
        return Entry("folder", stat.S_IMODE(mode))
    return Entry("link" if stat.S_ISLNK(mode) else "file", stat.S_IMODE(mode), data)


def read_entry(path: str) -> Entry | None:
    """What is at a path now. Raises OSError."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    return to_entry(mode, b"" if stat.S_ISDIR(mode) else read_content(path, mode))
