"""Completing `/commands`, their arguments and `@files` in a draft."""

import asyncio
import contextlib
from typing import Literal, cast, get_args

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.chat import draft_syntax, shadowed
from bridge.chat.choices import ChoiceLists, Topic
from bridge.chat.context.sources import NAMES
from bridge.chat.slash_commands import COMMANDS
from bridge.conversation.conversation import Conversation
from bridge.workspace.file_index import FileIndex

_MOST_FILES = 50
_MOST_FOLDERS = 3
_SHORTEST_NAME = min(map(len, NAMES))
_MOST_OTHERS = 200
# A pi that is slow to start must not hold up the list of the bridge's own commands.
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


class Completer:
    def __init__(self, index: FileIndex, conversation: Conversation, choices: ChoiceLists) -> None:
        self._index = index
        self._conversation = conversation
        self._choices = choices

    async def complete(self, text: str) -> Completions:
        """What could follow `text`, which is the draft up to the cursor."""
        if mention := draft_syntax.unfinished_mention(text):
            return Completions(mention, await self._mentions(mention[1:].lstrip('"')))
        if not text.startswith("/") or "\n" in text:
            return Completions("", [])
        name, space, argument = text[1:].partition(" ")
        if space:
            return Completions(argument, _best_first(await self._arguments(name), argument.lower()))
        return Completions(text, _best_first(await self._commands(), name.lower()))

    async def _mentions(self, query: str) -> list[Completion]:
        files, wanted = await self._index.search(query, _MOST_FILES), query.lower()
        ends = ((name, index + 1) for name in files for index, letter in enumerate(name) if letter == "/")
        folders = dict.fromkeys(name[:end] for name, end in ends if wanted and f"/{wanted}" in f"/{name[:end].lower()}")
        names = [*sorted(folders, key=len)[:_MOST_FOLDERS], *files]
        # A whole word goes first. With only its start typed, a file is likelier to be meant.
        others = [
            Completion("argument", name, f"@{name}", detail)
            for name, detail in NAMES.items()
            if name.startswith(wanted)
        ]
        found = [Completion("file", name, draft_syntax.mention_of(name)) for name in names]
        return (
            others + found if len(wanted) >= _SHORTEST_NAME else found[:_MOST_FOLDERS] + others + found[_MOST_FOLDERS:]
        )

    async def _commands(self) -> list[Completion]:
        described = {name: command.description for name, command in COMMANDS.items()}
        if self._conversation.status.phase != "exited":
            with contextlib.suppress(Refusal, TimeoutError):
                for command in await asyncio.wait_for(self._conversation.agent.slash_commands(), _PI_SECONDS):
                    name = shadowed.PREFIX + command.name if command.name in COMMANDS else command.name
                    described.setdefault(name, command.description or command.source)
        return [Completion("command", f"/{name}", f"/{name}", detail) for name, detail in described.items()]

    async def _arguments(self, command: str) -> list[Completion]:
        if command in get_args(Topic):
            with contextlib.suppress(Refusal):
                found = (await self._choices.of(cast(Topic, command))).choices
                arguments = ((one, one.message.partition(" ")[2]) for one in found)
                return [Completion("argument", one.label, text, one.detail) for one, text in arguments if text]
        return []


def _best_first(items: list[Completion], query: str) -> list[Completion]:
    """The items that contain the query, with those that start with it first."""
    matching = [item for item in items if query in item.label.lower() or item.text.lower().startswith(query)]
    matching.sort(key=lambda item: not item.label.lower().lstrip("/").startswith(query))
    return matching[:_MOST_OTHERS]
