"""Keeping two folders' entries of one name the same, with hard links. A write in place is then seen in both at once.

It is a three-way merge: the side that differs from what both had last time has changed. A job in the sandbox can put
a link in a folder's place at any moment, so each step goes through an open folder, and follows no link.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import TypeAlias

# What both sides had: nothing, the inode of a file or a link, or a folder's entries.
Known: TypeAlias = "int | dict[str, Known] | None"
_FOLDER = -1


@contextlib.contextmanager
def opened(name: str | os.PathLike[str], within: int | None = None) -> Iterator[int]:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=within)
    try:
        yield folder
    finally:
        os.close(folder)


def mirror(sides: tuple[int, int], name: str, known: Known) -> Known:
    """Returns what both have now. What cannot be done is left for the next time."""
    with contextlib.suppress(OSError, RecursionError):
        found = [_look(side, name) for side in sides]
        kinds = list(map(_kind, found))
        if kinds[0] != kinds[1]:
            winner = _winner(found, kinds, known)
            source, target, status = sides[winner], sides[1 - winner], found[winner]
            remove(target, name, known if kinds[1 - winner] == _FOLDER else kinds[1 - winner])
            if not status:  # What has come into a removed folder meanwhile stays.
                return mirror(sides, name, None) if _look(target, name) else None
            if kinds[winner] != _FOLDER:
                os.link(name, name, src_dir_fd=source, dst_dir_fd=target, follow_symlinks=False)
                return kinds[winner]
            os.mkdir(name, stat.S_IMODE(status.st_mode) | 0o700, dir_fd=target)
            known = None
        elif kinds[0] != _FOLDER:
            return kinds[0]
        entries = known if isinstance(known, dict) else {}
        with opened(name, sides[0]) as first, opened(name, sides[1]) as second:
            names = {*os.listdir(first), *os.listdir(second)}
            now = {one: mirror((first, second), one, entries.get(one)) for one in names}
        return {one: value for one, value in now.items() if value is not None}
    return known


def remove(folder: int, name: str, known: Known) -> None:
    """Remove an entry, as far as it is what is known."""
    kind = _kind(_look(folder, name))
    if kind == _FOLDER:
        with opened(name, folder) as inner:
            for one, value in known.items() if isinstance(known, dict) else []:
                remove(inner, one, value)
        with contextlib.suppress(OSError):
            os.rmdir(name, dir_fd=folder)
    elif kind is not None and kind == known:
        os.unlink(name, dir_fd=folder)


def _look(folder: int, name: str) -> os.stat_result | None:
    """Sockets and pipes count as nothing, so that none leads in or out."""
    try:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
    return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None


def _kind(status: os.stat_result | None) -> int | None:
    return None if status is None else _FOLDER if stat.S_ISDIR(status.st_mode) else status.st_ino


def _winner(found: list[os.stat_result | None], kinds: list[int | None], known: Known) -> int:
    """The side that has changed. If both have, the one that was written last."""
    before = _FOLDER if isinstance(known, dict) else known
    if before in kinds:
        return 1 - kinds.index(before)
    times = [status.st_mtime_ns if status else -1 for status in found]
    return times.index(max(times))
