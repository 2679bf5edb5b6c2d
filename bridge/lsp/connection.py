"""pygls's protocol, changed so that every request is answered and no nested object passes for one."""

import asyncio
import contextlib
import logging
import re
import uuid
from typing import Any

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    LanguageServerProtocol,
)

from bridge.base import jsontext
from bridge.base.errors import BadInput, Refusal, SetupProblem
from bridge.base.limits import EDITOR_MESSAGE_BYTES, MIB
from bridge.base.pipes import Outlet
from bridge.lsp import stdio, wire

log = logging.getLogger(__name__)

_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_GONE = "the editor has gone"
_TOO_LARGE = f"The message is larger than pi-bridge's limit of {EDITOR_MESSAGE_BYTES // MIB} MiB."


class ClientError(Refusal):
    """The client answered a request with an error."""


def to_error(refusal: Refusal) -> JsonRpcException:
    code = types.ErrorCodes.InvalidParams if isinstance(refusal, BadInput) else types.LSPErrorCodes.RequestFailed
    data = {"command": refusal.command} if isinstance(refusal, SetupProblem) else None
    return JsonRpcException(str(refusal), code.value, data)


class Connection(LanguageServerProtocol):
    outlet: Outlet
    is_initialized = False
    _has_hung_up = False

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def begin_shutdown(self) -> None:
        self._shutdown = True

    def hang_up(self) -> None:
        """The client has gone. Whoever waits for it, now or later, gets an error."""
        self._has_hung_up = True
        for request_id in list(self._result_types):
            self._handle_response(request_id, None, types.ResponseError(0, _GONE))

    def receive(self, body: bytes | stdio.Oversized) -> None:
        if isinstance(body, stdio.Oversized):
            self._refuse_oversized(body)
            return
        try:
            message = jsontext.decode(body, _ANY)
        except ValueError as error:
            self._fail(None, types.ErrorCodes.ParseError, f"The message is not JSON: {error}")
            return
        match message:
            case {"method": str(method), "id": int() | str() as request_id}:
                self._request(request_id, method, message.get("params"))
            case {"method": str(method)}:
                self._notification(method, message.get("params"))
            case {"id": int() | str() as request_id, "error": dict(failure)}:
                self._handle_response(request_id, None, types.ResponseError(0, str(failure.get("message"))))
            case {"id": int() | str() as request_id} if "method" not in message:
                self._handle_response(request_id, message.get("result"))
            case {"error": _}:
                pass
            case _:
                given_id = message.get("id") if isinstance(message, dict) else None
                self._fail(given_id, types.ErrorCodes.InvalidRequest, "The message has no method.")

    async def call(self, method: str, params: object = None, seconds: float | None = None) -> Any:
        """The client's result, as JSON. Cancelling this cancels the request."""
        if self._has_hung_up:
            raise ClientError(_GONE)
        request_id = uuid.uuid4().hex
        future = self.send_request(method, params, msg_id=request_id)
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(future)
        except JsonRpcException as error:
            raise ClientError(error.message) from error
        except TimeoutError:
            raise ClientError(f"the editor did not answer {method} within {seconds:g} s") from None
        finally:
            if future.cancel():
                self.notify(types.CANCEL_REQUEST, {"id": request_id})

    def get_message_type(self, method: str) -> None:
        """Envelopes are plain; params are converted once, by `wire`."""

    def get_result_type(self, method: str) -> None:
        pass

    def _request(self, request_id: int | str, method: str, params: object) -> None:
        if self._shutdown or (self.is_initialized and method == types.INITIALIZE):
            self._fail(request_id, types.ErrorCodes.InvalidRequest, f"It is too late for {method}.")
        elif not self.is_initialized and method != types.INITIALIZE:
            self._fail(request_id, types.ErrorCodes.ServerNotInitialized, "Send initialize first.")
        else:
            try:
                self.handle_message(JsonRPCRequestMessage(request_id, method, "2.0", self._typed(method, params)))
            except BadInput as error:
                self._fail(request_id, types.ErrorCodes.InvalidParams, str(error))

    def _notification(self, method: str, params: object) -> None:
        if self.is_initialized or method == types.EXIT:
            try:
                self.handle_message(JsonRPCNotification(method, "2.0", self._typed(method, params)))
            except BadInput as error:
                log.warning("Ignored %s. %s", method, error)

    def _typed(self, method: str, params: object) -> object:
        is_handled = method in self.fm.features or method in self.fm.builtin_features or method == types.CANCEL_REQUEST
        kind = types.METHOD_TO_TYPES[method][2] if is_handled and method in types.METHOD_TO_TYPES else None
        return wire.from_json(params or {}, kind) if isinstance(kind, type) else params

    def _refuse_oversized(self, message: stdio.Oversized) -> None:
        log.warning(_TOO_LARGE)
        edges = message.head + message.tail
        if found := re.search(rb'[{,]\s*"id"\s*:\s*(\d+|"[^"\\]*")', edges):
            self._fail(_ANY.decode(found[1]), types.ErrorCodes.InvalidRequest, _TOO_LARGE)
        elif b"didChange" in edges and (found := re.search(rb'"uri"\s*:\s*("[^"]*")', edges)):
            # Our copy of that document is now wrong, and must never be written anywhere.
            with contextlib.suppress(ValueError):
                self._notification(types.TEXT_DOCUMENT_DID_CLOSE, {"textDocument": {"uri": _ANY.decode(found[1])}})

    def _fail(self, request_id: object, code: types.ErrorCodes, message: str) -> None:
        self._write({"id": request_id, "error": {"code": code.value, "message": message}})

    def _send_data(self, data: Any) -> None:
        if isinstance(data, JsonRPCResponseMessage):
            self._write({"id": data.id, "result": wire.to_json(data.result)})
        elif isinstance(data, types.ResponseErrorMessage):
            self._write({"id": data.id, "error": wire.to_json(data.error)})
        else:
            message = {"id": data.id} if isinstance(data, JsonRPCRequestMessage) else {}
            params = {} if data.params is None else {"params": wire.to_json(data.params)}
            self._write({**message, "method": data.method, **params})

    def _write(self, message: dict[str, Any]) -> None:
        self.outlet.writer.write(stdio.frame(jsontext.encode({"jsonrpc": "2.0", **message})))
