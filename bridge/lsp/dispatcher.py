"""Getting each of the editor's messages to its handler, and exactly one answer back for each request.

A message is handled in two steps. On arrival, its params are converted and, if its handler asks for them, the open
documents are frozen. Then pygls runs the handler: a plain one at once, and an `async` one as a task that the editor can
cancel. Tasks start in the order of their requests, but later changes to documents may have been applied by then, which
is why a handler that uses positions takes them from its frozen `documents`.

Only pygls's public names are used. It writes errors to a writer of ours. Results are written here, the moment that a
handler returns: pygls would write them a turn of the event loop later, behind patches that follow on from them.
"""

import contextlib
import inspect
import json
import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCNotification, JsonRPCProtocol, JsonRPCRequestMessage
from pygls.server import JsonRPCServer

from bridge.base.errors import BadInput, Refusal, SetupProblem
from bridge.conversation.facts import Problem
from bridge.lsp import wire
from bridge.lsp.connection import Connection, Notification, Request

log = logging.getLogger(__name__)

# Turns a message's params into its handler's arguments. Raises BadInput.
OnArrival = Callable[[Any], tuple[Any, ...]]


class _Arrived(NamedTuple):
    """What pygls passes to a handler in place of the params."""

    request_id: int | str | None
    arguments: tuple[Any, ...]


class _Pygls(JsonRPCServer):
    def report_server_error(self, error: Exception, source: object) -> None:
        """Do nothing: failures are logged where they happen, and requests are answered with them."""


class _ErrorWriter(NamedTuple):
    """Takes pygls's responses. Those with a result only repeat an answer that was written already."""

    connection: Connection

    def write(self, data: bytes) -> None:
        response = json.loads(data)
        if "error" in response:
            self.connection.write(response)

    def close(self) -> None:
        """Do nothing: the server closes the pipe when it exits."""


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._on_arrival: dict[str, OnArrival] = {}
        self._pygls = _Pygls(JsonRPCProtocol, lambda: wire.standard)
        self._pygls.protocol.set_writer(_ErrorWriter(connection), include_headers=False)

    def add(self, method: str, on_arrival: OnArrival, handler: Callable[..., Any]) -> None:
        async def run_as_task(arrived: _Arrived) -> None:
            with _as_lsp_error():
                self._answer(arrived, await handler(*arrived.arguments))

        def run_at_once(arrived: _Arrived) -> None:
            with _as_lsp_error():
                self._answer(arrived, handler(*arrived.arguments))

        self._on_arrival[method] = on_arrival
        self._pygls.feature(method)(run_as_task if inspect.iscoroutinefunction(handler) else run_at_once)

    def request(self, request: Request) -> None:
        try:
            arrived = _Arrived(request.id, self._arguments(request))
        except BadInput as error:
            self._connection.fail(request.id, types.ErrorCodes.InvalidParams, str(error))
        else:
            self._pygls.protocol.handle_message(JsonRPCRequestMessage(request.id, request.method, "2.0", arrived))

    def notification(self, notification: Notification) -> None:
        """Pass a notification to its handler. Raises BadInput if its params are wrong: it cannot be answered."""
        params: object
        if notification.method == types.CANCEL_REQUEST:
            params = wire.from_json(notification.params, types.CancelParams)
        else:
            params = _Arrived(None, self._arguments(notification))
        self._pygls.protocol.handle_message(JsonRPCNotification(notification.method, "2.0", params))

    def _arguments(self, message: Request | Notification) -> tuple[Any, ...]:
        on_arrival = self._on_arrival.get(message.method)
        return on_arrival(message.params) if on_arrival else ()

    def _answer(self, arrived: _Arrived, result: object) -> None:
        if arrived.request_id is not None:
            self._connection.write({"id": arrived.request_id, "result": wire.to_json(result)})


@contextlib.contextmanager
def _as_lsp_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        code = types.ErrorCodes.InvalidParams if isinstance(refusal, BadInput) else types.LSPErrorCodes.RequestFailed
        data = wire.to_json(Problem.of(refusal)) if isinstance(refusal, SetupProblem) else None
        raise JsonRpcException(str(refusal), code.value, data) from refusal
    except Exception as error:
        log.exception("A handler failed")
        raise JsonRpcException(f"pi-bridge failed: {error!r}", types.ErrorCodes.InternalError.value) from error
