"""The chats' `Editor`: what they have to say, in whichever form this client takes."""

from pathlib import Path

from lsprotocol import types

from bridge.changes.changed_files import ChangedFile
from bridge.chat.chat import Chat
from bridge.chat.choices import Topic
from bridge.chat.state import ChatState
from bridge.lsp import messages, wire
from bridge.lsp.chat_file import ChatFile
from bridge.lsp.client import Client
from bridge.lsp.connection import ClientError
from bridge.lsp.hints import Hints, gist
from bridge.lsp.progress import Progress
from bridge.panel.drafts import ContextItem
from bridge.panel.extension_ui import Level
from bridge.panel.questions import NoDialog
from bridge.transcript.blocks import Block, Patch


class LspEditor:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.has_diagnostics = client.abilities.diagnostics
        self.progress = Progress(client.connection, can_create=client.abilities.progress)
        self.hints = Hints(client)
        self.chat_files: dict[str, ChatFile] = {}
        # Virtual documents that the client has read, and so wants refreshed: its spelling, by their folder.
        self.read_uris: dict[str, str] = {}
        # A client that sends `pi/` requests can be sent `pi/` notifications.
        self.speaks_pi = client.abilities.speaks_pi
        self._shown: set[str] = set()

    def is_congested(self) -> bool:
        return self.client.connection.outlet.writer.is_congested()

    async def drain(self) -> None:
        await self.client.connection.outlet.drain()

    def notify(self, level: Level, message: str) -> None:
        self.client.notify(level, message)

    def transcript_changed(self, chat: Chat, version: int, patches: list[Patch], *, reset: bool) -> None:
        if self.client.abilities.transcript:
            self.client.send(messages.TranscriptChanged(chat.id, version, patches, reset))
        if file := self.chat_files.get(chat.id):
            file.blocks_changed(patches)
        self._refresh(chat.transcript_uri)

    def state_changed(self, chat: Chat, version: int, state: ChatState) -> None:
        if self.speaks_pi:
            self.client.send(messages.StateChanged(chat.id, version, state))
        if file := self.chat_files.get(chat.id):
            file.state_changed(state)
        self.progress.update(chat.id, state.activity)
        self.hints.state_changed(chat, state)

    def review_changed(self, chat: Chat, changed: list[ChangedFile], settled: list[str]) -> None:
        if self.speaks_pi:
            self.client.send(messages.ReviewChanged(chat.id, changed, settled))
        for file in changed:
            self._refresh(file.base_uri)
        if chat_file := self.chat_files.get(chat.id):
            chat_file.update()
        self.hints.review_changed(chat)

    def chat_closed(self, chat: Chat) -> None:
        if file := self.chat_files.pop(chat.id, None):
            file.close()
        self.read_uris = {key: uri for key, uri in self.read_uris.items() if f"/{chat.id}/" not in key}
        self._shown.discard(chat.id)

    def pick(self, chat: Chat, topic: Topic) -> bool:
        if self.client.abilities.pick:
            self.client.send(messages.Pick(chat.id, topic))
        return self.client.abilities.pick

    async def diagnostics(self) -> list[ContextItem]:
        return wire.from_json(await self.client.call(messages.DiagnosticsParams()), messages.Diagnosed).items

    async def ask(self, chat: Chat, question: Block) -> str | None:
        if self.client.abilities.cards:
            raise NoDialog
        try:
            return await self._dialog(chat, question)
        except (ClientError, NoDialog):
            if not self.speaks_pi:
                if chat.id in self.chat_files:  # It may be hidden, or scrolled away.
                    self.notify("info", f"pi asks: {gist(question)} (answer with a code action)")
                self.client.tasks.spawn(self._chat_file(chat).show(focus=False))
            raise NoDialog from None

    async def show(self, chat: Chat, *, focus: bool) -> None:
        """Bring a chat into view. `focus` means that the user is about to type."""
        abilities = self.client.abilities
        chat.feed.catch_up()
        if abilities.transcript:
            self.client.send(messages.ShowChat(chat.id, focus))
        elif focus or chat.id in self.chat_files or not abilities.virtual_documents:
            await self._chat_file(chat).show(focus=focus)
        elif chat.id not in self._shown:
            self._shown.add(chat.id)
            await self.client.show_document(chat.transcript_uri, focus=False)

    async def _dialog(self, chat: Chat, question: Block) -> str | None:
        text = "\n".join(filter(None, [question.title, question.body]))
        if typed := question.input:
            if not self.client.abilities.input:
                raise NoDialog
            asked = messages.InputParams(text, typed.multiline, typed.placeholder, typed.prefill, chat.id, question.id)
            answer = await self.client.call(asked, None)
            return answer if isinstance(answer, str) else None
        params = {
            "type": types.MessageType.Info,
            "message": text,
            "actions": [{"title": action.title} for action in question.actions],
            "pi": {"chat": chat.id, "question": question.id},
        }
        chosen = await self.client.connection.call(types.WINDOW_SHOW_MESSAGE_REQUEST, params)
        return str(chosen.get("title")) if isinstance(chosen, dict) else None

    def chat_file_at(self, path: Path | None) -> ChatFile | None:
        return next((file for file in self.chat_files.values() if file.path == path), None)

    def _chat_file(self, chat: Chat) -> ChatFile:
        if chat.id not in self.chat_files:
            self.chat_files[chat.id] = ChatFile(chat, self.client)
        return self.chat_files[chat.id]

    def _refresh(self, uri: str) -> None:
        if self.client.abilities.virtual_documents and (known := self.read_uris.get(uri.rpartition("/")[0])):
            self.client.refresh(types.WORKSPACE_TEXT_DOCUMENT_CONTENT_REFRESH, known)
