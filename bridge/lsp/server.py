"""The server's life, from `initialize` to its exit."""

import asyncio
import contextlib
import logging
import os
import signal
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from lsprotocol import types

from bridge import __version__
from bridge.base.errors import BadInput
from bridge.base.pipes import Outlet
from bridge.lsp import messages, registry, stdio, wire
from bridge.lsp.capabilities import Abilities, server_capabilities
from bridge.lsp.connection import Connection, Incoming, Notification, Request, UnreadableChange
from bridge.lsp.dispatcher import Dispatcher
from bridge.lsp.handlers import configuration
from bridge.lsp.state import ServerState
from bridge.pi.pool import Pool
from bridge.workspace import uris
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


class Server:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._connection = Connection(Outlet(stdio.claim_stdout()))
        self._dispatcher = Dispatcher(self._connection)
        # Set by `initialize`.
        self._state: ServerState | None = None
        self._is_shut_down = False
        self._listening: asyncio.Task[None]
        self._dispatcher.add(types.INITIALIZE, lambda raw: (wire.from_json(raw, _InitializeParams),), self._initialize)

    async def serve(self) -> int:
        """Serve until `exit`, SIGTERM, or the end of stdin or of the editor. Returns the exit code."""
        loop, self._listening = asyncio.get_running_loop(), asyncio.create_task(self._listen())
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(self._exit))
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._listening
        finally:
            self._connection.hang_up()
            await self._close_chats()
            self._connection.outlet.writer.close()
            self._connection.outlet.writer.join(0.5)
        return 0 if self._is_shut_down else 1

    async def _listen(self) -> None:
        async for body in stdio.incoming():
            try:
                if message := self._connection.receive(body):
                    self._handle(message)
            except Exception:
                log.exception("Failed to handle a message")

    def _handle(self, message: Incoming) -> None:
        if isinstance(message, Request):
            self._handle_request(message)
        elif isinstance(message, Notification) and message.method == types.EXIT:
            self._exit()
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

    def _initialize(self, params: _InitializeParams) -> types.InitializeResult:
        abilities = Abilities.of(params.capabilities)
        state = self._state = ServerState(self._connection, abilities, self._pool)
        for method, handled in (registry.FEATURES | registry.REQUESTS).items():
            self._dispatcher.add(method, partial(_arguments, state, method, handled), handled.handler)
        self._dispatcher.add(types.SHUTDOWN, lambda _: (), self._close_chats)
        root = params.root_uri or uris.to_uri(Path(params.root_path))
        folders = [folder.uri for folder in params.workspace_folders] or [root]
        state.chats.change_roots(configuration.paths_of(folders), [])
        configuration.apply_settings(state, params.initialization_options)
        if params.process_id == os.getppid():  # Any other id may be from outside a container.
            self._exit_with_parent(params.process_id)
        capabilities = server_capabilities(abilities, registry.COMMANDS)
        return types.InitializeResult(capabilities, types.ServerInfo("pi-bridge", __version__))

    def _exit(self) -> None:
        self._listening.cancel()

    def _exit_with_parent(self, parent: int) -> None:
        """Exit when the editor has gone, even if a child of it holds our stdin open."""
        if os.getppid() == parent:
            asyncio.get_running_loop().call_later(_PARENT_POLL_SECONDS, self._exit_with_parent, parent)
        else:
            self._exit()

    async def _close_chats(self) -> None:
        if self._state:
            await self._state.chats.close_all()
        await self._pool.close()


def _arguments(state: ServerState, method: str, handled: registry.Handled, raw: object) -> tuple[object, ...]:
    """A handler's arguments, made when its message arrives."""
    if method in registry.REQUESTS:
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
