"""The variables that a command runs with: pi's, brought up to date with the editor's, and set so that nothing waits."""

import asyncio
import contextlib
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping

from bridge.base.errors import Refusal

# By name: a variable's new value, or None if it is to be unset.
Variables = dict[str, str | None]
# Asks the editor how a terminal of its would differ from the environment in which it started the server.
GetEnvironment = Callable[[], Awaitable[Variables]]

# They would make a program take itself for a part of the editor. Its terminals keep the one that `code` needs.
_OF_THE_EDITOR = re.compile(
    r"ELECTRON_\w+|VSCODE_(?!IPC_HOOK_CLI$)\w+|APPLICATION_INSIGHTS_NO_\w+|NVIM(_LISTEN_ADDRESS|_LOG_FILE)?"
    r"|VIM|VIMRUNTIME|MYVIMRC|MYVIMDIR|INSIDE_EMACS"
)
# Nobody is there to close an editor or a pager, or to type a password.
_UNATTENDED: Variables = {
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "HGEDITOR", "JJ_EDITOR"], "true"),
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "AWS_PAGER", "SYSTEMD_PAGER"], "cat"),
    **dict.fromkeys(["SSH_ASKPASS", "SUDO_ASKPASS", "GPG_TTY"]),
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
}


class Environment:
    def __init__(self, get_environment: GetEnvironment, seconds: float) -> None:
        self._get_environment = get_environment
        self._seconds = seconds
        self._of_editor: Variables = {}

    async def changes(self, names: Iterable[str], path: str) -> Variables:
        """What to change in pi's environment, of which these are the names and the PATH."""
        with contextlib.suppress(TimeoutError, Refusal):
            async with asyncio.timeout(self._seconds):
                self._of_editor = await self._get_environment()
        changes = {name: value for name, value in self._of_editor.items() if "\0" not in f"{name}{value}"}
        for name in [name for name in changes if name.upper() == "PATH"]:
            changes[name] = _with_additions(changes[name] or "", path)
        return changes | dict.fromkeys(filter(_OF_THE_EDITOR.fullmatch, [*names, *changes])) | _UNATTENDED


def known_values(names: Iterable[str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """The variables that a command would have. pi's values are not sent to us, but it has most of them from us."""
    merged = {name: os.environ.get(name, "") for name in names} | dict(changes)
    return {name: value for name, value in merged.items() if value is not None}


def _with_additions(of_editor: str, of_pi: str) -> str:
    """The editor's PATH, and then the folders that pi has added to ours."""
    added = [folder for folder in of_pi.split(os.pathsep) if folder not in os.get_exec_path()]
    return os.pathsep.join(dict.fromkeys(filter(None, [*of_editor.split(os.pathsep), *added])))
