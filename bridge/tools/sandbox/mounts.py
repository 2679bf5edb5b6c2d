"""A command's view of the files, as bubblewrap's options. Everything that is not mentioned here is read-only."""

import collections
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from bridge.base.errors import Refusal
from bridge.workspace import disk

# Each takes bubblewrap longer than the one before.
MOST_MOUNTS = 400
_MOST_PROTECTED = 100


class _Mount(NamedTuple):
    # What the command finds there: the real thing, writable or not, or something else.
    kind: Literal["writable", "read-only", "replaced", "hidden"]
    options: list[str]


class GuardedFiles:
    """Single files with a mount on them, as they were when a command started."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._inodes = {path: _inode(path) for path in files}
        # The files for credentials that pi's commands have made since, as they left them.
        self.made: dict[Path, disk.Stamp | None] = {}

    def knows(self, path: Path) -> bool:
        return Path(os.path.realpath(path)) in self._inodes or self.made.get(path) == disk.stamp(path)

    def replaced(self) -> list[Path]:
        return [path for path, inode in self._inodes.items() if _inode(path) not in (inode, None)]


class Mounts:
    """Of two mounts at one path the later holds. Otherwise their order does not matter."""

    def __init__(self) -> None:
        self._mounts: dict[Path, _Mount] = {}

    def allow_writing(self, path: Path) -> None:
        self._mounts[path] = _Mount("writable", ["--bind", str(path), str(path)])

    def show(self, path: Path) -> None:
        """Make something visible, read-only, that is in a folder which was replaced."""
        if self._kind_at(path) == "replaced":
            self._read_only(path)

    def replace(self, path: Path, folder: Path | None) -> None:
        """Put a writable folder in a real one's place. None is a new, empty one."""
        self._mounts[path] = _Mount(
            "replaced", ["--bind", str(folder), str(path)] if folder else ["--tmpfs", str(path)]
        )

    def protect(self, paths: Iterable[Path]) -> None:
        """Make things read-only that would be writable. If they are many, whole folders are instead."""
        wanted = {path for path in paths if self.is_writable(path) and _is_real(path)}
        while len(wanted) > _MOST_PROTECTED:
            counts = collections.Counter(above for path in wanted for above in path.parents)
            crowded = [(len(one.parts), count, one) for one, count in counts.items() if count > len(wanted) // 10]
            folder = max(crowded)[2]
            if folder in self._mounts or not self.is_writable(folder):
                break
            wanted = {folder, *(path for path in wanted if folder not in path.parents)}
        for path in sorted(wanted):
            if self.is_writable(path):
                self._read_only(path)

    def hide(self, path: Path, stand_in: Path) -> None:
        """Put an empty folder in place of a folder, and `stand_in` in place of anything else."""
        if self.is_visible(path) and _is_real(path):
            options = ["--tmpfs", str(path), "--remount-ro"] if path.is_dir() else ["--ro-bind", str(stand_in)]
            self._mounts = {other: mount for other, mount in self._mounts.items() if path not in other.parents}
            self._mounts[path] = _Mount("hidden", [*options, str(path)])

    def is_visible(self, path: Path) -> bool:
        return self._kind_at(path) in ("writable", "read-only")

    def is_writable(self, path: Path) -> bool:
        return self._kind_at(path) == "writable"

    def guarded_files(self, workspace: Path) -> list[Path]:
        return [
            path for path in self._mounts if workspace in path.parents and not self.is_writable(path) and path.is_file()
        ]

    def options(self) -> list[str]:
        if len(self._mounts) > MOST_MOUNTS:
            raise Refusal(f"The sandbox would have to hide or protect more than {MOST_MOUNTS} files here.")
        return [word for path in sorted(self._mounts) for word in self._mounts[path].options]

    def _read_only(self, path: Path) -> None:
        self._mounts[path] = _Mount("read-only", ["--ro-bind-try", str(path), str(path)])

    def _kind_at(self, path: Path) -> str:
        return next((self._mounts[one].kind for one in (path, *path.parents) if one in self._mounts), "read-only")


def _is_real(path: Path) -> bool:
    """A mount needs something to be there, and would follow a link."""
    return os.path.exists(path) and not os.path.islink(path)


def _inode(path: Path) -> int | None:
    try:
        return path.lstat().st_ino
    except OSError:
        return None
