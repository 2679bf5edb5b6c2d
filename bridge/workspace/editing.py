"""Applying an edit to a buffer that the user may be typing in."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Protocol

from bridge.base.errors import Refusal
from bridge.workspace.buffer import Splice
from bridge.workspace.diff import Edit, apply, diff
from bridge.workspace.disk import ChangedMeanwhile, Stamp
from bridge.workspace.documents import Document
from bridge.workspace.notebooks import NotebookHost
from bridge.workspace.positions import TextEdit
from bridge.workspace.text import merge_edits, to_bytes

_ATTEMPTS = 50


class BufferHost(NotebookHost, Protocol):
    """The editor, as the owner of buffers."""

    @property
    def can_edit(self) -> bool: ...

    @property
    def can_save(self) -> bool: ...

    async def apply_edit(self, uri: str, version: int | None, edits: list[TextEdit]) -> str | None:
        """Ask for edits to a buffer. Returns the reason if it refused; None does not prove that it applied them."""

    async def save(self, uri: str, *, overwrite: bool, stamp: Stamp | None) -> None:
        """Save a buffer, or raise Refusal.

        Without `overwrite`, it refuses if the file is newer than the buffer. A `stamp` is that of a file which holds
        nothing that the buffer lacks: an editor that understands it saves over that file and over no other.
        """

    def accept_file(self, uri: str, stamp: Stamp) -> None:
        """Say that a buffer has all that the file with this stamp has, so that the user's save meets no conflict."""

    async def reload(self, uri: str) -> str | None:
        """Read the file again. A buffer that stays as it is gives the text that it last read or wrote, if it can."""


async def read_buffer(document: Document) -> bytes:
    """The buffer's text as of this call, joined off the event loop."""
    return await asyncio.to_thread(to_bytes, list(document.buffer.lines))


async def edit_buffer(document: Document, host: BufferHost, plan: Callable[[bytes], bytes]) -> None:
    """Change a buffer to what `plan` makes of its text, off the event loop. See `BufferEdit.apply`."""
    with BufferEdit(document, host) as edit:
        await asyncio.to_thread(lambda: edit.prepare(plan(edit.data)))
        await edit.apply()


class BufferEdit:
    """One edit, from reading the buffer until the editor has applied it. While entered, it follows the typing."""

    def __init__(self, document: Document, host: BufferHost) -> None:
        self._document = document
        self._host = host
        self._buffer = document.buffer
        self._read = list(self._buffer.lines)
        self._typed: list[Splice] = []
        self._expected: list[str] | None = None
        self._is_applied = False
        self._edits: list[Edit] = []

    def __enter__(self) -> "BufferEdit":
        self._buffer.watchers.append(self._on_change)
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._buffer.watchers.remove(self._on_change)

    @property
    def data(self) -> bytes:
        """The text that the edit starts from. Slow on a large text, and safe to get off the event loop."""
        return to_bytes(self._read)

    def prepare(self, wanted: bytes) -> None:
        """Work out the edits that give the wanted text. Slow on a large text, and safe off the event loop."""
        try:
            codec = "utf-8" if self._read[0].startswith("\ufeff") else "utf-8-sig"  # Most editors hide a BOM.
            self._edits = diff(self._read, self._buffer.split(wanted.decode(codec)))
        except UnicodeDecodeError:
            raise Refusal(f"{self._document.path} is open in the editor, and this text is not UTF-8.") from None

    async def apply(self) -> None:
        """Have the editor make the edits, and wait until its notifications show them.

        Raises ChangedMeanwhile, with nothing applied, if the user changed the same lines or closed the buffer.
        """
        for _ in range(_ATTEMPTS):
            if not self._edits or self._is_applied:
                return
            if not self._document.is_open or not self._rebase():
                raise ChangedMeanwhile
            await self._attempt()
        raise Refusal(f"{self._document.path} kept changing in the editor. Try again.")

    async def _attempt(self) -> None:
        document, version = self._document, self._document.version
        before = list(self._buffer.lines)
        expected = self._expected = apply(before, self._edits)
        refusal = await self._host.apply_edit(document.uri, version, list(map(self._buffer.text_edit, self._edits)))
        patience = document.deadlines.in_flight if refusal else document.deadlines.edit
        if not await document.wait_until(lambda: self._is_applied or document.version != version, patience):
            if not document.is_open:
                raise ChangedMeanwhile
            raise Refusal(f"The editor did not take the edit to {document.path}: {refusal or 'nothing changed'}.")
        if refusal or self._is_applied or self._rebase():
            return
        # Its own lines changed: it is arriving in parts or mixed with typing, or the user was first.
        if not await document.wait_until(lambda: self._is_applied, document.deadlines.in_flight):
            versions = (before, expected, list(self._buffer.lines))
            self._is_applied = not await asyncio.to_thread(lambda: merge_edits(*map(to_bytes, versions)))

    def _on_change(self, splice: Splice) -> None:
        self._typed.append(splice)
        self._is_applied = self._is_applied or self._buffer.lines == self._expected

    def _rebase(self) -> bool:
        """Move the edits past what was typed meanwhile. False if that touched their lines."""
        while self._typed:
            typed = self._typed[0]
            if any(map(_touches(typed), self._edits)):
                return False
            del self._typed[0]
            self._edits = [edit.moved(typed.growth) if edit.start >= typed.end else edit for edit in self._edits]
        return True


def _touches(typed: Splice) -> Callable[[Edit], bool]:
    """A test for whether an edit's lines were typed in."""
    if typed.start == typed.end and not typed.size:
        return lambda _: False
    # Next to an edit counts too: an editor may report lines that it inserted at either side of their twin.
    return lambda edit: typed.start <= edit.end and edit.start <= typed.end
