"""What there is to choose from, for pickers and completion. Choosing is sending the choice's message."""

import asyncio
import datetime
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from bridge.chat import login
from bridge.chat.models import Models
from bridge.chat.pi_settings import PI_SETTINGS
from bridge.chat.stored_sessions import list_sessions
from bridge.conversation.conversation import Conversation
from bridge.conversation.session import Tree
from bridge.pi import operations, sessions
from bridge.pi.messages import Entry, Role, StopReason
from bridge.tools.permissions import Permissions
from bridge.tools.policy import APPROVAL_LEVELS
from bridge.transcript import attachments
from bridge.transcript.tools import one_line

# Each is also the name of the command that takes the choice as its argument.
Topic = Literal[
    "model",
    "all-models",
    "scoped-models",
    "thinking",
    "approval",
    "resume",
    "fork",
    "tree",
    "rewind",
    "revoke",
    "jobs",
    "login",
    "logout",
    "settings",
]
# More would stall the editor's picker.
_MOST = 5000
_SCOPED = "Scoped"


@frozen
class Choice:
    label: str
    message: str
    """Send this with `pi/prompt` to choose it."""
    detail: str = ""
    current: bool = False
    group: str | None = None
    """A heading. The choices that have the same one are next to each other."""


@frozen
class Choices:
    title: str
    choices: list[Choice]


class ChoiceLists:
    def __init__(
        self,
        cwd: Path,
        conversation: Conversation,
        permissions: Permissions,
        running: Callable[[], dict[str, str]],
        pi_arguments: Sequence[str],
    ) -> None:
        self._cwd = cwd
        self._conversation = conversation
        self.models = Models(conversation)
        self._permissions = permissions
        self._running = running
        self._pi_arguments = pi_arguments
        self._topics: dict[Topic, tuple[str, Callable[[Topic], Awaitable[list[Choice]]]]] = {
            "model": ("Model", self._scoped_models),
            "all-models": ("All models", self._all_models),
            "scoped-models": ("Add a scoped model, or take one out", self._model_switches),
            "login": ("Log in", self._providers),
            "logout": ("Log out", self._logins),
            "settings": ("pi's settings", self._settings),
            "thinking": ("Thinking level", self._thinking_levels),
            "approval": ("Approval level", self._approval_levels),
            "resume": ("Resume a session", self._sessions),
            "fork": ("Fork from before a prompt", self._prompts),
            "tree": ("Go to a point in the session", self._tree),
            "rewind": ("Rewind to before a prompt", self._prompts),
            "revoke": ("Revoke an approval", self._grants),
            "jobs": ("Stop a command or a job", self._jobs),
        }

    async def of(self, topic: Topic) -> Choices:
        title, collect = self._topics[topic]
        found = await collect(topic)
        if len(found) > _MOST:
            return Choices(f"{title} (the last {_MOST:,} of {len(found):,})", newest(topic, found, _MOST))
        return Choices(title, found)

    async def _scoped_models(self, topic: Topic) -> list[Choice]:
        """As in pi's terminal, the others are one step away."""
        every = await self._all_models(topic)
        scoped = [choice for choice in every if choice.group == _SCOPED]
        return (
            [*scoped, Choice("All models…", "/all-models", group="Others")] if 0 < len(scoped) < len(every) else every
        )

    async def _all_models(self, topic: Topic) -> list[Choice]:
        names, current = await self.models.names(), self.models.current
        groups = dict.fromkeys(self.models.scoped_among(names), _SCOPED)
        groups |= {key: _provider(key) for key in names if key not in groups}
        return [Choice(key, f"/{topic} {key}", names[key], key == current, group) for key, group in groups.items()]

    async def _model_switches(self, topic: Topic) -> list[Choice]:
        models = [evolve(choice, current=choice.group == _SCOPED) for choice in await self._all_models(topic)]
        clear = Choice("Clear", f"/{topic} clear", "Scope no model, so that /model lists all", group="Others")
        return [*models, clear] if any(choice.current for choice in models) else models

    async def _providers(self, topic: Topic) -> list[Choice]:
        """Those with an account come first: they are few, and work in every editor."""
        providers = [one for one in await login.providers(self._conversation) if one.methods]
        providers.sort(key=lambda one: (one.methods[0] != "oauth", len(one.methods)))
        return [
            Choice(
                one.name,
                f"/{topic} {one.id}",
                one.id,
                one.is_usable,
                " or ".join(map(login.METHODS.__getitem__, one.methods)),
            )
            for one in providers
        ]

    async def _logins(self, topic: Topic) -> list[Choice]:
        providers = await login.providers(self._conversation)
        return [Choice(one.name, f"/{topic} {one.id}", one.id) for one in providers if one.stored]

    async def _settings(self, topic: Topic) -> list[Choice]:
        now = await self._conversation.commands.operate(operations.GetSettings())
        return [
            Choice(f"{name}: {now[name] or 'not set'}", f"/{topic} {name}", setting.meaning)
            for name, setting in PI_SETTINGS.items()
        ]

    async def _thinking_levels(self, topic: Topic) -> list[Choice]:
        levels = await self._conversation.commands.thinking_levels()
        now = self._conversation.facts.thinking_level
        return [Choice(level, f"/{topic} {level}", "", level == now) for level in levels]

    async def _approval_levels(self, topic: Topic) -> list[Choice]:
        now = self._permissions.level
        return [Choice(level, f"/{topic} {level}", meaning, level == now) for level, meaning in APPROVAL_LEVELS.items()]

    async def _sessions(self, topic: Topic) -> list[Choice]:
        stored = await list_sessions(self._cwd, self._pi_arguments)
        now = str(self._conversation.session.file)
        return [
            Choice(one.name or one.first_message, f"/{topic} {one.session_file}", one.detail, one.session_file == now)
            for one in stored
        ]

    async def _prompts(self, topic: Topic) -> list[Choice]:
        tree = await self._conversation.session.tree()

        def read() -> list[Choice]:
            prompts = (one for one in sessions.branch(reversed(tree.entries), tree.leaf_id) if one.role == Role.USER)
            return [Choice(_text(entry, self._cwd), f"/{topic} {entry.id}", _when(entry)) for entry in prompts]

        return await asyncio.to_thread(read)

    async def _tree(self, topic: Topic) -> list[Choice]:
        return await asyncio.to_thread(_tree_rows, await self._conversation.session.tree(), self._cwd)

    async def _grants(self, topic: Topic) -> list[Choice]:
        grants = await self._permissions.list_grants()
        return [Choice(one_line(grant.label), f"/{topic} {grant.id}", grant.scope) for grant in grants]

    async def _jobs(self, topic: Topic) -> list[Choice]:
        return [Choice(one_line(title), f"/{topic} {call_id}") for call_id, title in self._running().items()]


def newest(topic: Topic, choices: list[Choice], count: int) -> list[Choice]:
    """The choices to keep when there is no room for all. Only a tree has its newest at the end."""
    return choices[-count:] if topic == "tree" else choices[:count]


def _tree_rows(tree: Tree, cwd: Path) -> list[Choice]:
    """The prompts and final answers of all branches, depth first, indented where the session branches."""
    # Each entry hangs on the nearest one above it that has something to show.
    shown_as: dict[str | None, str | None] = {}
    children: dict[str | None, list[Entry]] = {}
    for entry in tree.entries:
        above = shown_as[entry.id] = shown_as.get(entry.parent_id)
        if entry.role == Role.USER or entry.stop_reason == StopReason.FINISHED:
            shown_as[entry.id] = entry.id
            children.setdefault(above, []).append(entry)
    rows = []
    pending: list[tuple[Entry | None, int, bool]] = [(None, 0, False)]
    while pending:
        node, depth, starts_branch = pending.pop()
        if node:
            indent = "  " * (depth - 1) + "↳ " if starts_branch else "  " * depth
            label = f"{indent}{'You' if node.role == Role.USER else 'pi'}: {_text(node, cwd)}"
            rows.append(Choice(label, f"/tree {node.id}", _when(node), node.id == shown_as.get(tree.leaf_id)))
        below = children.get(node.id if node else None, [])
        branches = len(below) > 1
        pending += [(child, depth + 1 if branches else depth, branches) for child in reversed(below)]
    return rows


def _provider(model: str) -> str:
    return model.partition("/")[0]


def _text(entry: Entry, cwd: Path) -> str:
    return attachments.gist(entry.message.text if entry.message else "", cwd)


def _when(entry: Entry) -> str:
    return f"{datetime.datetime.fromtimestamp(entry.message.time / 1000):%Y-%m-%d %H:%M}" if entry.message else ""
