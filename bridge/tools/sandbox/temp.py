"""The sandbox's temp folder.

The real one holds other programs' files, sockets and caches, so the sandbox has its own in that place. Yet a file that
a command or a file tool names must be the same file for both. What pi has made under such a name is shared: it lies in
the real folder as an ordinary file, which anyone can move or copy, and is moved into the sandbox's only while something
runs there. For that time, a link stands in its place. What else the real folder has is shown read-only.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path

from bridge.base.errors import Refusal

# Programs load what they find under these names, so the sandbox must not be the one to put it there.
_TRUSTED_NAME = re.compile(
    r"\..*|jiti|[^.]*cache[^.]*|tsx-.*|jest_.*|pytest-of-.*|hsperfdata_.*|metro-.*|haste-.*|nvim.*|vscode.*|pi-.*", re.I
)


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
        # The real entry and the sandbox's, for each name that is shared.
        self._shared: dict[Path, Path] = {}
        self._is_in_use = False
        self._needed_outside: set[Path] = set()
        self._mount_points: list[Path] = []
        self._lock = threading.Lock()
        self.make()

    def make(self) -> None:
        try:
            for ours in self._ours:
                ours.mkdir(mode=0o700, exist_ok=True)
                status = ours.lstat()
                if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
                    raise Refusal(f"{ours} is not a folder that only you can open. Remove it.")
            for folder in (*self.in_place_of.values(), self.base / "cache", self.base / "stand-ins"):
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
        return found is not None and (found[0] in self._shared or _is_free(*found))

    def holds(self, path: Path) -> bool:
        """Whether a path, with its links resolved, is the sandbox's."""
        return any(map(path.is_relative_to, [*self.in_place_of.values(), *self._shared]))

    def share(self, name: str, *, is_new: bool = False) -> None:
        """Let programs outside find what the sandbox has under this name, or with `is_new` what is about to be made."""
        if not (found := self._entries(name)) or _TRUSTED_NAME.fullmatch(found[0].name):
            return
        real, own = found
        with self._lock, contextlib.suppress(OSError):
            if _is_free(real, own) and (os.path.lexists(own) or is_new):
                self._shared[real] = own
                self._put_in_place(real, own)

    def arrange(self, *, is_in_use: bool, named_outside: Iterable[str] = ()) -> None:
        """Put what is shared in the sandbox while that is in use, apart from what a command outside names."""
        with self._lock:
            self._is_in_use = is_in_use
            self._needed_outside = {found[0] for found in map(self._entries, named_outside) if found}
            for real, own in list(self._shared.items()):
                with contextlib.suppress(OSError):
                    self._put_in_place(real, own)
                if not os.path.lexists(real):
                    del self._shared[real]

    def to_show(self, names: Iterable[str]) -> list[Path]:
        """What the real folders have under these names, for a command to see."""
        shown = []
        for name in names:
            found = self._entries(name)
            if not found or self.is_own(name) or found[0] in self._ours:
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

    def _put_in_place(self, real: Path, own: Path) -> None:
        is_wanted_inside = self._is_in_use and real not in self._needed_outside
        if not os.path.lexists(own):
            if _is_link(real, own):  # A command has removed it.
                real.unlink()
            elif is_wanted_inside:
                real.rename(own)
                real.symlink_to(own)
        elif is_wanted_inside:
            real.symlink_to(own)
        elif _is_free(real, own):
            real.unlink(missing_ok=True)
            own.rename(real)

    def _entries(self, name: str) -> tuple[Path, Path] | None:
        """The entry directly in a temp folder that a path is or lies in: the real one, and the sandbox's."""
        path = Path(os.path.normpath(name))
        if not (root := self._root_of(path)):
            return None
        top = path.relative_to(root).parts[0]
        return root / top, self.in_place_of[root] / top

    def _root_of(self, path: Path) -> Path | None:
        return max((root for root in self.in_place_of if root in path.parents), default=None)


def _is_link(real: Path, own: Path) -> bool:
    return real.is_symlink() and real.readlink() == own


def _is_free(real: Path, own: Path) -> bool:
    return not os.path.lexists(real) or _is_link(real, own)
