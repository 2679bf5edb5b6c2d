"""Putting the server together, and its life from `initialize` to its exit."""

import asyncio
import contextlib
import functools
import inspect
import logging
import os
import signal
from collections.abc import Callable, Generator
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from bridge import __version__
from bridge.base.errors import Refusal
from bridge.base.pipes import Outlet
from bridge.base.state_dir import state_dir
from bridge.chat.chats import Chats
from bridge.lsp import handlers, messages, registry, stdio, wire  # noqa: F401 (handlers fills the registry)
from bridge.lsp.capabilities import Abilities
from bridge.lsp.client import Client
from bridge.lsp.connection import Connection, to_error
from bridge.lsp.editor import LspEditor
from bridge.pi.pool import Pool
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal

log = logging.getLogger(__name__)

_PARENT_POLL_SECONDS = 1.0


class Server(LanguageServer):
    protocol: Connection
    # These exist from `initialize` on, and no other handler runs before it.
    client: Client
    editor: LspEditor
    documents: Documents
    chats: Chats

    def __init__(self, pool: Pool) -> None:
        super().__init__("pi-bridge", __version__, protocol_cls=Connection, converter_factory=lambda: wire.standard)
        self.pool = pool
        self._listening: asyncio.Task[None]
        # pygls's own would keep a second copy of each document, with lines split at too many characters.
        self.protocol.fm.builtin_features.clear()
        for method, (handler, _, _) in registry.FEATURES.items():
            self.feature(method)(self._answering(handler, lambda params: params))
        for method, (handler, kind, _) in registry.REQUESTS.items():
            self.feature(method)(self._answering(handler, functools.partial(self._pi_params, kind)))

    async def serve(self) -> int:
        """Until `exit`, SIGTERM, or the end of stdin or of the editor. Returns the exit code."""
        self.protocol.outlet = outlet = Outlet(stdio.claim_stdout())
        loop, self._listening = asyncio.get_running_loop(), asyncio.create_task(self._listen())
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(self.exit))
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self._listening
        finally:
            self.protocol.hang_up()
            await self.close_chats()
            outlet.writer.close()
            outlet.writer.join(0.5)
        return 0 if self.protocol.is_shut_down else 1

    def assemble(self, abilities: Abilities) -> None:
        self.client = Client(self.protocol, abilities)
        self.editor = LspEditor(self.client)
        self.documents = Documents(abilities.encoding, lf_only=abilities.lf_only)
        files = self.files = Files(
            self.documents, self.client, Journal(state_dir), functools.partial(self.client.notify, "warning")
        )
        self.chats = Chats(self.editor, files, self.pool)
        self.protocol.is_initialized = True

    def exit(self) -> None:
        self._listening.cancel()

    def exit_with_parent(self, parent: int) -> None:
        """A child of the editor may hold our stdin open after the editor has gone."""
        if os.getppid() == parent:
            asyncio.get_running_loop().call_later(_PARENT_POLL_SECONDS, self.exit_with_parent, parent)
        else:
            self.exit()

    async def close_chats(self) -> None:
        if self.protocol.is_initialized:
            await self.chats.close_all()
        await self.pool.close()

    def report_server_error(self, error: Exception, source: object) -> None:
        """Failures are logged where they happen, and requests are answered with them."""

    async def _listen(self) -> None:
        async for message in stdio.incoming():
            try:
                self.protocol.receive(message)
            except Exception:
                log.exception("Failed to handle a message")
            # A handler, and the task that it starts, read their buffers before the next change is applied.
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    def _pi_params(self, kind: Any, params: object) -> object:
        self.editor.speaks_pi = True
        if isinstance(kind, registry.ForChat):
            return wire.from_json(params, messages.ChatParams).chat, wire.from_json(params, kind.command)
        return wire.from_json({} if params is None else params, kind)

    def _answering(self, handler: Callable[..., Any], convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        async def answer_later(params: Any) -> Any:
            with _as_lsp_error():
                return self.protocol.answer_now(await handler(self, convert(params)))

        def answer(params: Any) -> Any:
            with _as_lsp_error():
                return handler(self, convert(params))

        return answer_later if inspect.iscoroutinefunction(handler) else answer


@contextlib.contextmanager
def _as_lsp_error() -> Generator[None, None, None]:
    try:
        yield
    except Refusal as refusal:
        raise to_error(refusal) from refusal
    except Exception as error:
        log.exception("A handler failed")
        raise JsonRpcException(f"pi-bridge failed: {error!r}", types.ErrorCodes.InternalError.value) from error
