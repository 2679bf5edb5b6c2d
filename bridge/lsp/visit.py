"""One editor's visit to the server, from `initialize` to `exit`."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from lsprotocol import types

from bridge import __version__
from bridge.base.errors import BadInput
from bridge.base.pipes import Outlet
from bridge.base.system import has_started_us, is_running
from bridge.chat.chats import Chats
from bridge.lasting.link import Link
from bridge.lasting.visiting import workspace_of
from bridge.lsp import messages, registry, stdio, wire
from bridge.lsp.capabilities import Abilities, server_capabilities
from bridge.lsp.connection import Connection, Incoming, Notification, Request, UnreadableChange
from bridge.lsp.dispatcher import Dispatcher
from bridge.lsp.handlers import configuration
from bridge.lsp.present import PresentEditor
from bridge.lsp.state import ServerState
from bridge.workspace import uris
from bridge.workspace.documents import Documents
from bridge.workspace.frozen import FrozenDocuments

log = logging.getLogger(__name__)

_PARENT_POLL_SECONDS = 1.0


@attrs.frozen
class _Folder:
    uri: str


@attrs.frozen
class _InitializeParams:
    """The params of `initialize` that we use."""

    capabilities: Any
    process_id: int | None = None
    workspace_folders: list[_Folder] = attrs.Factory(list)
    root_uri: str = ""
    root_path: str = ""
    initialization_options: Any = None


class Visit:
    def __init__(
        self,
        link: Link,
        present: PresentEditor,
        documents: Documents,
        chats: Chats,
        on_leaving: Callable[["Visit"], Awaitable[None]],
    ) -> None:
        """`on_leaving` is called at `shutdown`, and again when the connection ends."""
        self.link = link
        self._present = present
        self._documents = documents
        self._chats = chats
        self._on_leaving = on_leaving
        self._connection = Connection(Outlet(os.fdopen(link.output, "wb", buffering=0)))
        self._dispatcher = Dispatcher(self._connection)
        # Set by `initialize`.
        self._state: ServerState | None = None
        self._is_shut_down = False
        self._dispatcher.add(
            types.INITIALIZE, lambda raw: (wire.from_json(raw, _InitializeParams), workspace_of(raw)), self._initialize
        )
        self._listening = asyncio.create_task(self._listen())

    async def serve(self) -> None:
        """Serve until `exit`, the end of the editor's pipe, or the end of the editor or of the stand-in."""
        loop, lifeline = asyncio.get_running_loop(), self.link.lifeline
        if lifeline is not None:
            loop.add_reader(lifeline, self.end)
        await asyncio.wait([self._listening])
        if lifeline is not None:
            loop.remove_reader(lifeline)
        self._connection.hang_up()
        await self._on_leaving(self)

    def end(self) -> None:
        self._listening.cancel()

    def hang_up(self) -> None:
        self._connection.hang_up()

    def close(self) -> int:
        """Send what is left to send. Returns the exit code that the editor is to see. It blocks for a moment."""
        code = 0 if self._is_shut_down else 1
        self._connection.outlet.writer.close()
        self._connection.outlet.writer.join(0.5)
        self.link.tell_exit_code(code)
        return code

    async def _listen(self) -> None:
        async for body in stdio.incoming(self.link.first_message, self.link.input):
            try:
                if message := self._connection.receive(body):
                    self._handle(message)
            except Exception:
                log.exception("Failed to handle a message")

    def _handle(self, message: Incoming) -> None:
        if self._state:  # Not every client sends `initialized`.
            self._state.editor.start()
        if isinstance(message, Request):
            self._handle_request(message)
        elif isinstance(message, Notification) and message.method == types.EXIT:
            self.end()
        elif self._state and not self._is_shut_down:
            if isinstance(message, UnreadableChange):
                _forget_document(self._state, message)
            elif message.method not in (types.INITIALIZE, types.SHUTDOWN):
                self._handle_notification(self._state, message)

    def _handle_request(self, request: Request) -> None:
        if self._is_shut_down or (self._state and request.method == types.INITIALIZE):
            self._connection.fail(request.id, types.ErrorCodes.InvalidRequest, f"It is too late for {request.method}.")
        elif not self._state and request.method != types.INITIALIZE:
            self._connection.fail(request.id, types.ErrorCodes.ServerNotInitialized, "Send initialize first.")
        else:
            self._is_shut_down = request.method == types.SHUTDOWN
            self._dispatcher.request(request)

    def _handle_notification(self, state: ServerState, notification: Notification) -> None:
        try:
            self._dispatcher.notification(notification)
        except BadInput as error:
            log.warning("Ignored %s. %s", notification.method, error)
            match notification:
                case types.TEXT_DOCUMENT_DID_CHANGE, {"textDocument": {"uri": str(uri)}}:
                    _forget_document(state, UnreadableChange(uri, str(error)))

    def _initialize(self, params: _InitializeParams, workspace: Path) -> types.InitializeResult:
        abilities, chats = Abilities.of(params.capabilities), self._chats
        self._documents.count_as(abilities.encoding, lf_only=abilities.lf_only)
        state = self._state = ServerState(self._connection, abilities, self._documents, chats)
        for method, handled in (registry.FEATURES | registry.REQUESTS).items():
            self._dispatcher.add(method, partial(_arguments, state, method, handled), handled.handler)
        self._dispatcher.add(types.SHUTDOWN, lambda _: (), self._shut_down)
        self._present.arrive(state.client, state.editor, self.link.variables)
        root = params.root_uri or uris.to_uri(Path(params.root_path))
        roots = configuration.paths_of([folder.uri for folder in params.workspace_folders] or [root])
        with chats.new_editor(workspace, roots):
            configuration.apply_settings(state, params.initialization_options)
        if params.process_id and has_started_us(params.process_id, self.link.parent):
            # Any other id may be from outside a container.
            asyncio.get_running_loop().call_later(_PARENT_POLL_SECONDS, self._end_with, params.process_id)
        capabilities = server_capabilities(abilities, registry.COMMANDS)
        return types.InitializeResult(capabilities, types.ServerInfo("pi-bridge", __version__))

    def _end_with(self, editor: int) -> None:
        """End when the editor has gone, even if a child of it holds its pipe open."""
        if not is_running(editor):
            self.end()
        elif not self._listening.done():
            asyncio.get_running_loop().call_later(_PARENT_POLL_SECONDS, self._end_with, editor)

    async def _shut_down(self) -> None:
        await self._on_leaving(self)


def _arguments(state: ServerState, method: str, handled: registry.Handled, raw: object) -> tuple[object, ...]:
    """A handler's arguments, made when its message arrives."""
    if method in registry.REQUESTS and method != "pi/setFileEncoding":  # That one says nothing about chats.
        state.editor.speaks_pi = True
    params: object
    if isinstance(handled.params, registry.ForChat):
        params = wire.from_json(raw, messages.ChatParams).chat, wire.from_json(raw, handled.params.command)
    else:
        params = wire.from_json({} if raw is None else raw, handled.params)
    return (state, params, FrozenDocuments(state.documents)) if handled.takes_documents else (state, params)


def _forget_document(state: ServerState, change: UnreadableChange) -> None:
    """Drop our copy of a document that has gone wrong, so that it is never written anywhere."""
    state.documents.closed(change.uri)
    what = f"pi sees {change.uri} as it is on disk until you open it again."
    state.client.notify("warning", f"{what} A change to it could not be read. {change.cause}")
