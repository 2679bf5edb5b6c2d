"""The sandbox's temp folder.

The real one holds other programs' files, sockets and caches, so the sandbox has its own in that place. Yet a file that
a command or a file tool names must be the same file for both. So the real folder gets a link to what the sandbox has
under that name, and the sandbox is shown, read-only, what the real folder has.
"""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from bridge.base.errors import Refusal

# Programs load what they find under these names, so the sandbox must not be the one to put it there.
_TRUSTED_NAME = re.compile(
    r"\..*|jiti|.*cache.*|tsx-.*|jest_.*|pytest-of-.*|hsperfdata_.*|metro-.*|haste-.*|nvim.*|vscode.*|pi-.*", re.I
)


class TempFolder:
    def __init__(self, workspace: Path) -> None:
        """Raises Refusal. The folder outlasts the chat, as a temp folder does, until the system clears it."""
        system = Path(tempfile.gettempdir()).resolve()
        self._ours = system / f"pi-bridge-{os.getuid()}"
        self.base = self._ours / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
        # The sandbox's folder for each real one, the deepest first.
        roots = sorted({Path("/tmp").resolve(), system}, key=lambda root: -len(root.parts))
        self.in_place_of = {root: self.base / ("tmp" if root == system else "other-tmp") for root in roots}
        self._mount_points: list[Path] = []
        self.make()

    def make(self) -> None:
        try:
            self._ours.mkdir(mode=0o700, exist_ok=True)
            status = self._ours.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
                raise Refusal(f"{self._ours} is not a folder that only you can open. Remove it.")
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
        return found is not None and (not os.path.lexists(found[0]) or _is_link(*found))

    def holds(self, path: Path) -> bool:
        """Whether a path, with its links resolved, is in the sandbox's temp folder."""
        return any(folder in path.parents for folder in self.in_place_of.values())

    def publish(self, name: str, *, is_new: bool = False) -> None:
        """Let programs outside find what the sandbox has under this name, or with `is_new` is about to have."""
        if (found := self._entries(name)) and (os.path.lexists(found[1]) or is_new):
            real, own = found
            with contextlib.suppress(OSError):
                if not _TRUSTED_NAME.fullmatch(real.name):
                    real.symlink_to(own)

    def published(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if (found := self._entries(name)) and _is_link(*found)]

    def follow_removals(self, published: Iterable[str]) -> None:
        """A command has run. Where it has removed or replaced one side of a link, remove the other."""
        for real, own in filter(None, map(self._entries, published)):
            with contextlib.suppress(OSError):
                if _is_link(real, own):
                    if not os.path.lexists(own):
                        real.unlink()
                elif own.is_dir() and not own.is_symlink():
                    own.rmdir()  # What is in it was not removed with the link, and may be wanted yet.
                else:
                    own.unlink()

    def to_show(self, names: Iterable[str]) -> list[Path]:
        """What the real folders have under these names, for a command to see."""
        shown = []
        for name in names:
            found = self._entries(name)
            if not found or self.is_own(name) or found[0] == self._ours:
                continue
            path = next(path for path in (Path(name), *Path(name).parents) if os.path.exists(path))
            if path not in self.in_place_of and (path.is_file() or path.is_dir()):
                shown.append(path)
        return shown

    def prepare_mount(self, path: Path) -> bool:
        """Whether something can be mounted at a path. In our folder, a command's link could lead that elsewhere."""
        root = next((root for root in self.in_place_of if root in path.parents), None)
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

    def _entries(self, name: str) -> tuple[Path, Path] | None:
        """The entry directly in a temp folder that a path is or lies in: the real one, and the sandbox's."""
        path = Path(os.path.normpath(name))
        for root, own in self.in_place_of.items():
            if root in path.parents:
                top = path.relative_to(root).parts[0]
                return root / top, own / top
        return None


def _is_link(real: Path, own: Path) -> bool:
    return real.is_symlink() and real.readlink() == own
