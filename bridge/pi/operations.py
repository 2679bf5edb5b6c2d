"""What pi's terminal can do and its RPC mode cannot. companion/operations.js carries these out.

An operation goes to the companion as its other commands do. Unlike those it has a result, and several can be under way
at once, so each has a key. What comes back are steps with that key, as a status with a reserved name.
"""

import os
from typing import Any, Literal

import msgspec

from bridge.base import jsontext
from bridge.pi.channel import NAME, CompanionCommand
from bridge.pi.messages import Wire

STATUS_KEY = f"{NAME}.step"
Method = Literal["oauth", "api_key"]


class Operation(CompanionCommand, kw_only=True):
    key: str = msgspec.field(default_factory=lambda: os.urandom(8).hex())


class LoginOption(Wire):
    id: str
    label: str


class LoginPrompt(Wire):
    """Something that a provider's login asks of the user."""

    # `manual_code` is for when the browser cannot reach pi. The login goes on without it if the browser can.
    type: str
    message: str
    options: list[LoginOption] = msgspec.field(default_factory=list)
    # The socket on which the companion waits for what is typed. None if the answer is one of the options.
    address: str | None = None


class Step(Wire):
    """News of an operation. The last is `done` or `failed`, and the other types are a login's."""

    key: str
    type: Literal["done", "failed", "browser", "code", "info", "prompt", "answered"]
    text: str = ""
    url: str | None = None
    prompt: LoginPrompt | None = None
    result: Any = None


class Provider(Wire):
    id: str
    name: str
    # The ways to log in. There is none if it is set up outside pi.
    methods: list[Method]
    # How the login was made that pi has stored, if there is one.
    stored: str | None = None
    # It has a key from somewhere, which may be a variable or models.json.
    is_usable: bool = False


class ListProviders(Operation, tag="listProviders"):
    """The result is a list of `Provider`."""


class LogIn(Operation, tag="logIn"):
    """The result is false if it was cancelled."""

    provider: str
    method: Method


class AnswerLogin(Operation, tag="answerLogin"):
    # The key of the `LogIn`.
    login: str
    # The id of an option. None cancels the login.
    option: str | None


class LogOut(Operation, tag="logOut"):
    provider: str


class ReadLogins(Operation, tag="readLogins"):
    """Take in the logins that another pi has stored since this one started."""


class ScopeModel(Operation, tag="scopeModel"):
    """Add a model to the scoped ones, or take it out. None clears them. The result is the scoped models."""

    model: str | None


class GetSettings(Operation, tag="getSettings"):
    """The result has the value that is in effect for each setting that `SetSetting` takes, as text."""


class SetSetting(Operation, tag="setSetting"):
    """Save one of pi's settings for the user. The result is as for `GetSettings`."""

    name: str
    value: str


class ExportJsonl(Operation, tag="exportJsonl"):
    path: str


class ImportJsonl(Operation, tag="importJsonl"):
    """Copy a session into this folder's, with an id of its own, so that it shares no undo. The result is its file."""

    path: str


class NavigateWithSummary(Operation, tag="navigateWithSummary"):
    """Move in the session's tree, and have the model summarise the branch that is left."""

    entry: str
    instructions: str | None


_STEP = msgspec.json.Decoder(Step)


def read_step(text: str) -> Step:
    return jsontext.decode(text.encode(), _STEP)
