"""A chat as a Markdown file, for clients with only LSP: its page, a marker line, and the user's draft."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.naming import listed
from bridge.base.spelling import real_path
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
from bridge.workspace.documents import Documents
from bridge.workspace.editing import edit_buffer
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.sync_state import State
from bridge.workspace.text import as_saved, to_lines

_OPENING_SECONDS = 2.0


def chats_folder() -> Path:
    return real_path(state_dir()) / "chats"


class ChatFile:
    def __init__(self, chat: Chat, client: Client, documents: Documents) -> None:
        self.path = chats_folder() / f"pi-{chat.id}.md"
        self.chat = chat
        self.page = ChatPage(chat)
        self._draft = ChatDraft(chat, self.update)
        self._client = client
        self._documents = documents
        self._marker = f"<!-- pi {chat.id}: type below, then code action Send -->\n"
        # The page as it was last written.
        self._top = ""
        self._was_running = self._is_closed = False
        self._opening_until = 0.0
        self._lock = asyncio.Lock()
        documents.listeners.append(self._on_document)
        self._draft.restore(chat.saved_draft, self._text_left_in_file())
        self.state_changed(chat.state())

    @property
    def has_draft(self) -> bool:
        document = self._documents.at(self.path)
        return document is not None and bool(self._draft_in(document.data).strip())

    async def show(self, *, focus: bool) -> None:
        """Open the file in the editor. If it is open, that is done only for typing: some editors add a split."""
        is_open = self._documents.at(self.path) is not None
        if (is_open and not focus) or time.monotonic() < self._opening_until:
            return
        await self._write()
        self._opening_until = time.monotonic() + _OPENING_SECONDS
        where = self._documents.buffer_of(self._top + self._marker + await self._draft_text())
        end = where.line_end(len(where.lines) - 2)
        showing = self._client.tasks.spawn(
            self._client.show_document(uris.to_uri(self.path), focus=is_open, cursor=end)
        )
        await asyncio.wait([showing], timeout=_OPENING_SECONDS)  # Some editors never answer.
        if not (showing.done() and showing.result()):
            self._client.notify("warning", f"pi's chat is in {self.path}")
        self.update()

    def tell(self, news: str) -> None:
        """Show a message. With the file not open it says where that is, as a warning: some editors hide any less."""
        if self._documents.at(self.path):
            self._client.notify("info", news)
        else:
            self._client.notify("warning", f"{news}. The chat is in {self.path}")

    def blocks_changed(self, patches: list[Patch]) -> None:
        self.page.note_patches(patches)
        self.update()

    def state_changed(self, state: ChatState) -> None:
        if self._was_running and state.phase == "idle":  # The file may be hidden, or scrolled away.
            self.tell(f"pi has finished{self._saving_advice()}")
        self._was_running = state.phase == "running"
        self._draft.add(state.composer)
        self.update()

    def update(self) -> None:
        self._client.coalesce(self, self._refresh)

    def show_older(self) -> None:
        self.page.grow()
        self.update()

    def toggle_steps(self) -> None:
        self.page.toggle_steps()
        self.update()

    def draft_before(self, text: str) -> str | None:
        """The draft's part of the file's text up to the cursor, or None if the cursor is above it."""
        _, marker, draft = text.replace("\r\n", "\n").rpartition(self._marker)
        return draft.lstrip("\n") if marker else None

    async def send(self, documents: FrozenDocuments, delivery: Delivery) -> None:
        """Send the draft as it stood when the user asked for that."""
        document = documents.at(self.path)
        text = self._draft_in(document.buffer.text.encode()) if document else await self._draft_text()
        await self._draft.send(text, documents, delivery)

    def close(self) -> None:
        """Delete the file, unless the user has saved a draft in it. The conversation is in pi's session."""
        self._is_closed = True
        self._documents.listeners.remove(self._on_document)
        with contextlib.suppress(OSError):
            if not self._draft_in(self.path.read_bytes()).strip():
                self.path.unlink()

    def _saving_advice(self) -> str:
        """An editor that cannot be told that its buffer has all of a newer file may refuse to save over that."""
        overtaken = [one for one in self._documents if one.sync.state is State.OVERTAKEN and not one.has_file_changed]
        names = sorted(one.path.name for one in overtaken if one.path)
        if self._client.can_save or not names:
            return ""
        return f". If the editor refuses to save {listed(names, 3, ', ')}, force it: nothing on disk is lost"

    def _text_left_in_file(self) -> str:
        """The chat may have had this file under an earlier editor."""
        document = self._documents.at(self.path)
        with contextlib.suppress(Refusal):
            return self._draft_in(document.data if document else disk.read(self.path).data)
        return ""

    def _on_document(self, path: Path) -> None:
        if path == self.path:
            if document := self._documents.at(path):
                self._draft.save(self._draft_in(document.data))
            self._opening_until = 0.0
            self.update()
            # Closing the file is all that many users will do about a chat. Its next prompt starts pi again.
            if not self._documents.at(path):
                self.chat.release_idle_pi()

    async def _refresh(self) -> None:
        # While the editor is opening the file, writing to it would make the editor's copy look stale.
        while time.monotonic() < self._opening_until:
            await asyncio.sleep(0.02)
        if not self._is_closed:
            await self._write()

    async def _write(self) -> None:
        async with self._lock:
            top, edit = await self.page.render(), self._draft.pending_edit()

            def rewritten(now: bytes | None) -> bytes:
                return (top + self._marker + (edit.applied_to(self._draft_in(now)) or "\n")).encode()

            try:
                await self._replace(rewritten)
            except disk.ChangedMeanwhile:
                self.update()
            else:
                self._top = top
                self._draft.note_written(edit)
                if edit.added:
                    self._draft.save(await self._draft_text())

    async def _replace(self, rewritten: Callable[[bytes | None], bytes]) -> None:
        document = self._documents.at(self.path)
        if document and self._client.can_edit:
            await edit_buffer(document, self._client, lambda now: as_saved(rewritten(now), now))
        else:
            stored = await asyncio.to_thread(disk.read, self.path)
            if (data := rewritten(stored.data)) != stored.data:
                await asyncio.to_thread(disk.replace, self.path, data, stored.stamp, 0o600)

    async def _draft_text(self) -> str:
        document = self._documents.at(self.path)
        return self._draft_in(document.data if document else (await asyncio.to_thread(disk.read, self.path)).data)

    def _draft_in(self, data: bytes | None) -> str:
        lines = to_lines(data)
        _, marker, draft = "".join(lines).rpartition(self._marker)
        if marker:
            return draft
        # The marker was damaged. What we did not write is the user's.
        edits = diff(to_lines((self._top + self._marker).encode()), lines)
        return "".join(line for edit in edits for line in edit.lines if self.chat.id not in line).lstrip("\n")
