"""What `@diff`, `@problems`, `@terminal` and `@folder/` stand for."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import Protocol

from bridge.base.errors import Refusal
from bridge.base.limits import CONTEXT_BYTES
from bridge.base.naming import listed
from bridge.changes.credentials import with_credentials
from bridge.panel.drafts import ContextItem
from bridge.pi.messages import plain
from bridge.tools.problems import describe_all, shown_by_editor
from bridge.transcript.attachments import Attached
from bridge.transcript.tools import Bound
from bridge.workspace import disk, uris
from bridge.workspace.charsets import decoded
from bridge.workspace.diff import diff, unified
from bridge.workspace.file_index import file_names
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.git import git
from bridge.workspace.text import is_binary, to_lines

NAMES = {
    "diff": "Your changes since the last commit",
    "problems": "The editor's errors and warnings",
    "terminal": "The end of the last used terminal",
}

_MOST_LISTED = 500
_MOST_DIFFED = 200
_TERMINAL = Bound(300, 32 * 1024)
# git would run a filter's program to compare such a file, and its blob is not its text.
_UNFILTERED = ":(attr:!filter)"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class SourceEditor(Protocol):
    """What these need of the editor."""

    @property
    def has_diagnostics(self) -> bool: ...

    async def diagnostics(self) -> list[ContextItem]: ...

    async def terminal_text(self, *, is_preview: bool) -> str | None: ...


class Sources:
    def __init__(self, cwd: Path, editor: SourceEditor, *, is_preview: bool = False) -> None:
        """`is_preview` says that they are read only for chips."""
        self._is_preview = is_preview
        self._cwd = cwd
        self._editor = editor

    async def read(self, name: str, documents: FrozenDocuments) -> Attached:
        """Raises Refusal if there is nothing of that kind here."""
        if name == "diff":
            text = await asyncio.to_thread(self._diff, documents)
        elif name == "problems":
            if not self._editor.has_diagnostics:
                raise Refusal("Cannot attach @problems: this editor does not report them.")
            text = (
                describe_all(await shown_by_editor(self._editor.diagnostics, self._cwd), self._cwd) or "There are none."
            )
        elif name == "terminal":
            if (output := await self._editor.terminal_text(is_preview=self._is_preview)) is None:
                raise Refusal("Cannot attach @terminal: the editor has no terminal.")
            text = _TERMINAL.tail(plain(output).rstrip())
        else:
            names = await asyncio.to_thread(file_names, uris.resolve(name, self._cwd))
            nearest = sorted(sorted(names, key=lambda one: one.count("/"))[:_MOST_LISTED])
            rest = [f"and {len(names) - len(nearest)} more"] if len(names) > len(nearest) else []
            text = "\n".join([*(name + one for one in nearest), *rest]) or "It is empty."
        return Attached("text", text, title=f"@{name}")

    def _diff(self, documents: FrozenDocuments) -> str:
        """From HEAD to what the user sees, so with unsaved changes and new files. It blocks."""
        try:
            head = git(self._cwd, "rev-parse", "--revs-only", "HEAD").decode().strip() or _EMPTY_TREE
            changed = git(
                self._cwd,
                "diff-index",
                "-z",
                "--name-only",
                "--relative",
                "--ignore-submodules",
                head,
                "--",
                _UNFILTERED,
            )
            new = git(self._cwd, "ls-files", "-z", "--others", "--exclude-standard", "--", _UNFILTERED)
            names = os.fsdecode(changed + new).split("\0")
            if opened := [f":(attr:!filter,literal){name}" for name in self._opened(documents)]:
                names += os.fsdecode(git(self._cwd, "ls-files", "-z", "--", *opened)).split("\0")
        except Refusal as error:
            raise Refusal(f"Cannot attach @diff: {error}.") from error
        names = sorted(set(filter(None, names)))
        parts, left_out, room = [], names[_MOST_DIFFED:], CONTEXT_BYTES // 2
        for name in names[:_MOST_DIFFED]:
            text = self._diff_of(name, head, documents)
            if text is None or len(text) > room:
                left_out.append(name)
            elif text:
                parts.append(f"--- a/{name}\n+++ b/{name}\n{text.rstrip()}")
                room -= len(text)
        if left_out:
            parts.append(
                f"Not shown, as they are large, are not text or hold credentials: {listed(left_out, 50, ', ')}"
            )
        return os.fsencode("\n".join(parts)).decode(errors="replace") or "Nothing has changed since the last commit."

    def _opened(self, documents: FrozenDocuments) -> list[str]:
        return [uris.display(path, self._cwd) for path in documents.paths() if path.is_relative_to(self._cwd)][
            :_MOST_DIFFED
        ]

    def _diff_of(self, name: str, head: str, documents: FrozenDocuments) -> str | None:
        path, committed, was_there = self._cwd / name, b"", False
        with contextlib.suppress(Refusal):
            committed, was_there = decoded(git(self._cwd, "cat-file", "blob", f"{head}:./{name}")), True
        try:
            document = documents.at(path)
            present = document.buffer.text.encode() if document else decoded(disk.read(path).data or b"")
        except Refusal:
            return None
        before, after = to_lines(committed), to_lines(present)
        if before == after:
            return "" if was_there == path.exists() else f"This empty file {'was deleted' if was_there else 'is new'}."
        if is_binary(committed) or is_binary(present) or with_credentials([name], self._cwd):
            return None
        return unified(before, diff(before, after))
