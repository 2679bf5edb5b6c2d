"""Whichever editor is there now. It is the chats' `Editor` and the workspace's `BufferHost`, which outlast editors.

With none, what is sent is dropped, what is asked is refused, and a dialog waits for the next.
"""

import asyncio
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from bridge.changes.changed_files import ChangedFile
from bridge.chat.attention import News
from bridge.chat.choices import Topic
from bridge.chat.state import ChatState
from bridge.lsp.client import Client
from bridge.lsp.connection import ClientError
from bridge.lsp.editor import LspEditor
from bridge.lsp.languages import RelayedLanguages
from bridge.lsp.login import ClientLogin
from bridge.panel.drafts import ContextItem
from bridge.panel.extension_ui import Level
from bridge.panel.questions import NoDialog
from bridge.tools.commands.environment import Variables
from bridge.transcript.blocks import Block, Patch
from bridge.workspace.disk import Stamp
from bridge.workspace.notebooks import CellEdit, Notebook
from bridge.workspace.positions import TextEdit

_ABSENT = "The user's editor is closed at the moment."


class PresentEditor:
    def __init__(self) -> None:
        self._client: Client | None = None
        self._editor: LspEditor | None = None
        # How the variables of the editor's own server would have differed from ours.
        self._variables: Variables = {}
        self._next_change: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def arrive(self, client: Client, editor: LspEditor, variables: Mapping[str, str] | None) -> None:
        theirs = os.environ if variables is None else variables
        names = [name for name in {*theirs, *os.environ} if theirs.get(name) != os.environ.get(name)]
        self._variables = {name: theirs.get(name) for name in names}
        self._change_to(client, editor)

    def leave(self) -> None:
        if self._editor:
            self._editor.close()
        self._change_to(None, None)

    def _change_to(self, client: Client | None, editor: LspEditor | None) -> None:
        self._client, self._editor = client, editor
        self._next_change.set_result(None)
        self._next_change = asyncio.get_running_loop().create_future()

    def _require_client(self) -> Client:
        if not self._client:
            raise ClientError(_ABSENT)
        return self._client

    def _require_editor(self) -> LspEditor:
        if not self._editor:
            raise ClientError(_ABSENT)
        return self._editor

    # For the chats

    @property
    def has_diagnostics(self) -> bool:
        return self._client is not None and self._client.abilities.diagnostics

    @property
    def languages(self) -> RelayedLanguages | None:
        return RelayedLanguages(self._require_client) if self._client and self._client.abilities.languages else None

    @property
    def login(self) -> ClientLogin | None:
        return ClientLogin(self._client) if self._client else None

    def is_congested(self) -> bool:
        return self._client is not None and self._client.connection.outlet.writer.is_congested()

    async def drain(self) -> None:
        if self._client:
            await self._client.connection.outlet.drain()

    def notify(self, level: Level, message: str) -> None:
        if self._client:
            self._client.notify(level, message)

    def transcript_changed(self, chat_id: str, version: int, patches: list[Patch], *, reset: bool) -> None:
        if self._editor:
            self._editor.transcript_changed(chat_id, version, patches, reset=reset)

    def state_changed(self, chat_id: str, version: int, state: ChatState) -> None:
        if self._editor:
            self._editor.state_changed(chat_id, version, state)

    def review_changed(self, chat_id: str, changed: list[ChangedFile], gone: list[str]) -> None:
        if self._editor:
            self._editor.review_changed(chat_id, changed, gone)

    def chat_closed(self, chat_id: str) -> None:
        if self._editor:
            self._editor.chat_closed(chat_id)

    def chats_changed(self) -> None:
        if self._editor:
            self._editor.chats_changed()

    def open_picker(self, chat_id: str, topic: Topic) -> bool:
        return self._editor is not None and self._editor.open_picker(chat_id, topic)

    def shows(self, chat_id: str) -> bool:
        return self._editor is not None and self._editor.shows(chat_id)

    def bring_into_view(self, chat_id: str) -> None:
        if self._editor:
            self._editor.bring_into_view(chat_id)

    def tell(self, news: News) -> None:
        if self._editor:
            self._editor.tell(news)

    async def diagnostics(self) -> list[ContextItem]:
        return await self._require_editor().diagnostics()

    async def environment(self) -> Variables:
        return self._variables | await self._require_editor().environment()

    async def terminal_text(self, *, is_preview: bool) -> str | None:
        return await self._require_editor().terminal_text(is_preview=is_preview)

    async def show_dialog(self, chat_id: str, question: Block) -> str | None:
        """Each editor is offered the question once. If none shows a dialog, this ends only by being cancelled."""
        while True:
            change = self._next_change
            if self._editor:
                with contextlib.suppress(NoDialog):
                    return await self._editor.show_dialog(chat_id, question)
            await asyncio.shield(change)

    # For the workspace

    @property
    def can_edit(self) -> bool:
        return self._client is not None and self._client.can_edit

    @property
    def can_save(self) -> bool:
        return self._client is not None and self._client.can_save

    @property
    def checks_versions(self) -> bool:
        return self._client is not None and self._client.checks_versions

    async def apply_edit(self, uri: str, version: int | None, edits: list[TextEdit]) -> str | None:
        return await self._client.apply_edit(uri, version, edits) if self._client else _ABSENT

    async def save(self, uri: str, *, overwrite: bool, stamp: Stamp | None) -> None:
        await self._require_client().save(uri, overwrite=overwrite, stamp=stamp)

    def accept_file(self, uri: str, stamp: Stamp) -> None:
        if self._client:
            self._client.accept_file(uri, stamp)

    async def reload(self, uri: str) -> str | None:
        return await self._client.reload(uri) if self._client else None

    async def notebook(self, path: Path) -> Notebook | None:
        return await self._client.notebook(path) if self._client else None

    async def edit_notebook(self, path: Path, edits: list[CellEdit]) -> bool:
        return self._client is not None and await self._client.edit_notebook(path, edits)
