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
from bridge.base.pipes import Outlet
from bridge.chat.state import Problem
from bridge.lsp import registry, stdio, wire

log = logging.getLogger(__name__)

_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_GONE = "the editor has gone"
_ANSWERED = object()


class ClientError(Refusal):
    """The client answered a request with an error."""


def to_error(refusal: Refusal) -> JsonRpcException:
    code = types.ErrorCodes.InvalidParams if isinstance(refusal, BadInput) else types.LSPErrorCodes.RequestFailed
    data = wire.to_json(Problem.of(refusal)) if isinstance(refusal, SetupProblem) else None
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

    def receive(self, body: bytes | stdio.Skipped) -> None:
        if isinstance(body, stdio.Skipped):
            self._refuse_skipped(body)
            return
        try:
            message = jsontext.decode(body, _ANY)
        except ValueError as error:
            self._fail(None, types.ErrorCodes.ParseError, f"The message is not JSON: {error}")
            return
        match message:
            case {"method": str(method), "id": int() | str() as request_id}:
                self._request(request_id, method, message.get("params"))
            case {"method": str(method)} if "id" not in message:
                self._notification(method, message.get("params"))
            case {"id": int() | str() as request_id, "error": dict(failure)}:
                self._handle_response(request_id, None, types.ResponseError(0, str(failure.get("message"))))
            case {"id": int() | str() as request_id} if "method" not in message:
                self._handle_response(request_id, message.get("result"))
            case {"error": _}:
                pass
            case _:
                given_id = message.get("id") if isinstance(message, dict) else None
                cause = "A request needs a method, and an id that is an integer or a string."
                self._fail(given_id, types.ErrorCodes.InvalidRequest, cause)

    def answer_now(self, result: object) -> object:
        """For an async handler to return. pygls would answer a turn of the loop later, behind newer patches."""
        if self.msg_id is not None:
            self._write({"id": self.msg_id, "result": wire.to_json(result)})
        return _ANSWERED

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
        if (self.is_initialized and method != types.INITIALIZE) or method == types.EXIT:
            try:
                self.handle_message(JsonRPCNotification(method, "2.0", self._typed(method, params)))
            except BadInput as error:
                log.warning("Ignored %s. %s", method, error)
                match method, params:
                    case types.TEXT_DOCUMENT_DID_CHANGE, {"textDocument": {"uri": str(uri)}}:
                        self._lose_track_of(uri, str(error))

    def _typed(self, method: str, params: object) -> object:
        if method == types.CANCEL_REQUEST:
            return wire.from_json(params, types.CancelParams)
        kind = registry.FEATURES[method].params if method in registry.FEATURES else None
        return wire.from_json(params or {}, kind) if kind else params

    def _refuse_skipped(self, message: stdio.Skipped) -> None:
        log.warning(message.cause)
        with contextlib.suppress(ValueError):
            if found := re.search(rb'[{,]\s*"id"\s*:\s*(\d+|"[^"\\]*")', message.ends):
                self._fail(_ANY.decode(found[1]), types.ErrorCodes.InvalidRequest, message.cause)
            elif b"didChange" in message.ends and (found := re.search(rb'"uri"\s*:\s*("[^"]*")', message.ends)):
                self._lose_track_of(_ANY.decode(found[1]), message.cause)

    def _lose_track_of(self, uri: str, cause: str) -> None:
        """Our copy of that document is now wrong, and must never be written anywhere."""
        self._notification(types.TEXT_DOCUMENT_DID_CLOSE, {"textDocument": {"uri": uri}})
        text = f"pi sees {uri} as it is on disk until you open it again. A change to it could not be read. {cause}"
        self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(types.MessageType.Warning, text))

    def _fail(self, request_id: object, code: types.ErrorCodes, message: str) -> None:
        self._write({"id": request_id, "error": {"code": code.value, "message": message}})

    def _send_data(self, data: Any) -> None:
        if isinstance(data, JsonRPCResponseMessage):
            if data.result is not _ANSWERED:
                self._write({"id": data.id, "result": wire.to_json(data.result)})
        elif isinstance(data, types.ResponseErrorMessage):
            self._write({"id": data.id, "error": wire.to_json(data.error)})
        else:
            message = {"id": data.id} if isinstance(data, JsonRPCRequestMessage) else {}
            params = {} if data.params is None else {"params": wire.to_json(data.params)}
            self._write({**message, "method": data.method, **params})

    def _write(self, message: dict[str, Any]) -> None:
        self.outlet.writer.write(stdio.frame(jsontext.encode({"jsonrpc": "2.0", **message})))
