"""Completing `/commands`, their arguments and `@files` in a draft."""

import asyncio
import contextlib
from typing import TYPE_CHECKING, Literal, cast, get_args

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.chat import slash, typed
from bridge.chat.choices import Topic, choices

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_MOST = 50
_PI_SECONDS = 2.0


@frozen
class Completion:
    kind: Literal["command", "argument", "file"]
    label: str
    text: str
    """What to put in place of `replaces`."""
    detail: str = ""


@frozen
class Completions:
    replaces: str
    """The end of the text, which each item replaces."""
    items: list[Completion]
    """Best first."""


async def complete(chat: "Chat", text: str) -> Completions:
    """`text` is the draft up to the cursor."""
    if mention := typed.unfinished_mention(text):
        names = await chat.shared.index_of(chat.cwd).search(mention[1:].lstrip('"'), _MOST)
        return Completions(mention, [Completion("file", name, typed.mention_of(name)) for name in names])
    if not text.startswith("/") or "\n" in text:
        return Completions("", [])
    name, space, argument = text[1:].partition(" ")
    items = []
    with contextlib.suppress(Refusal, TimeoutError):  # Without a pi, there are still the bridge's own commands.
        if not space:
            items = [Completion("command", f"/{n}", f"/{n}", c.description) for n, c in slash.COMMANDS.items()]
            theirs = [] if chat.phase == "exited" else await asyncio.wait_for(chat.agent.commands(), _PI_SECONDS)
            items += [
                Completion("command", f"/{c.name}", f"/{c.name}", c.description or c.source)
                for c in theirs
                if c.name not in slash.COMMANDS
            ]
        elif name in get_args(Topic):
            found = (await choices(chat, cast(Topic, name))).choices
            items = [Completion("argument", c.label, c.message.partition(" ")[2], c.detail) for c in found]
    query = (argument if space else name).lower()
    matching = [item for item in items if query in item.label.lower()]
    matching.sort(key=lambda item: not item.label.lower().lstrip("/").startswith(query))
    return Completions(argument if space else text, matching[: 4 * _MOST])
