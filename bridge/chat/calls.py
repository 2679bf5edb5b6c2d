"""pi's commands, sent on an editor's behalf, with what it takes to keep the chat true."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.base.errors import BadInput, Refusal
from bridge.panel.drafts import joined
from bridge.pi import commands, replies, sessions
from bridge.pi.channel import Order
from bridge.pi.commands import Command
from bridge.pi.messages import Message
from bridge.pi.process import PiProcess

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_APPENDING = (
    commands.SetModel,
    commands.CycleModel,
    commands.SetThinkingLevel,
    commands.CycleThinkingLevel,
    commands.SetSessionName,
)


async def call(chat: "Chat", command: Command) -> Any:
    """pi's `data`. Prompt and Abort do not come here: they are `Prompts.submit` and `Stopping.stop`."""
    match command:
        case commands.Bash():
            return await shell(chat, command)
        case commands.Compact():
            return await _compact(chat, command)
        case commands.NewSession() | commands.SwitchSession() | commands.Fork() | commands.Clone():
            return await _replace_session(chat, command)
        case _ if isinstance(command, _APPENDING):
            return await _configure(chat, command)
    process = await chat.agent.ready()
    match command:
        case commands.GetTree():
            return await asyncio.to_thread(replies.flat_tree, await process.request(commands.GetEntries()))
        case commands.GetCommands():
            return replies.without_companion(await process.request(command))
        case commands.GetLastAssistantText():
            return replies.write(replies.read(await process.request(command), replies.LastText))
        case commands.ClearQueue():
            return await _clear_queue(chat, process)
    return await process.request(command)


async def thinking_levels(chat: "Chat") -> list[str]:
    return replies.read(await call(chat, commands.GetAvailableThinkingLevels()), replies.Levels).levels


async def shell(chat: "Chat", command: commands.Bash, on_sent: Callable[[], None] = lambda: None) -> Any:
    """Run a command of the user's own."""
    async with chat.runs.turn() as process:
        await chat.session.guard(process)
        await chat.files.write_unsaved_edits()
        command_id, reply = process.send(command)
    chat.fold.shell_started(command_id, command.command, bool(command.exclude_from_context))
    result = Message(cancelled=True)
    try:
        with chat.runs.running_shell(process):
            on_sent()
            data = await reply
        result = replies.read(data, Message)
    finally:
        chat.fold.shell_ended(command_id, result)
    await chat.files.merge_disk_changes()
    return data


async def order(chat: "Chat", what: str, wanted: Order) -> None:
    """Have the companion do something that pi allows only while idle. `what` names it in the refusal."""
    async with chat.runs.turn() as process:
        chat.runs.require_idle(what)
        await chat.session.guard(process)
        await process.order(wanted)


async def _clear_queue(chat: "Chat", process: PiProcess) -> replies.Data:
    """pi's answer has the texts as it expanded them, and lacks those that are held here."""
    steering = {queued.text for queued in chat.runs.queue.shown if queued.delivery == "steer"}
    drafts = await chat.runs.take_queue(process)
    chat.panel.composer.add_attachments(joined(drafts))
    texts = [draft.message for draft in drafts]
    return replies.write(replies.Queue([t for t in texts if t in steering], [t for t in texts if t not in steering]))


async def _configure(chat: "Chat", command: Command) -> Any:
    if isinstance(command, commands.SetThinkingLevel) and command.level not in (levels := await thinking_levels(chat)):
        raise BadInput(f"This model has no thinking level {command.level}. It has: {', '.join(levels)}.")
    async with chat.runs.turn() as process:
        await chat.session.guard(process)
        try:
            data = await process.request(command)
        except Refusal as error:
            fix = " /model lists the models that pi has a login for." * isinstance(command, commands.SetModel)
            raise Refusal(f"{str(error).rstrip('.')}.{fix}") from error
    await chat.agent.refresh()
    return data


async def _compact(chat: "Chat", command: commands.Compact) -> Any:
    async with chat.runs.turn(needs_model=True) as process:
        chat.runs.require_idle("compact")
        await chat.session.guard(process)
        _, reply = process.send(command)
        chat.move("compact")
    try:
        return await reply
    finally:
        chat.move("compacted")
        chat.prompts.send_held()


async def _replace_session(chat: "Chat", command: Command) -> Any:
    if isinstance(command, commands.SwitchSession):
        command = commands.SwitchSession(str(await _switchable(chat, chat.cwd / command.session_path)))
    while True:
        async with chat.runs.turn() as process:
            if not (chat.runs.current or chat.runs.queue.shown or chat.phase == "compacting"):
                data = await process.request(command)
                break
        await chat.stopping.stop()  # pi would drop the queue without a word.
    await chat.agent.refresh()
    return data


async def _switchable(chat: "Chat", file: Path) -> Path:
    """pi would take a missing file for a new session, and follow a session into another folder."""
    file = file.resolve()
    header = await asyncio.to_thread(sessions.read_header, file)
    if Path(header.cwd).resolve() != chat.cwd:
        raise Refusal(f"That session belongs to {header.cwd}. Open it as a chat of its own.")
    if chat.shared.chat_on(file) not in (None, chat):
        raise Refusal("That session is open in another chat.")
    return file
