"""What the chats have to say, in whichever form one client takes."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from bridge.changes.changed_files import ChangedFile
from bridge.chat.attention import News
from bridge.chat.chat import Chat
from bridge.chat.chats import Chats
from bridge.chat.choices import Topic
from bridge.chat.state import ChatState
from bridge.lsp import messages, wire
from bridge.lsp.chat_file import ChatFile
from bridge.lsp.client import Client
from bridge.lsp.connection import ClientError
from bridge.lsp.hints import Hints, question_line
from bridge.lsp.progress import Progress
from bridge.panel.drafts import ContextItem
from bridge.panel.links import Links, document_of
from bridge.panel.questions import NoDialog
from bridge.tools.commands.environment import Variables
from bridge.transcript.blocks import Block, Patch
from bridge.workspace.documents import Documents


class LspEditor:
    def __init__(self, client: Client, documents: Documents, chats: Chats) -> None:
        self.progress = Progress(client.connection, can_create=client.abilities.progress)
        self.chat_files: dict[str, ChatFile] = {}
        # A client that sends `pi/` requests can be sent `pi/` notifications.
        self.speaks_pi = client.abilities.speaks_pi
        self._client = client
        self._documents = documents
        self._chats = chats
        self._hints = Hints(client, documents)
        # The virtual documents that the client has read, and so wants refreshed: its spelling, by their folder.
        self._read_uris: dict[tuple[str, str, int] | None, str] = {}
        # The chats whose transcript the client has been shown as a virtual document.
        self._shown: set[str] = set()
        # The chats whose run is shown only at the code, until it has a question.
        self._at_the_code: set[str] = set()
        # The chats that the user can see. None if the client does not say.
        self.visible_chats: set[str] | None = None
        # Nothing may be asked of a client before it has had the answer to `initialize`.
        self._is_ready = asyncio.Event()

    def start(self) -> None:
        """Show a new client what the chats have from an earlier one."""
        if not self._is_ready.is_set():
            self._is_ready.set()
            for chat in self._chats:
                if changes := chat.changes():
                    self.review_changed(chat.id, changes, [])
                if chat.is_working and not self.speaks_pi:
                    self.show(chat, focus=False)

    def close(self) -> None:
        self._is_ready.set()
        for chat_id in list(self.chat_files):
            self.chat_files.pop(chat_id).close()

    def shows(self, chat_id: str) -> bool:
        return self.visible_chats is None or chat_id in self.visible_chats or chat_id in self._at_the_code

    def bring_into_view(self, chat_id: str) -> None:
        self.show(self._chats.use(chat_id), focus=True)

    def tell(self, news: News) -> None:
        self._client.send(messages.ChatNews(news.chat, news.message, news.level, self._chats.settings.sound))

    def chats_changed(self) -> None:
        if self._client.abilities.transcript:
            self._client.send(messages.ChatsChanged())

    def transcript_changed(self, chat_id: str, version: int, patches: list[Patch], *, reset: bool) -> None:
        if self._client.abilities.transcript:
            self._client.send(messages.TranscriptChanged(chat_id, version, patches, reset))
        if file := self.chat_files.get(chat_id):
            file.blocks_changed(patches)
        if self._read_uris:
            self._refresh(Links(chat_id).transcript_uri)

    def state_changed(self, chat_id: str, version: int, state: ChatState) -> None:
        if self.speaks_pi:
            self._client.send(messages.StateChanged(chat_id, version, state))
        # Before any message of the chat file's: the end of progress clears some editors' status line.
        self.progress.update(chat_id, state.activity)
        if file := self.chat_files.get(chat_id):
            file.state_changed(state)
        if state.needs_answer and chat_id in self._at_the_code:
            self.show(self._chats.get(chat_id), focus=False)
        self._hints.state_changed(chat_id, state)

    def review_changed(self, chat_id: str, changed: list[ChangedFile], gone: list[str]) -> None:
        if self.speaks_pi:
            self._client.send(messages.ReviewChanged(chat_id, changed, gone))
        for file in changed:
            self._refresh(file.base_uri)
        if chat_file := self.chat_files.get(chat_id):
            chat_file.update()
        self._hints.review_changed(chat_id, changed, gone)

    def chat_closed(self, chat_id: str) -> None:
        if file := self.chat_files.pop(chat_id, None):
            file.close()
        self._read_uris = {key: uri for key, uri in self._read_uris.items() if key and key[0] != chat_id}
        self._shown.discard(chat_id)
        self._hints.chat_closed(chat_id)

    def open_picker(self, chat_id: str, topic: Topic) -> bool:
        if self._client.abilities.pick:
            self._client.send(messages.Pick(chat_id, topic))
        return self._client.abilities.pick

    async def diagnostics(self) -> list[ContextItem]:
        if not self._client.abilities.diagnostics:
            return []
        return wire.from_json(await self._client.call(messages.DiagnosticsParams()), messages.Diagnosed).items

    async def environment(self) -> Variables:
        if not self._client.abilities.environment:
            return {}
        return wire.from_json(await self._client.call(messages.EnvironmentParams()), messages.Environment).variables

    async def terminal_text(self, *, is_preview: bool) -> str | None:
        if not self._client.abilities.terminal:
            return None
        text = await self._client.call(messages.TerminalTextParams(is_preview))
        return text if isinstance(text, str) else None

    async def show_dialog(self, chat_id: str, question: Block) -> str | None:
        if self._client.abilities.cards:
            raise NoDialog
        await self._is_ready.wait()
        try:
            return await self._dialog(chat_id, question)
        except (ClientError, NoDialog):
            if not self.speaks_pi and not self._client.connection.has_hung_up:
                self._ask_in_chat_file(chat_id, question)
            raise NoDialog from None

    def show(self, chat: Chat, *, focus: bool) -> None:
        """Bring a chat into view. `focus` means that the user is about to type."""
        abilities = self._client.abilities
        self._at_the_code.discard(chat.id)
        chat.start_publishing()
        chat.wake()
        if abilities.transcript:
            self._client.send(messages.ShowChat(chat.id, focus))
        elif focus or chat.id in self.chat_files or not abilities.virtual_documents:
            self._client.tasks.spawn(self._chat_file(chat).show(focus=focus))
        elif chat.id not in self._shown:
            self._shown.add(chat.id)
            self._client.tasks.spawn(self._client.show_document(chat.transcript_uri, focus=False))

    @contextlib.contextmanager
    def at_the_code(self, chat: Chat) -> Iterator[None]:
        """Meanwhile a plugin draws the chat's work in the files, and its panel comes only for a question."""
        if not self._client.abilities.transcript:
            self.show(chat, focus=False)
        else:
            chat.start_publishing()
            self._client.send(messages.ShowChat(chat.id, False, at_the_code=True))
            self._at_the_code.add(chat.id)
        try:
            yield
        finally:
            self._at_the_code.discard(chat.id)

    def keep_refreshing(self, uri: str) -> None:
        """Refresh a virtual document whenever it changes, under the editor's own spelling of its URI."""
        self._read_uris[document_of(uri)] = uri

    def chat_file_at(self, path: Path | None) -> ChatFile | None:
        return next((file for file in self.chat_files.values() if file.path == path), None)

    async def _dialog(self, chat_id: str, question: Block) -> str | None:
        text = "\n".join(filter(None, [question.title, question.body, question.detail]))
        if field := question.input:
            if not self._client.abilities.input:
                raise NoDialog
            asked = messages.InputParams(text, field.multiline, field.placeholder, field.prefill, chat_id, question.id)
            answer = await self._client.call(asked, None)
            return answer if isinstance(answer, str) else None
        params = {
            "type": types.MessageType.Info,
            "message": text,
            "actions": [{"title": action.title} for action in question.actions],
            "pi": {"chat": chat_id, "question": question.id},
        }
        chosen = await self._client.connection.call(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        return str(chosen.get("title")) if isinstance(chosen, dict) else None

    def _ask_in_chat_file(self, chat_id: str, question: Block) -> None:
        if file := self.chat_files.get(chat_id):  # It may be hidden, or scrolled away.
            file.tell(f"pi asks: {question_line(question)} (answer with a code action)")
        self._client.tasks.spawn(self._chat_file(self._chats.get(chat_id)).show(focus=False))

    def _chat_file(self, chat: Chat) -> ChatFile:
        if chat.id not in self.chat_files:
            self.chat_files[chat.id] = ChatFile(chat, self._client, self._documents)
        return self.chat_files[chat.id]

    def _refresh(self, uri: str) -> None:
        if self._client.abilities.virtual_documents and (known := self._read_uris.get(document_of(uri))):
            self._client.refresh(types.WORKSPACE_TEXT_DOCUMENT_CONTENT_REFRESH, known)
