"""A chat as a Markdown file, for clients with only LSP: its page, a marker line, and the user's draft."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from bridge.base.state_dir import state_dir
from bridge.chat.chat import Chat
from bridge.chat.state import ChatState
from bridge.lsp.chat_draft import ChatDraft
from bridge.lsp.chat_page import ChatPage
from bridge.lsp.client import Client
from bridge.pi.commands import Delivery
from bridge.transcript.blocks import Patch
from bridge.workspace import disk, uris
from bridge.workspace.diff import diff
from bridge.workspace.editing import edit_buffer
from bridge.workspace.text import as_saved, to_lines

_OPENING_SECONDS = 2.0


class ChatFile:
    def __init__(self, chat: Chat, client: Client) -> None:
        self.path = state_dir().resolve() / "chats" / f"pi-{chat.id}.md"
        self.chat = chat
        self.page = ChatPage(chat)
        self._draft = ChatDraft(chat, self.update)
        self._client = client
        self._marker = f"<!-- pi {chat.id}: type below, then code action Send -->\n"
        # The page as it was last written.
        self._top = ""
        self._was_running = False
        self._opening_until = 0.0
        self._lock = asyncio.Lock()
        chat.files.documents.listeners.append(self._on_document)
        self.state_changed(chat.state())

    @property
    def has_draft(self) -> bool:
        document = self.chat.files.documents.at(self.path)
        return document is not None and bool(self._draft_in(document.data).strip())

    async def show(self, *, focus: bool) -> None:
        """An open file is shown again only to type in it: in some editors each call adds a split."""
        is_open = self.chat.files.documents.at(self.path) is not None
        if (is_open and not focus) or time.monotonic() < self._opening_until:
            return
        await self._write()
        self._opening_until = time.monotonic() + _OPENING_SECONDS
        where = self.chat.files.documents.buffer_of(self._top + self._marker + await self._draft_text())
        end = where.line_end(len(where.lines) - 2)
        if not await self._client.show_document(uris.to_uri(self.path), focus=is_open, cursor=end):
            self._client.notify("info", f"pi's chat is in {self.path}")
        self.update()

    def blocks_changed(self, patches: list[Patch]) -> None:
        self.page.note_patches(patches)
        self.update()

    def state_changed(self, state: ChatState) -> None:
        if self._was_running and state.phase == "idle":  # The file may be hidden, or scrolled away.
            self._client.notify("info", "pi has finished")
        self._was_running = state.phase == "running"
        self._draft.take(state.composer)
        self.update()

    def update(self) -> None:
        self._client.coalesce(self, self._refresh)

    def show_older(self) -> None:
        self.page.grow()
        self.update()

    def draft_before(self, text: str) -> str | None:
        """The draft's part of the file's text up to the cursor, or None if the cursor is above it."""
        _, marker, draft = text.replace("\r\n", "\n").rpartition(self._marker)
        return draft.lstrip("\n") if marker else None

    async def send(self, delivery: Delivery) -> None:
        await self._draft.send(await self._draft_text(), delivery)

    def close(self) -> None:
        """The session is pi's to keep. The file stays only if the user saved a draft in it."""
        self.chat.files.documents.listeners.remove(self._on_document)
        with contextlib.suppress(OSError):
            if not self._draft_in(self.path.read_bytes()).strip():
                self.path.unlink()

    def _on_document(self, path: Path) -> None:
        if path == self.path:
            self._opening_until = 0.0
            self.update()
            # Closing the file is all that many users will do about a chat. Its next prompt starts pi again.
            if not self.chat.files.documents.at(path) and self.chat.phase == "idle" and not self.chat.state().activity:
                self.chat.agent.release()

    async def _refresh(self) -> None:
        # While the editor is opening the file, writing to it would make the editor's copy look stale.
        while time.monotonic() < self._opening_until:
            await asyncio.sleep(0.02)
        if self.chat.phase != "closed":
            await self._write()

    async def _write(self) -> None:
        async with self._lock:
            top, revision = await self.page.render(), self._draft.revision()

            def rewritten(now: bytes | None) -> bytes:
                return (top + self._marker + (revision.applied_to(self._draft_in(now)) or "\n")).encode()

            try:
                await self._replace(rewritten)
            except disk.ChangedMeanwhile:
                self.update()
            else:
                self._top = top
                self._draft.note_written(revision)

    async def _replace(self, rewritten: Callable[[bytes | None], bytes]) -> None:
        document = self.chat.files.documents.at(self.path)
        if document and self._client.can_edit:
            await edit_buffer(document, self._client, lambda now: as_saved(rewritten(now), now))
        else:
            stored = await asyncio.to_thread(disk.read, self.path)
            if (data := rewritten(stored.data)) != stored.data:
                await asyncio.to_thread(disk.replace, self.path, data, stored.stamp, 0o600)

    async def _draft_text(self) -> str:
        return self._draft_in(await self.chat.files.peek_text(self.path))

    def _draft_in(self, data: bytes | None) -> str:
        lines = to_lines(data)
        _, marker, draft = "".join(lines).rpartition(self._marker)
        if marker:
            return draft
        # The marker was damaged. What we did not write is the user's.
        edits = diff(to_lines((self._top + self._marker).encode()), lines)
        return "".join(line for edit in edits for line in edit.lines if self.chat.id not in line).lstrip("\n")
