"""The allowlist of what the server answers and sends. The reference and plugin types are made from it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)


class Handled(NamedTuple):
    """The handler takes the server and `params`, and its docstring is the documentation."""

    handler: Callable[..., Any]
    params: Any
    result: Any


class ForChat(NamedTuple):
    """As params: `chat`, and the fields of one of pi's commands."""

    command: type


class Sent(NamedTuple):
    method: str
    is_request: bool = False
    result: Any = None


REQUESTS: dict[str, Handled] = {}
COMMANDS: dict[str, Handled] = {}
# Methods of LSP itself.
FEATURES: dict[str, Handled] = {}
SENT: dict[type, Sent] = {}


def request(method: str) -> Callable[[F], F]:
    return _into(REQUESTS, method)


def command(name: str) -> Callable[[F], F]:
    return _into(COMMANDS, name)


def feature(method: str) -> Callable[[F], F]:
    return _into(FEATURES, method)


def sent(method: str, *, is_request: bool = False, result: Any = None) -> Callable[[C], C]:
    """Marks the params of a message from the server."""

    def register(params: C) -> C:
        SENT[params] = Sent(method, is_request, result)
        return params

    return register


def _into(table: dict[str, Handled], name: str) -> Callable[[F], F]:
    def register(handler: F) -> F:
        table[name] = Handled(handler, handler.__annotations__["params"], handler.__annotations__["return"])
        return handler

    return register
