"""What a command in the sandbox must not reach, though it could do so without writing: sockets and credentials."""

import contextlib
import glob
import os
import re
import stat
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.credentials import is_settings, without_logins
from bridge.tools.known_text import KnownText
from bridge.workspace import disk
from bridge.workspace.git import git

NOTHING = b"# This file holds credentials, and is hidden in the sandbox.\n"
_SETTINGS_IN_HOME = (
    ".gitconfig*",
    ".config/git/config*",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
)
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "DOCKER_HOST", "NVIM", "VSCODE_IPC_HOOK_CLI", "TMUX")


def sockets(in_workspace: list[Path]) -> list[Path]:
    """Those that programs outside listen on. A read-only mount does not keep anyone from connecting to one."""
    with open("/proc/net/unix", "rb") as table:
        names = {os.fsdecode(fields[7]) for line in table if len(fields := line.rstrip(b"\n").split(None, 7)) == 8}
    paths = {name for name in names if name.startswith("/")}
    if relative := [name for name in names - paths if not name.startswith("@") and name != "Path"]:
        folders = set()
        for link in glob.glob("/proc/[0-9]*/cwd"):
            with contextlib.suppress(OSError):
                folders.add(os.readlink(link))
        paths |= {os.path.join(folder, name) for folder in folders for name in relative}
    # One that was mounted into a container is in no list of that container's.
    with open("/proc/self/mountinfo", "rb") as table:
        paths |= {os.fsdecode(line.split()[4]) for line in table if line.split()[3] != b"/"}
    paths |= {re.sub(r"^unix://|,.*", "", os.environ[name]) for name in _SOCKET_VARIABLES if name in os.environ}
    # The others in the workspace are the sandbox's own, or nobody listens on them.
    last_parts = {os.path.basename(name) for name in names}
    paths |= {str(path) for path in in_workspace if path.name in last_parts}
    return [Path(os.path.realpath(path)) for path in paths if _is_socket(path)]


def settings_with_logins(repositories: list[Path]) -> list[Path]:
    """Files that may have a login among their settings. `repositories` are `.git` folders."""
    in_home = (path for name in _SETTINGS_IN_HOME for path in Path.home().glob(name))
    return [*in_home, *(folder / "config" for folder in repositories)]


def is_placeholder(file: Path) -> bool:
    try:
        return disk.read(file).data == NOTHING
    except Refusal:
        return False


class StandIns:
    """What a command finds in place of a file with credentials."""

    def __init__(self, workspace: Path, known_text: KnownText) -> None:
        self._workspace = workspace
        self._known_text = known_text
        self._contents: dict[Path, tuple[disk.Stamp | None, bytes | None]] = {}

    def content_for(self, file: Path, *, has_settings: bool = False) -> bytes | None:
        """None if there is nothing to hide in it. `has_settings` is for one whose name does not say so."""
        stamp = disk.stamp(file)
        if file not in self._contents or self._contents[file][0] != stamp:
            self._contents[file] = stamp, self._content_for(file, has_settings or is_settings(file))
        return self._contents[file][1]

    def _content_for(self, file: Path, has_settings: bool) -> bytes | None:
        is_near = file.is_relative_to(self._workspace)
        if not is_near and not has_settings:
            return NOTHING
        try:
            real = disk.read(file).data or b""
        except Refusal:
            return NOTHING
        content = without_logins(real) if has_settings else NOTHING
        if is_near and content != real and ".git" not in file.parts:
            if self._known_text.has_all(file, real):
                return None
            # What is committed can be read from git anyway, and with other content git would report a change.
            with contextlib.suppress(Refusal):
                content = git(file.parent, "cat-file", "blob", f"HEAD:./{file.name}")
        return None if content == real else content


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False
