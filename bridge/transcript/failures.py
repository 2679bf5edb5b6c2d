"""A provider's error as sentences: what went wrong, in its own words, and what to do about it."""

import json
import re
from typing import NamedTuple

_LOG_IN = "Log in again with /login, or check the provider's API key."
_SWITCH = "or choose another model with /model."
# The first that matches counts. Providers agree on little more than the status codes, which come first in the text.
_KINDS = [
    (
        r"^413\b|context.(length|window)|prompt is too long|maximum context",
        "The conversation is too long for this model",
        f"Shorten it with /compact, {_SWITCH}",
    ),
    (
        r"^402\b|insufficient.quota|credit balance|exceeded your current quota|usage limit",
        "The provider's quota is used up",
        f"Add credit or wait for it to be renewed, {_SWITCH}",
    ),
    (r"^40[13]\b|api.key|unauthori[sz]ed", "The provider refused the login", _LOG_IN),
    (r"^404\b", "The provider does not know this model", "Choose another with /model."),
    (r"^429\b|rate.limit", "The provider is limiting your requests", f"Wait a moment and retry, {_SWITCH}"),
    (r"^5\d\d\b|overloaded", "The provider has a problem", f"Retry in a moment, {_SWITCH}"),
    (
        r"connection|fetch failed|terminated|timed? ?out|socket|stream ended|ECONN|ENOTFOUND",
        "The connection to the provider failed",
        "Check your network, and retry.",
    ),
]
_HOLDERS = ("error", "errors", "message", "detail")
_LABELS = {"type", "code", "param", "status", "request_id"}


class Failure(NamedTuple):
    title: str
    # The provider's own.
    message: str
    fix: str
    # Set if the provider has said more than `message`.
    whole: str | None


def explain(error: str) -> Failure:
    message, is_all = _message_in(error)
    kinds = ((title, fix) for pattern, title, fix in _KINDS if re.search(pattern, error[:2000], re.IGNORECASE))
    title, fix = next(kinds, ("The model's request failed", f"Retry, {_SWITCH}"))
    return Failure(title, message, fix, None if is_all else error)


def _message_in(error: str) -> tuple[str, bool]:
    """The text with its JSON cut down to the message in that, and whether nothing was lost."""
    status, brace, rest = error.partition("{")
    if status.endswith("["):  # Google wraps it in a list.
        status, rest = status[:-1], rest.rstrip().removesuffix("]")
    try:
        body = json.loads(brace + rest)
    except (ValueError, RecursionError):
        return error, True
    is_all = True
    while isinstance(body, dict) and (key := next((key for key in _HOLDERS if key in body), "")):
        key = "message" if isinstance(body.get("message"), str) else key
        is_all &= body.keys() - _LABELS == {key}
        body = body[key]
        if isinstance(body, list) and body:
            body, is_all = body[0], is_all and len(body) == 1
    return (status + body, is_all) if isinstance(body, str) else (status.strip(" :"), False)
