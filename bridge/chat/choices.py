"""What there is to choose from, for pickers and completion. Choosing is sending the choice's message."""

import asyncio
import datetime
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from attrs import frozen

from bridge.chat import calls
from bridge.pi import commands, replies, sessions
from bridge.pi.messages import Entry, Role, StopReason
from bridge.tools.policy import APPROVAL_LEVELS
from bridge.transcript import attachments
from bridge.transcript.tools import one_line

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

Topic = Literal["model", "thinking", "approval", "resume", "fork", "tree", "rewind", "revoke"]
# More would stall the editor's picker.
_MOST = 5000


@frozen
class Choice:
    label: str
    message: str
    """Send this with `pi/prompt` to choose it."""
    detail: str = ""
    current: bool = False


@frozen
class Choices:
    title: str
    choices: list[Choice]


async def choices(chat: "Chat", topic: Topic) -> Choices:
    title, collect = _TOPICS[topic]
    found = await collect(chat, topic)
    if len(found) <= _MOST:
        return Choices(title, found)
    return Choices(
        f"{title} (the last {_MOST:,} of {len(found):,})", found[-_MOST:] if topic == "tree" else found[:_MOST]
    )


async def _models(chat: "Chat", topic: Topic) -> list[Choice]:
    models = replies.read(await calls.call(chat, commands.GetAvailableModels()), replies.Models).models
    now = chat.agent.model
    current = f"{now.provider}/{now.id}" if now else None
    names = {f"{model.provider}/{model.id}": model.name for model in models}
    return [Choice(key, f"/{topic} {key}", name, key == current) for key, name in names.items()]


async def _thinking(chat: "Chat", topic: Topic) -> list[Choice]:
    levels = await calls.thinking_levels(chat)
    return [Choice(level, f"/{topic} {level}", "", level == chat.agent.thinking_level) for level in levels]


async def _approval(chat: "Chat", topic: Topic) -> list[Choice]:
    now = chat.approvals.level
    return [Choice(level, f"/{topic} {level}", meaning, level == now) for level, meaning in APPROVAL_LEVELS.items()]


async def _sessions(chat: "Chat", topic: Topic) -> list[Choice]:
    return [
        Choice(
            one.name or one.first_message,
            f"/{topic} {one.session_file}",
            one.age,
            one.session_file == str(chat.session.file),
        )
        for one in await chat.shared.list_sessions(chat.cwd)
    ]


async def _prompts(chat: "Chat", topic: Topic) -> list[Choice]:
    session = await chat.session.entries()
    prompts = (
        entry for entry in sessions.branch(reversed(session.entries), session.leaf_id) if entry.role == Role.USER
    )
    return await asyncio.to_thread(lambda: [Choice(_text(chat, e), f"/{topic} {e.id}", _when(e)) for e in prompts])


async def _tree(chat: "Chat", topic: Topic) -> list[Choice]:
    session = await chat.session.entries()

    def rows() -> list[Choice]:
        # Each entry hangs on the nearest one above it that has something to show.
        shown_as: dict[str | None, str | None] = {}
        children: dict[str | None, list[Entry]] = {}
        for entry in session.entries:
            above = shown_as[entry.id] = shown_as.get(entry.parent_id)
            if entry.role == Role.USER or entry.stop_reason == StopReason.FINISHED:
                shown_as[entry.id] = entry.id
                children.setdefault(above, []).append(entry)
        found = []
        pending: list[tuple[Entry | None, int, bool]] = [(None, 0, False)]
        while pending:
            node, depth, is_branch = pending.pop()
            if node:
                indent = "  " * (depth - is_branch) + "↳ " * is_branch
                label = f"{indent}{'You' if node.role == Role.USER else 'pi'}: {_text(chat, node)}"
                found.append(
                    Choice(label, f"/{topic} {node.id}", _when(node), node.id == shown_as.get(session.leaf_id))
                )
            below = children.get(node.id if node else None, [])
            pending += [(child, depth + (len(below) > 1), len(below) > 1) for child in reversed(below)]
        return found

    return await asyncio.to_thread(rows)


async def _remembered(chat: "Chat", topic: Topic) -> list[Choice]:
    return [
        Choice(one_line(grant.label), f"/{topic} {grant.id}", grant.scope)
        for grant in await chat.approvals.list_grants()
    ]


def _text(chat: "Chat", entry: Entry) -> str:
    return attachments.gist(entry.message.text if entry.message else "", chat.cwd)


def _when(entry: Entry) -> str:
    return f"{datetime.datetime.fromtimestamp(entry.message.time / 1000):%Y-%m-%d %H:%M}" if entry.message else ""


_TOPICS: dict[Topic, tuple[str, Callable[["Chat", Topic], Awaitable[list[Choice]]]]] = {
    "model": ("Model", _models),
    "thinking": ("Thinking level", _thinking),
    "approval": ("Approval level", _approval),
    "resume": ("Resume a session", _sessions),
    "fork": ("Fork from before a prompt", _prompts),
    "tree": ("Go to a point in the session", _tree),
    "rewind": ("Rewind to before a prompt", _prompts),
    "revoke": ("Revoke an approval", _remembered),
}
