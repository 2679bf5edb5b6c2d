"""Landing an edit in a buffer that the user may be typing in."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Protocol

from bridge.base.errors import Refusal
from bridge.workspace.buffer import Splice
from bridge.workspace.diff import Edit, apply, diff
from bridge.workspace.disk import ChangedMeanwhile
from bridge.workspace.documents import Document
from bridge.workspace.positions import TextEdit
from bridge.workspace.text import merge_edits, to_bytes

CONFIRM_SECONDS = 5.0
# Time for a change that made the editor refuse an edit to reach us.
_IN_FLIGHT_SECONDS = 0.5
_ATTEMPTS = 50


class BufferHost(Protocol):
    """The editor, as the owner of buffers."""

    @property
    def can_edit(self) -> bool: ...

    @property
    def can_save(self) -> bool: ...

    async def apply_edit(self, uri: str, version: int | None, edits: list[TextEdit]) -> str | None:
        """The reason if it refused. None does not prove that it applied them."""

    async def save(self, uri: str, *, overwrite: bool) -> None:
        """Raises Refusal with the cause. Without `overwrite`, one is that the file is newer than the buffer."""

    async def reload(self, uri: str) -> str | None:
        """Read the file again. A buffer with unsaved changes stays, and gives its text without them if it can."""


async def edit_buffer(document: Document, host: BufferHost, plan: Callable[[bytes], bytes]) -> None:
    """`plan` runs off the event loop. Raises ChangedMeanwhile if the user was first in those lines."""
    with BufferEdit(document, host) as edit:
        await asyncio.to_thread(lambda: edit.prepare(plan(edit.data)))
        await edit.land()


class BufferEdit:
    """Entered when the text is read. It follows the user's typing until the edit has landed."""

    def __init__(self, document: Document, host: BufferHost) -> None:
        self._document = document
        self._host = host
        self._buffer = document.buffer
        self._read = list(self._buffer.lines)
        self._typed: list[Splice] = []
        self._expected: list[str] | None = None
        self._landed = False
        self._edits: list[Edit] = []

    def __enter__(self) -> "BufferEdit":
        self._buffer.watchers.append(self._on_change)
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._buffer.watchers.remove(self._on_change)

    @property
    def data(self) -> bytes:
        return to_bytes(self._read)

    def prepare(self, wanted: bytes) -> None:
        """Slow on a large text, and safe to call off the event loop."""
        try:
            self._edits = diff(self._read, self._buffer.split(wanted.decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise Refusal(f"{self._document.path} is open in the editor, and this text is not UTF-8.") from None

    async def land(self) -> None:
        """Raises ChangedMeanwhile if the user changed the same lines or closed the buffer, with nothing applied."""
        for _ in range(_ATTEMPTS):
            if not self._edits or self._landed:
                return
            if not self._document.is_open or not self._step_aside():
                raise ChangedMeanwhile
            await self._attempt()
        raise Refusal(f"{self._document.path} kept changing in the editor. Try again.")

    async def _attempt(self) -> None:
        document, version = self._document, self._document.version
        before = list(self._buffer.lines)
        expected = self._expected = apply(before, self._edits)
        refusal = await self._host.apply_edit(document.uri, version, list(map(self._buffer.text_edit, self._edits)))
        patience = _IN_FLIGHT_SECONDS if refusal else CONFIRM_SECONDS
        if not await document.wait_until(lambda: self._landed or document.version != version, patience):
            if not document.is_open:
                raise ChangedMeanwhile
            raise Refusal(f"The editor did not take the edit to {document.path}: {refusal or 'nothing changed'}.")
        if refusal or self._landed or self._step_aside():
            return
        # Its own lines changed: it is arriving in parts or mixed with typing, or the user was first.
        if not await document.wait_until(lambda: self._landed, _IN_FLIGHT_SECONDS):
            texts = [to_bytes(lines) for lines in (before, expected, self._buffer.lines)]
            self._landed = not await asyncio.to_thread(merge_edits, *texts)

    def _on_change(self, splice: Splice) -> None:
        self._typed.append(splice)
        self._landed = self._landed or self._buffer.lines == self._expected

    def _step_aside(self) -> bool:
        """Move the edits past what was typed meanwhile. False if that touched their lines."""
        while self._typed:
            typed = self._typed[0]
            if any(map(_touches(typed), self._edits)):
                return False
            del self._typed[0]
            self._edits = [edit.moved(typed.growth) if edit.start >= typed.end else edit for edit in self._edits]
        return True


def _touches(typed: Splice) -> Callable[[Edit], bool]:
    if typed.start == typed.end and not typed.size:
        return lambda _: False
    # Next to an edit counts too: an editor may report lines that it inserted at either side of their twin.
    return lambda edit: typed.start <= edit.end and edit.start <= typed.end
