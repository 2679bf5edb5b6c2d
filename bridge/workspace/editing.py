"""Applying an edit to a buffer that the user may be typing in.

An editor's answer does not prove that it made an edit. The change that it reports does, and that can come late: some
editors report nothing while a dialog is open, or until the user enters the buffer. So silence never counts as a no.

An editor that checks versions may have skipped the edit, and would refuse the next one until it has reported. Its
report is waited for, however long that takes. One that checks none makes every edit that it accepts. If it stays
silent, the edit is assumed, and the report that comes in the end has the last word.
"""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Protocol

from bridge.base.errors import Refusal
from bridge.workspace.buffer import Splice
from bridge.workspace.diff import Edit, Lines, apply, diff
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

    @property
    def checks_versions(self) -> bool:
        """Whether it skips an edit that is meant for an older text."""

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

    def __init__(self, document: Document, host: BufferHost, on_late: Callable[[], None] = lambda: None) -> None:
        """`on_late` is called if the editor is so slow that the user may wonder."""
        self._on_late = on_late
        self._is_late = False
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
        self._expected = apply(before, self._edits)
        text_edits = list(map(self._buffer.text_edit, self._edits))
        refusal = await self._ask(version, text_edits)
        if not refusal and not self._host.checks_versions:
            await self._confirm_or_assume(before, text_edits)
            return

        def has_reported() -> bool:
            return self._is_applied or document.version != version

        is_in_time = await document.wait_until(
            has_reported, document.deadlines.in_flight if refusal else document.deadlines.edit
        )
        if not is_in_time and (refusal or not await self._wait_on(has_reported)):
            raise self._not_taken(refusal) if document.is_open else ChangedMeanwhile
        if refusal or self._is_applied:
            return
        if not self._rebase():
            await self._look_for_edits(before)
        elif not is_in_time:  # It did not skip them because of typing, so asking again would be of no use.
            raise self._not_taken(None)

    async def _ask(self, version: int, text_edits: list[TextEdit]) -> str | None:
        """Send the edits, and return any refusal. An editor that is suspended will still make them when it goes on."""
        document = self._document
        answer = asyncio.create_task(self._host.apply_edit(document.uri, version, text_edits))
        answer.add_done_callback(lambda _: document.wake_waiters())
        try:
            await asyncio.wait([answer], timeout=document.deadlines.edit)
            await self._wait_on(lambda: answer.done() or self._is_applied)
            return answer.result() if answer.done() else None
        finally:
            answer.cancel()

    async def _wait_on(self, condition: Callable[[], bool]) -> bool:
        """Wait with no limit, after the usual time has passed. False if the buffer was closed."""
        if self._document.is_open and not condition() and not self._is_late:
            self._is_late = True
            self._on_late()
        return await self._document.wait_until(condition, None)

    async def _confirm_or_assume(self, before: Lines, text_edits: list[TextEdit]) -> None:
        """For an editor that checks no versions. It has made the edits, so they must not be sent again as they are."""
        document, version, edits = self._document, self._document.version, self._edits
        if not self._is_applied and not self._rebase():
            await self._look_for_edits(before)
        patience = 0 if document.has_assumed_edits else document.deadlines.edit
        await document.wait_until(lambda: self._is_applied or document.version != version, patience)
        if self._is_applied:
            return
        if document.is_open and document.version == version and self._rebase() and self._edits == edits:
            document.assume(text_edits)
            self._is_applied = True
            return
        await self._look_for_edits(before)
        if not self._is_applied:
            raise ChangedMeanwhile

    async def _look_for_edits(self, before: Lines) -> None:
        """Their own lines changed: they are arriving in parts or mixed with typing, or the user was first."""
        if not await self._document.wait_until(lambda: self._is_applied, self._document.deadlines.in_flight):
            versions = (before, self._expected or [], list(self._buffer.lines))
            is_missing = await asyncio.to_thread(lambda: merge_edits(*map(to_bytes, versions)))
            self._is_applied = self._is_applied or not is_missing

    def _not_taken(self, refusal: str | None) -> Refusal:
        return Refusal(f"The editor did not take the edit to {self._document.path}: {refusal or 'its text lacks it'}.")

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
