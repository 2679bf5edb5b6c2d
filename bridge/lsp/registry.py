"""The allowlist of what the server answers and sends. The reference and plugin types are made from it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)


class Handled(NamedTuple):
    """A handler, with the types of its params and its result. Its docstring is the documentation.

    It takes the server's state and `params`. One that reads a document at a position also takes `documents`, which are
    frozen as they were when its message arrived.
    """

    handler: Callable[..., Any]
    params: Any
    result: Any

    @property
    def takes_documents(self) -> bool:
        return "documents" in self.handler.__annotations__


class ForChat(NamedTuple):
    """Stands for params that are `chat` and the fields of one of pi's commands."""

    command: type


class ServerMessage(NamedTuple):
    method: str
    is_request: bool = False
    result: Any = None


REQUESTS: dict[str, Handled] = {}
COMMANDS: dict[str, Handled] = {}
# Methods of LSP itself.
FEATURES: dict[str, Handled] = {}
SENT: dict[type, ServerMessage] = {}


def request(method: str) -> Callable[[F], F]:
    """Marks the handler of a `pi/` request. Each is `async`, so that they all start in the order of their arrival."""
    return _into(REQUESTS, method)


def command(name: str) -> Callable[[F], F]:
    return _into(COMMANDS, name)


def feature(method: str) -> Callable[[F], F]:
    return _into(FEATURES, method)


def sent(method: str, *, is_request: bool = False, result: Any = None) -> Callable[[C], C]:
    """Marks the params of a message from the server."""

    def register(params: C) -> C:
        SENT[params] = ServerMessage(method, is_request, result)
        return params

    return register


def _into(table: dict[str, Handled], name: str) -> Callable[[F], F]:
    def register(handler: F) -> F:
        table[name] = Handled(handler, handler.__annotations__["params"], handler.__annotations__["return"])
        return handler

    return register
