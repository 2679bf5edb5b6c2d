"""Taking back new files that would make programs run, such as an `.envrc`, until the user has allowed them.

Those that exist are read-only in the sandbox. A path that does not exist cannot be made so.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import KIB
from bridge.base.state_dir import state_dir
from bridge.workspace import uris
from bridge.workspace.git import git

# All that `git init` and `git clone` write into a repository's settings.
_PLAIN_SETTING = re.compile(
    r'\s*(?:|\[(?:core|extensions|user|(?:remote|branch) "[^"\\]*")\]|url = (?!ext::)[^\\]*|(?:repositoryformatversion'
    r"|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat|fetch|remote|merge|name|email) = [^\\]*)"
)
_SHOWN_BYTES = 4 * KIB
_MOST_SHOWN = 10

# An entry of a folder, by the folder's inode, its name and where it leads. It stays the same when the folder is moved.
Identity = tuple[int, str, str]


class Held(NamedTuple):
    """Files and folders that were moved out of the workspace, and lie in `folder` under their relative paths."""

    workspace: Path
    paths: list[Path]
    folder: Path

    def describe(self) -> str:
        """Their text, as the lines that a diff would add."""
        files = [path for path in sorted(self.folder.rglob("*")) if path.is_symlink() or not path.is_dir()]
        parts = [
            f"@@ {uris.display(file, self.folder)} @@\n+" + _text(file).replace("\n", "\n+")
            for file in files[:_MOST_SHOWN]
        ]
        return "\n".join(parts + ([f"@@ and {len(files) - _MOST_SHOWN} more @@"] if files[_MOST_SHOWN:] else []))

    def put_back(self) -> None:
        for path in self.paths:
            if os.path.lexists(path):
                raise Refusal(f"{path} exists by now. What the command wrote there is kept in {self.folder}.")
            _move(self.folder / path.relative_to(self.workspace), path)
        shutil.rmtree(self.folder, ignore_errors=True)


def identities(paths: Iterable[Path]) -> dict[Identity, Path]:
    """Of those that exist."""
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            path.lstat()
            found[path.parent.stat().st_ino, path.name, os.readlink(path) if path.is_symlink() else ""] = path
    return found


def is_harmless(path: Path, repositories: list[Path]) -> bool:
    """Whether a new entry is a repository that runs nothing, or is what a checkout outside the sandbox has brought."""
    try:
        if path.name != ".git":
            return _is_as_tracked(path)
        if path.is_symlink():
            return False
        if path.is_file():  # A linked work tree or a submodule.
            target = uris.resolve(path.read_text().removeprefix("gitdir:").strip(), path.parent)
            return any(target.is_relative_to(repository) for repository in repositories)
        hooks = [hook for hook in path.glob("hooks/*") if hook.suffix != ".sample"]
        others = [name for name in ("commondir", "config.worktree", "modules") if os.path.lexists(path / name)]
        settings = (path / "config").read_text().splitlines() if (path / "config").exists() else []
        return not hooks and not others and all(map(_PLAIN_SETTING.fullmatch, settings))
    except (OSError, ValueError, Refusal):
        return False


def take(paths: list[Path], workspace: Path) -> Held:
    """Nothing is deleted, since one of them could be the user's, made at the same time."""
    try:
        (state_dir() / "held").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=state_dir() / "held"))
    except OSError as error:
        raise Refusal(f"Cannot take back {paths[0]}, which can make programs run: {error}.") from error
    outermost = [path for path in paths if not set(path.parents).intersection(paths)]
    for path in outermost:
        _move(path, folder / path.relative_to(workspace))
    return Held(workspace, outermost, folder)


def _is_as_tracked(path: Path) -> bool:
    if path.is_symlink():
        return git(path.parent, "cat-file", "blob", f":./{path.name}") == os.fsencode(os.readlink(path))
    if path.is_dir():
        inside = list(path.iterdir())
        return bool(inside) and all(map(_is_as_tracked, inside))
    return path.is_file() and git(path.parent, "cat-file", "blob", f":./{path.name}") == path.read_bytes()


def _move(source: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, target)
    except OSError as error:
        raise Refusal(f"Cannot move {source}, which can make programs run: {error}.") from error


def _text(file: Path) -> str:
    if file.is_symlink() or not file.is_file():
        return f"a link to {os.readlink(file)}" if file.is_symlink() else "a special file"
    with file.open("rb") as stream:
        text = stream.read(_SHOWN_BYTES).decode(errors="replace").removesuffix("\n")
        return f"{text}\n… and more, in {file}" if stream.read(1) else text
