"""JSON-RPC with the editor: reading its messages, writing ours, and matching its answers to our requests."""

import asyncio
import contextlib
import itertools
import logging
import re
from typing import Any, NamedTuple

import msgspec
from lsprotocol import types

from bridge.base import jsontext
from bridge.base.errors import Refusal
from bridge.base.pipes import Outlet
from bridge.lsp import stdio, wire

log = logging.getLogger(__name__)

_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_GONE = "the editor has gone"


class ClientError(Refusal):
    """The client answered a request with an error, or did not answer it."""


class Request(NamedTuple):
    id: int | str
    method: str
    params: object


class Notification(NamedTuple):
    method: str
    params: object


class UnreadableChange(NamedTuple):
    """A `didChange` that could not be read, so that our copy of that document is now wrong."""

    uri: str
    cause: str


Incoming = Request | Notification | UnreadableChange


class Connection:
    def __init__(self, outlet: Outlet) -> None:
        self.outlet = outlet
        self._ids = (f"pi-{number}" for number in itertools.count(1))
        self._awaited: dict[int | str, asyncio.Future[Any]] = {}
        self.has_hung_up = False

    def receive(self, body: bytes | stdio.Skipped) -> Incoming | None:
        """Read one message, and return it if it needs a handler. Answers and malformed messages end here."""
        if isinstance(body, stdio.Skipped):
            return self._refuse_skipped(body)
        try:
            message = jsontext.decode(body, _ANY)
        except ValueError as error:
            self.fail(None, types.ErrorCodes.ParseError, f"The message is not JSON: {error}")
            return None
        match message:
            case {"method": str(method), "id": int() | str() as request_id}:
                return Request(request_id, method, message.get("params"))
            case {"method": str(method)} if "id" not in message:
                return Notification(method, message.get("params"))
            case {"id": int() | str() as request_id, "error": dict(failure)}:
                self._resolve(request_id, error=str(failure.get("message")))
            case {"id": int() | str() as request_id} if "method" not in message:
                self._resolve(request_id, message.get("result"))
            case {"error": _}:
                pass  # An error must not be answered with another.
            case _:
                given_id = message.get("id") if isinstance(message, dict) else None
                cause = "A request needs a method, and an id that is an integer or a string."
                self.fail(given_id, types.ErrorCodes.InvalidRequest, cause)
        return None

    def notify(self, method: str, params: object = None) -> None:
        self.write(_with_params({"method": method}, params))

    async def call(self, method: str, params: object = None, seconds: float | None = None) -> Any:
        """Send a request, and return the client's result as JSON. Cancelling this cancels the request."""
        if self.has_hung_up:
            raise ClientError(_GONE)
        request_id = next(self._ids)
        answer = self._awaited[request_id] = asyncio.get_running_loop().create_future()
        self.write(_with_params({"id": request_id, "method": method}, params))
        try:
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            raise ClientError(f"the editor did not answer {method} within {seconds:g} s") from None
        finally:
            if self._awaited.pop(request_id, None):
                self.notify(types.CANCEL_REQUEST, {"id": request_id})

    def fail(self, request_id: object, code: types.ErrorCodes, message: str) -> None:
        self.write({"id": request_id, "error": {"code": code.value, "message": message}})

    def write(self, message: dict[str, Any]) -> None:
        self.outlet.writer.write(stdio.frame(jsontext.encode({"jsonrpc": "2.0", **message})))

    def hang_up(self) -> None:
        """The client has gone. Whoever waits for it, now or later, gets an error."""
        self.has_hung_up = True
        for request_id in list(self._awaited):
            self._resolve(request_id, error=_GONE)
            self.notify(types.CANCEL_REQUEST, {"id": request_id})

    def _resolve(self, request_id: int | str, result: object = None, *, error: str | None = None) -> None:
        answer = self._awaited.pop(request_id, None)
        if answer is None or answer.done():
            return
        if error is None:
            answer.set_result(result)
        else:
            answer.set_exception(ClientError(error))

    def _refuse_skipped(self, message: stdio.Skipped) -> UnreadableChange | None:
        log.warning(message.cause)
        with contextlib.suppress(ValueError):
            if found := re.search(rb'[{,]\s*"id"\s*:\s*(\d+|"[^"\\]*")', message.ends):
                self.fail(_ANY.decode(found[1]), types.ErrorCodes.InvalidRequest, message.cause)
            elif b"didChange" in message.ends and (found := re.search(rb'"uri"\s*:\s*("[^"]*")', message.ends)):
                return UnreadableChange(_ANY.decode(found[1]), message.cause)
        return None


def _with_params(message: dict[str, Any], params: object) -> dict[str, Any]:
    return message if params is None else {**message, "params": wire.to_json(params)}
