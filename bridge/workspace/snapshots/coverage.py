"""The rules for what a snapshot covers."""

import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from bridge.base.limits import FILE_BYTES, KIB, MIB
from bridge.base.spelling import real_path
from bridge.workspace.snapshots.listing import Status, folders_above, read_content
from bridge.workspace.snapshots.report import Reason
from bridge.workspace.snapshots.repositories import Repositories

# Tools make these, and can make them again. One that holds a file which git tracks is covered all the same.
_CACHES = {
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"),
    *("__pycache__", ".venv", ".tox", ".nox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
    *(".gradle", ".dart_tool", ".stack-work", "dist-newstyle", ".zig-cache", ".ccls-cache"),
}
# People also give these names to folders of their own, so one counts as output only if a .gitignore names it.
_OUTPUTS = {"build", "_build", ".build", "dist", "out", "target", "obj", "coverage", "htmlcov", "venv", ".cache"}
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_VERSION_CONTROL = {".git", ".hg", ".svn", ".jj"}
_APPLICATION_DATA = {"Library", "AppData", "snap"}


class Omission(NamedTuple):
    """A file that is not covered, or a folder with nothing covered in it."""

    path: Path
    reason: Reason


class Limits(NamedTuple):
    entries: int = 300_000
    entries_in_folder: int = 50_000
    # The room for small, medium and large files. Each size has its own, so that media cannot crowd out source code.
    room: tuple[int, int, int] = (512 * MIB, 256 * MIB, 256 * MIB)
    # On disk: one workspace's store, with what interrupted commands still need, and all stores.
    store_bytes: int = 2048 * MIB
    all_stores_bytes: int = 4096 * MIB
    # What one command may create.
    new_entries: int = 20_000
    new_bytes: int = 256 * MIB


# The home folder is no project. Most of it is never touched, and a command should not wait for all of it.
_HOME_LIMITS = Limits(entries=20_000, entries_in_folder=2000, room=(64 * MIB, 32 * MIB, 32 * MIB))


def size_class(size: int) -> int:
    """The index into `Limits.room`."""
    if size <= 64 * KIB:
        return 0
    return 1 if size <= MIB else 2


def file_omission(status: Status) -> Reason | None:
    if not status.has_content:
        return Reason.SPECIAL
    return Reason.LARGE if status.size > FILE_BYTES else None


class Coverage:
    def __init__(self, root: Path, private: Iterable[Path], limits: Limits | None = None) -> None:
        """`private` are folders that pi and pi-bridge write to while a command runs."""
        self.root = root
        self.repositories = Repositories(root)
        self._prefix = os.path.join(root, "")
        self._private = {os.path.join(real_path(folder), "") for folder in private} - {self._prefix}
        self._home = real_path(Path.home())
        self._holds_home = self._home.is_relative_to(root)
        self.limits = limits or (_HOME_LIMITS if self._holds_home else Limits())

    def path(self, name: str) -> str:
        """As a string, because making a Path takes as long as the system call that it is for."""
        return self._prefix + name.replace("/", os.sep)

    def folder_omission(self, name: str) -> Reason | None:
        """Why a folder is not to be listed, if it is not."""
        path, last = self.path(name), name.rpartition("/")[2]
        if last in _VERSION_CONTROL:
            return Reason.HISTORY
        if os.path.join(path, "") in self._private or (name and self._holds_home and self._is_system(Path(path))):
            return Reason.PRIVATE
        looks_generated = last in _CACHES or (last in _OUTPUTS and self._is_ignored(name))
        if (looks_generated or self._is_tagged(name)) and not self.repositories.tracks_files_in(name):
            return Reason.CACHE
        return None

    def _is_system(self, path: Path) -> bool:
        """Running programs keep their data there, and what they write is no command's doing."""
        if path.parent == self._home:
            return path.name.startswith(".") or path.name in _APPLICATION_DATA
        return not path.is_relative_to(self._home) and not self._home.is_relative_to(path)

    def _is_tagged(self, name: str) -> bool:
        """See the Cache Directory Tagging Specification."""
        tag = self.path(f"{name}/CACHEDIR.TAG")
        return bool(name) and os.access(tag, os.F_OK) and _read(tag).startswith(_CACHE_TAG)

    def _is_ignored(self, name: str) -> bool:
        for folder in folders_above(name):
            if rules := _read(os.path.join(self.path(folder), ".gitignore")):
                with contextlib.suppress(ValueError):
                    is_ignored = _parse_ignore(rules).check_file(f"{name[len(folder) :].lstrip('/')}/").include
                    if is_ignored is not None:
                        return bool(is_ignored)
        return False


def _read(path: str) -> bytes:
    try:
        return read_content(path, 0)
    except OSError:
        return b""


@functools.lru_cache(64)
def _parse_ignore(rules: bytes) -> Any:
    import pathspec  # Few workspaces need it.

    return pathspec.GitIgnoreSpec.from_lines(rules.decode("utf-8-sig", "replace").splitlines())
