"""The open chats, and what they share."""

import asyncio
import datetime
import gc
import time
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import OPEN_CHATS
from bridge.changes.changed_files import ChangedFile
from bridge.chat.chat import Chat
from bridge.chat.editor import Editor
from bridge.chat.settings import Settings
from bridge.pi import config, sessions
from bridge.pi.pool import Pool
from bridge.transcript import attachments
from bridge.workspace.file_index import FileIndex
from bridge.workspace.files import Files


@frozen
class StoredSession:
    session_file: str
    first_message: str
    modified: str
    """ISO 8601, in UTC."""
    age: str
    """For display, such as "3 h ago"."""
    name: str | None = None


class Chats:
    def __init__(self, editor: Editor, files: Files, pool: Pool) -> None:
        self.editor = editor
        self.files = files
        self.pool = pool
        self.settings = Settings()
        self.roots: list[Path] = []
        # Folders whose trust was asked about, and whether they are trusted for as long as this server runs.
        self.trust: dict[Path, bool] = {}
        # The file tools whose replacement by an extension has been mentioned.
        self.taken_over: set[str] = set()
        # The most recently used comes last.
        self._chats: dict[str, Chat] = {}
        self._indexes: dict[Path, FileIndex] = {}
        self._opening, self._choosing = asyncio.Lock(), asyncio.Lock()
        files.documents.listeners.append(self._on_typing)

    def __iter__(self) -> Iterator[Chat]:
        return iter(list(self._chats.values()))

    def get(self, chat_id: str) -> Chat:
        if chat_id not in self._chats:
            raise BadInput(f"There is no open chat {chat_id}. Open one with pi/openChat.")
        return self._chats[chat_id]

    def use(self, chat: Chat) -> Chat:
        """Make it the chat that commands go to when they name none."""
        if self._chats.pop(chat.id, None):
            self._chats[chat.id] = chat
        return chat

    def latest(self, near: Path | None = None) -> Chat | None:
        """The last used chat; of those that work on `near`, if that is in a workspace folder."""
        root = self.root_of(near)
        return next(
            (
                chat
                for chat in reversed(self._chats.values())
                if root in (None, chat.cwd) or (near and near.is_relative_to(chat.cwd))
            ),
            None,
        )

    async def latest_or_new(self, near: Path | None) -> Chat:
        async with self._choosing:
            return self.use(self.latest(near) or await self.open(self.folder_for(near)))

    def chat_on(self, session_file: Path) -> Chat | None:
        return next((chat for chat in self if chat.session.file and chat.session.file.resolve() == session_file), None)

    async def changes_in(self, path: Path | None) -> list[tuple[Chat, ChangedFile]]:
        """Each chat's unreviewed changes to a file, as of its present text."""
        for chat in self:
            if path in chat.review.changed_files:
                await chat.review.refresh()
        return [(chat, chat.review.changed_files[path]) for chat in self if path in chat.review.changed_files]

    def root_of(self, path: Path | None) -> Path | None:
        around = [root for root in self.roots if path and path.is_relative_to(root)]
        return max(around, key=lambda root: len(root.parts), default=None)

    def folder_for(self, path: Path | None = None) -> Path:
        """Where a new chat about a file should work."""
        if root := self.root_of(path) or next(iter(self.roots), None):
            return root
        here = Path.cwd().resolve()
        # An editor started from a launcher is in / or the home folder, which is no project.
        is_project = here not in (Path.home().resolve(), Path(here.anchor))
        if not path or not path.is_absolute() or (is_project and path.is_relative_to(here)):
            return here
        return path.parent

    async def open(self, cwd: Path | None = None, session_file: Path | None = None) -> Chat:
        """A session that is open already gives its chat: two writers would fork it."""
        async with self._opening:
            header = None
            if session_file:
                if chat := self.chat_on(session_file):
                    return self.use(chat)
                header = await asyncio.to_thread(sessions.read_header, session_file)
                cwd = Path(header.cwd).resolve() if header.cwd else cwd
            cwd = cwd or self.folder_for()
            if len(self._chats) >= OPEN_CHATS:
                raise Refusal(f"{OPEN_CHATS} chats are open, which is the limit. Close one first.")
            if not cwd.is_dir():
                raise Refusal(f"Cannot open a chat in {cwd}: there is no such folder.")
            chat = Chat(self, cwd)
            if session_file and header:
                await chat.session.open(session_file, header)
            await chat.agent.launch()
            self._chats[chat.id] = chat
            return chat

    async def open_or_new(self, cwd: Path | None, session_file: Path | None) -> Chat:
        """A chat that was never prompted has no session file, and a folder may have been deleted."""
        try:
            return await self.open(cwd, session_file)
        except Refusal as error:
            chat = await self.open(cwd if cwd and cwd.is_dir() else None)
            if session_file and session_file.exists():
                chat.fold.notice("This is a new chat. The earlier one could not be opened", str(error), "failed")
            return chat

    async def close(self, chat: Chat) -> None:
        if self._chats.pop(chat.id, None):
            await chat.close()
            # A chat's parts refer to each other, and full collections are otherwise kept rare.
            asyncio.get_running_loop().call_later(0.1, gc.collect)
        if all(other.cwd != chat.cwd for other in self):
            self._indexes.pop(chat.cwd, None)

    async def close_all(self) -> None:
        await asyncio.gather(*map(self.close, self))

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        if not settings.spare and self._chats:
            self.pool.drop_spare()
        for chat in self:
            chat.feed.touch()

    def prepare_spare(self, cwd: Path) -> None:
        if self.settings.spare:
            self.pool.prepare_spare(cwd)

    def index_of(self, cwd: Path) -> FileIndex:
        return self._indexes.setdefault(cwd, FileIndex(cwd))

    async def list_sessions(self, cwd: Path) -> list[StoredSession]:
        def read() -> list[StoredSession]:
            found = sessions.list_sessions(config.session_dir(cwd, self.pool.launcher.arguments), cwd)
            return [_stored(summary, cwd) for summary in found]

        return await asyncio.to_thread(read)

    def _on_typing(self, path: Path) -> None:
        for chat in self._chats.values():
            chat.review.note_typing(path)


def _stored(summary: sessions.Summary, cwd: Path) -> StoredSession:
    first = attachments.gist(summary.first_message, cwd)
    modified = datetime.datetime.fromtimestamp(summary.modified, datetime.UTC).isoformat(timespec="milliseconds")
    return StoredSession(str(summary.file), first, modified, _age(time.time() - summary.modified), summary.name)


def _age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
