"""Telling which names mean the same file, where the file system ignores case or Unicode form.

That is usual on macOS and Windows, and on Linux for their disks. So each folder is asked, and not the system. A path
that comes from outside goes through `real_path`, after which one file has one path. A path that was kept for a while,
or that has no file, may still be spelled otherwise: compare those with `is_same_path` and `is_inside`.

Where case counts and the path is ASCII, none of this makes a system call once the folder is known.
"""

import contextlib
import functools
import os
import time
from collections.abc import Iterable
from pathlib import Path

from bridge.base.system import RESOLVING_GIVES_SPELLING

_SECOND = 10**9
_ignores_case: dict[str, bool] = {}
# The folders in which case counts, as it does in all above them.
_exact_folders: set[str] = set()


def real_path(name: str | os.PathLike[str]) -> Path:
    """The absolute path with links resolved, spelled as the disk has it."""
    path = os.path.realpath(name)
    return Path(path if RESOLVING_GIVES_SPELLING else _as_stored(path))


def as_stored(path: Path) -> Path:
    """The path as the disk spells it now, as far as it exists. Links stay as they are."""
    name = str(path)
    stored = _as_stored(name)
    return path if stored == name else Path(stored)


def one_path_each(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each path, the one that stands for its file: the disk's spelling, or if it has no file, the first given."""
    chosen: dict[str, Path] = {}
    return {path: chosen.setdefault(_identity(str(path)), as_stored(path)) for path in paths}


def is_same_path(one: Path | str, other: Path | str) -> bool:
    one, other = str(one), str(other)
    return one == other or (folded(one) == folded(other) and _identity(one) == _identity(other))


def is_inside(path: Path, place: Path) -> bool:
    """Whether a path is the place, or lies below it."""
    depth = len(place.parts)
    return path.is_relative_to(place) or (has_other_spellings(path) and is_same_path(Path(*path.parts[:depth]), place))


def folded(name: str) -> str:
    """Equal for all names that some file system takes for the same. Guards go by this, to err on the safe side."""
    if name.isascii():
        return name.lower()
    import unicodedata  # Start-up does not pay for it.

    # HFS+ skips characters that are not drawn.
    drawn = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", drawn).casefold())


def plain_name(name: str) -> str:
    """One name, folded, and without what Windows ignores: the name of a stream, and dots and spaces at the end."""
    return folded(name).partition(":")[0].rstrip(". ")


def has_other_spellings(path: Path | str) -> bool:
    """Whether it may have. macOS ignores Unicode form even on a disk where case counts."""
    name = str(path)
    return os.path.isabs(name) and not (name.isascii() and _is_exact(os.path.dirname(name)))


def ignores_case(folder: Path | str) -> bool:
    """For the names in a folder. One that has none to try goes by the folder above it."""
    folder = str(folder)
    if folder not in _ignores_case:
        answer = _try_case(folder)
        if answer is None:
            return os.path.dirname(folder) != folder and ignores_case(os.path.dirname(folder))
        _ignores_case[folder] = answer
    return _ignores_case[folder]


def _try_case(folder: str) -> bool | None:
    with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            if (other := _in_other_case(entry.name)) != entry.name:
                if os.path.lexists(os.path.join(folder, other)):
                    return other not in os.listdir(folder)
                if os.path.lexists(entry):
                    return False
    return None


def _is_exact(folder: str) -> bool:
    if folder in _exact_folders:
        return True
    above = os.path.dirname(folder)
    is_exact = (above == folder or _is_exact(above)) and not ignores_case(folder)
    if is_exact:
        _exact_folders.add(folder)
    return is_exact


def _identity(path: str) -> str:
    """Equal for all spellings of a path. It changes when the file comes or goes."""
    folder, name = os.path.split(path)
    if not name or not has_other_spellings(path) or os.path.lexists(path):
        return _as_stored(path)
    return os.path.join(_identity(folder), folded(name) if ignores_case(folder) else name)


def _as_stored(path: str) -> str:
    if not has_other_spellings(path):
        return path
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = _as_stored(folder)
    return os.path.join(folder, _stored_name(folder, name))


def _stored_name(folder: str, name: str) -> str:
    if not ignores_case(folder) and not any(os.path.lexists(os.path.join(folder, one)) for one in _other_forms(name)):
        return name
    try:
        os.lstat(os.path.join(folder, name))
        names = _names_in(folder).get(folded(name), [name])
    except OSError:
        return name
    return name if name in names else names[0]


def _names_in(folder: str) -> dict[str, list[str]]:
    """By their folded form. A listing is kept only once a later change would give the folder another time."""
    status = os.stat(folder)
    tick = _SECOND // 10 if status.st_mtime_ns % _SECOND else 3 * _SECOND
    is_settled = max(status.st_mtime_ns, status.st_ctime_ns) < time.time_ns() - tick
    read = _read_names if is_settled else _read_names.__wrapped__
    return read(folder, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(256)
def _read_names(folder: str, stamp: tuple[int, int, int]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(folded(name), []).append(name)
    return names


def _in_other_case(name: str) -> str:
    """Of ASCII letters only, as file systems disagree about the others."""
    return os.fsdecode(os.fsencode(name).swapcase())


def _other_forms(name: str) -> set[str]:
    if name.isascii():
        return set()
    import unicodedata

    return {unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
