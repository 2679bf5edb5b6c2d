"""The open chats of one server: opening and closing them, and finding the one that a request means."""

import asyncio
import gc
from collections.abc import Iterator
from pathlib import Path

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import OPEN_CHATS
from bridge.changes.changed_files import ChangedFile
from bridge.chat import stored_sessions
from bridge.chat.chat import Chat
from bridge.chat.context.active import ActivePlace
from bridge.chat.editor import Editor
from bridge.chat.services import Services
from bridge.chat.settings import Settings
from bridge.chat.stored_sessions import StoredSession
from bridge.panel.drafts import ContextItem
from bridge.pi import sessions
from bridge.pi.pool import Pool
from bridge.workspace.file_index import FileIndex
from bridge.workspace.files import Files
from bridge.workspace.frozen import FrozenDocuments


class Chats:
    def __init__(self, editor: Editor, files: Files, pool: Pool) -> None:
        self._services = Services(editor, files, pool)
        # The most recently used comes last.
        self._chats: dict[str, Chat] = {}
        self._indexes: dict[Path, FileIndex] = {}
        # One opens at a time, so that two requests cannot put two chats on one session.
        self._opening = asyncio.Lock()
        # Likewise, so that two commands that find no chat do not open one each.
        self._finding = asyncio.Lock()
        files.documents.listeners.append(self._on_document_change)

    def __iter__(self) -> Iterator[Chat]:
        return iter(list(self._chats.values()))

    @property
    def settings(self) -> Settings:
        return self._services.settings

    def configure(self, settings: Settings) -> None:
        self._services.settings = settings
        if not settings.spare and self._chats:
            self._services.pool.drop_spare()
        for chat in self:
            chat.settings_changed()

    def change_roots(self, added: list[Path], removed: list[Path]) -> None:
        """Follow the editor's workspace folders."""
        self._services.roots = [root for root in self._services.roots if root not in removed] + added

    def set_active_place(self, item: ContextItem | None, documents: FrozenDocuments) -> None:
        self._services.active_place = ActivePlace(item, documents) if item else None
        for chat in self:
            chat.state_may_have_changed()

    def get(self, chat_id: str) -> Chat:
        if chat_id not in self._chats:
            raise BadInput(f"There is no open chat {chat_id}. Open one with pi/openChat.")
        return self._chats[chat_id]

    def use(self, chat_id: str) -> Chat:
        """Like `get`, and make it the chat that commands go to when they name none."""
        chat = self.get(chat_id)
        self._chats[chat_id] = self._chats.pop(chat_id)
        return chat

    def latest(self, near: Path | None = None) -> Chat | None:
        """The last used chat; of those that work on `near`, if that is in a workspace folder."""
        root = self._root_of(near)
        for chat in reversed(self._chats.values()):
            if root in (None, chat.cwd) or (near and near.is_relative_to(chat.cwd)):
                return chat
        return None

    async def latest_or_new(self, near: Path | None) -> Chat:
        async with self._finding:
            return self.use((self.latest(near) or await self.open(self.folder_for(near))).id)

    async def changes_in(self, path: Path | None) -> list[tuple[Chat, ChangedFile]]:
        """Each chat's unreviewed changes to a file, as of its present text."""
        return [(chat, file) for chat in self if path and (file := await chat.current_changes_in(path))]

    def folder_for(self, path: Path | None = None) -> Path:
        """Where a new chat about a file should work."""
        if root := self._root_of(path) or next(iter(self._services.roots), None):
            return root
        here = Path.cwd().resolve()
        # An editor started from a launcher is in / or the home folder, which is no project.
        is_project = here not in (Path.home().resolve(), Path(here.anchor))
        if not path or not path.is_absolute() or (is_project and path.is_relative_to(here)):
            return here
        return path.parent

    async def list_sessions(self, cwd: Path | None) -> list[StoredSession]:
        return await stored_sessions.list_sessions(cwd or self.folder_for(), self._services.pool.launcher.arguments)

    async def open(self, cwd: Path | None = None, session_file: Path | None = None) -> Chat:
        """Open a new or a stored session. One that is open already gives its chat, as two writers would fork it."""
        async with self._opening:
            stored = None
            if session_file:
                if chat := self._chat_on(session_file):
                    return self.use(chat.id)
                header = await asyncio.to_thread(sessions.read_header, session_file)
                stored, cwd = (session_file, header), Path(header.cwd).resolve() if header.cwd else cwd
            cwd = cwd or self.folder_for()
            if len(self._chats) >= OPEN_CHATS:
                raise Refusal(f"{OPEN_CHATS} chats are open, which is the limit. Close one first.")
            if not cwd.is_dir():
                raise Refusal(f"Cannot open a chat in {cwd}: there is no such folder.")
            index = self._indexes.setdefault(cwd, FileIndex(cwd))
            chat = Chat(self._services, cwd, index, lambda file: self._chat_on(file) is not None)
            await chat.open(stored)
            self._chats[chat.id] = chat
            return chat

    async def open_or_new(self, cwd: Path | None, session_file: Path | None) -> Chat:
        """Like `open`, but fall back on a new chat: an unprompted one has no file, and a folder may be gone."""
        try:
            return await self.open(cwd, session_file)
        except Refusal as error:
            chat = await self.open(cwd if cwd and cwd.is_dir() else None)
            if session_file and session_file.exists():
                chat.report(error, "This is a new chat. The earlier one could not be opened")
            return chat

    async def close(self, chat: Chat) -> None:
        if self._chats.pop(chat.id, None):
            await chat.close()
            # Callbacks tie a chat's parts into cycles, and full collections are otherwise kept rare.
            asyncio.get_running_loop().call_later(0.1, gc.collect)
        if all(other.cwd != chat.cwd for other in self):
            self._indexes.pop(chat.cwd, None)

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, self))

    def _chat_on(self, session_file: Path) -> Chat | None:
        return next((chat for chat in self if chat.is_on(session_file)), None)

    def _root_of(self, path: Path | None) -> Path | None:
        around = [root for root in self._services.roots if path and path.is_relative_to(root)]
        return max(around, key=lambda root: len(root.parts), default=None)

    def _on_document_change(self, path: Path) -> None:
        for chat in self._chats.values():
            chat.document_changed(path)
