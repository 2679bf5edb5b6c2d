"""The client, for those who need only to send to it."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from lsprotocol import types

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.lsp import messages, registry, wire
from bridge.lsp.capabilities import Abilities
from bridge.lsp.connection import ClientError, Connection
from bridge.panel.extension_ui import Level
from bridge.workspace import uris
from bridge.workspace.disk import Stamp
from bridge.workspace.notebooks import CellEdit, Notebook
from bridge.workspace.positions import Position, Range, TextEdit

ANSWER_SECONDS = 30.0
_REPEAT_SECONDS = 0.05
_MESSAGE_TYPES = {
    "info": types.MessageType.Info,
    "warning": types.MessageType.Warning,
    "error": types.MessageType.Error,
}


class Client:
    def __init__(self, connection: Connection, abilities: Abilities) -> None:
        self.connection = connection
        self.abilities = abilities
        self.can_edit = abilities.apply_edit
        self.can_save = abilities.save
        self.checks_versions = abilities.versioned_edits
        self.tasks = Tasks(lambda refusal: self.notify("error", str(refusal)))
        # Work that is under way, and whether it was asked for again meanwhile.
        self._repeating: dict[object, bool] = {}

    def send(self, params: object) -> None:
        self.connection.notify(registry.SENT[type(params)].method, params)

    async def call(self, params: object, seconds: float | None = ANSWER_SECONDS) -> Any:
        return await self.connection.call(registry.SENT[type(params)].method, params, seconds)

    def notify(self, level: Level, message: str) -> None:
        self.connection.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(_MESSAGE_TYPES[level], message))

    def coalesce(self, key: object, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Do the work now, or once more when it has ended, however often it is asked for until then."""

        async def repeat() -> None:
            try:
                while self._repeating[key]:
                    self._repeating[key] = False
                    await work()
                    await asyncio.sleep(_REPEAT_SECONDS)
            finally:
                del self._repeating[key]

        if key not in self._repeating:
            self.tasks.spawn(repeat())
        self._repeating[key] = True

    def refresh(self, method: str, uri: str | None = None) -> None:
        async def ask() -> None:
            with contextlib.suppress(ClientError):
                await self.connection.call(method, {"uri": uri} if uri else None, ANSWER_SECONDS)

        self.coalesce((method, uri), ask)

    async def show_document(self, uri: str, *, focus: bool, cursor: Position | None = None) -> bool:
        if not self.abilities.show_document:
            return False
        params = {"uri": uri, "takeFocus": focus, **({"selection": Range(cursor, cursor)} if cursor else {})}
        try:
            result = await self.connection.call(types.WINDOW_SHOW_DOCUMENT, params, ANSWER_SECONDS)
        except ClientError:
            return False
        return isinstance(result, dict) and result.get("success") is True

    async def apply_edit(self, uri: str, version: int | None, edits: list[TextEdit]) -> str | None:
        edit: dict[str, object] = {"changes": {uri: edits}}
        if self.abilities.versioned_edits:
            edit = {"documentChanges": [{"textDocument": {"uri": uri, "version": version}, "edits": edits}]}
        try:
            result = await self.connection.call(types.WORKSPACE_APPLY_EDIT, {"label": "pi", "edit": edit})
        except ClientError as error:
            return str(error)
        if isinstance(result, dict) and result.get("applied") is False:
            return str(result.get("failureReason") or "it refused")
        return None

    async def save(self, uri: str, *, overwrite: bool, stamp: Stamp | None) -> None:
        await self.call(messages.SaveParams(uri, overwrite, _stamp_text(stamp) if stamp else None))

    async def notebook(self, path: Path) -> Notebook | None:
        answer = await self.call(messages.GetNotebookParams(uris.to_uri(path))) if self.abilities.notebooks else None
        return wire.from_json(answer, Notebook) if answer else None

    async def edit_notebook(self, path: Path, edits: list[CellEdit]) -> bool:
        return await self.call(messages.EditNotebookParams(uris.to_uri(path), edits)) is True

    def accept_file(self, uri: str, stamp: Stamp) -> None:
        self.send(messages.AcceptFile(uri, _stamp_text(stamp)))

    async def reload(self, uri: str) -> str | None:
        with contextlib.suppress(Refusal):
            if isinstance(saved_text := await self.call(messages.ReloadParams(uri)), str):
                return saved_text
        return None


def _stamp_text(stamp: Stamp) -> str:
    return f"{stamp.modified}:{stamp.size}"
