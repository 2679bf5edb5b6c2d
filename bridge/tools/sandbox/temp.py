"""The sandbox's temp folder.

The real one holds other programs' files, sockets and caches, so the sandbox has its own in that place. Yet a file that
a command or a file tool names must be the same file for both. What pi has made under such a name is shared: both
folders have it, and `mirror.py` keeps them alike. What else the real folder has is shown read-only. All of this blocks.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.limits import KIB
from bridge.tools.sandbox.mirror import mirror, opened, remove
from bridge.workspace import disk

# Programs load what they find under these names, so the sandbox must not be the one to put it there.
_TRUSTED_NAME = re.compile(
    r"\..*|jiti|[^.]*cache[^.]*|tsx-.*|jest_.*|pytest-of-.*|hsperfdata_.*|metro-.*|haste-.*|nvim.*|vscode.*"
    r"|pi-(?:bridge|jobs|bash)-.*",
    re.I,
)
# A shared folder whose list is longer, at about a thousand files, is looked at only when it is named.
_SMALL_LIST_BYTES = 32 * KIB


class TempFolder:
    def __init__(self, workspace: Path) -> None:
        """Raises Refusal. The folder outlasts the chat, as a temp folder does, until the system clears it."""
        system = Path(tempfile.gettempdir()).resolve()
        name = Path(f"pi-bridge-{os.getuid()}", hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16])
        self.base = system / name
        # The sandbox's folder for each real one, on the same file system.
        self.in_place_of = {system: self.base / "tmp"}
        if (usual := Path("/tmp").resolve()) != system and usual.is_dir():
            is_near = os.path.exists(system) and usual.stat().st_dev == system.stat().st_dev
            self.in_place_of[usual] = (self.base if is_near else usual / name) / "other-tmp"
        self._ours = {own.parent.parent for own in self.in_place_of.values()}
        self._mount_points: list[Path] = []
        self.make()

    def make(self) -> None:
        try:
            for ours in self._ours:
                ours.mkdir(mode=0o700, exist_ok=True)
                status = ours.lstat()
                if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
                    raise Refusal(f"{ours} is not a folder that only you can open. Remove it.")
            own = self.in_place_of.values()
            for folder in (*own, *map(_lists_of, own), self.base / "cache", self.base / "stand-ins"):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot make the sandbox's temp folder: {error}.") from error

    def named_in(self, text: str) -> list[str]:
        """The paths in the temp folders that stand anywhere in a text, such as in a script that a command writes."""
        return [found for root in self.in_place_of for found in re.findall(rf"{re.escape(str(root))}/[\w./@+-]+", text)]

    def is_own(self, name: str) -> bool:
        """Whether a path is in a temp folder, under a name that no other program uses."""
        if Path(name) in self.in_place_of:
            return True
        found = self._entries(name)
        return found is not None and (not os.path.lexists(found[0]) or _list_of(found[1]).exists())

    def is_for_file_tools(self, name: str) -> bool:
        """Whether a file tool that writes there changes only what is pi's, and what its commands will see."""
        found = self._entries(name)
        if not found or not self.is_own(name) or _TRUSTED_NAME.fullmatch(found[0].name):
            return False
        return Path(os.path.realpath(name)).is_relative_to(found[0])

    def share(self, names: Iterable[str] = (), *, are_pis: bool = False) -> None:
        """Bring both folders up to date, and share what the sandbox has under these names, where they are free.

        With `are_pis`, pi has just made them in the real folder.
        """
        named = dict(filter(None, map(self._entries, names)))
        with contextlib.suppress(OSError), self._locked():
            for real, own in named.items():
                is_new = os.path.lexists(real) if are_pis else os.path.lexists(own) and not os.path.lexists(real)
                if is_new and not _list_of(own).exists() and not _TRUSTED_NAME.fullmatch(real.name):
                    _list_of(own).write_text("[null, null]")
            for root, own in self.in_place_of.items():
                for listed in _lists_of(own).iterdir():
                    if root / listed.name in named or listed.stat().st_size < _SMALL_LIST_BYTES:
                        _update(root, own, listed)

    def newer_own(self, name: str) -> Path | None:
        """The sandbox's file of a name that is not shared, if a command has written it since the real one."""
        if not (found := self._entries(name)) or _list_of(found[1]).exists():
            return None
        path = found[1] / Path(os.path.normpath(name)).relative_to(found[0])
        own, real = disk.stamp(path), disk.stamp(name)
        is_written = own is not None and own.size > 0 and stat.S_ISREG(own.mode)  # An empty one may be a mount point.
        return path if own and is_written and (not real or own.changed > real.changed) else None

    def to_show(self, names: Iterable[str]) -> list[Path]:
        """What the real folders have under these names, for a command to see."""
        shown = []
        for name in names:
            found = self._entries(name)
            if not found or self.is_own(name) or found[0] in self._ours or self.newer_own(name):
                continue
            path = next(path for path in (Path(name), *Path(name).parents) if os.path.exists(path))
            if path not in self.in_place_of and (path.is_file() or path.is_dir()):
                shown.append(path)
        return shown

    def prepare_mount(self, path: Path) -> bool:
        """Whether something can be mounted at a path. In our folder, a command's link could lead that elsewhere."""
        root = self._root_of(path)
        if root is None:
            return True
        point = self.in_place_of[root] / path.relative_to(root)
        if not os.path.lexists(point):
            self._mount_points.append(point)
        return Path(os.path.realpath(point)) == point

    def clear_mount_points(self) -> None:
        """Remove the empty files and folders that mounts have left, while nothing runs in the sandbox."""
        while self._mount_points:
            point = self._mount_points.pop()
            with contextlib.suppress(OSError):
                if point.is_file() and not point.stat().st_size:
                    point.unlink()
                else:
                    point.rmdir()

    def stand_in(self, content: bytes) -> Path:
        """A file with this content, to mount over one that is hidden."""
        path = self.base / "stand-ins" / hashlib.sha256(content).hexdigest()[:32]
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(content)
            shutil.move(draft.name, path)
        return path

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The chats of one workspace have one folder."""
        import fcntl

        with opened(self.base) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _entries(self, name: str) -> tuple[Path, Path] | None:
        """The entry directly in a temp folder that a path is or lies in: the real one, and the sandbox's."""
        path = Path(os.path.normpath(name))
        if path in self.in_place_of or not (root := self._root_of(path)):  # One temp folder can lie in the other.
            return None
        top = path.relative_to(root).parts[0]
        return root / top, self.in_place_of[root] / top

    def _root_of(self, path: Path) -> Path | None:
        return max((root for root in self.in_place_of if root in path.parents), default=None)


def _lists_of(own: Path) -> Path:
    return own.with_suffix(".shared")


def _list_of(entry: Path) -> Path:
    """For an entry that is shared: the inode of its real folder, if it is one, and what `mirror` knows of it."""
    return _lists_of(entry.parent) / entry.name


def _update(root: Path, own: Path, listed: Path) -> None:
    def real_folder() -> int | None:
        stamp = disk.stamp(root / listed.name)
        return stamp.inode if stamp and stat.S_ISDIR(stamp.mode) else None

    try:
        stored = json.loads(listed.read_bytes())
    except ValueError:
        stored = [None, None]
    folder, known = stored
    with opened(root) as real, opened(own) as ours:
        if known is not None and real_folder() not in (None, folder):  # Another program has taken the name.
            remove(ours, listed.name, known)
            known = None
        else:
            known = mirror((real, ours), listed.name, known)
    if known is None:
        listed.unlink()
    elif (now := [real_folder(), known]) != stored:
        listed.write_text(json.dumps(now))
