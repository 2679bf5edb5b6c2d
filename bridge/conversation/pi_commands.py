"""Sending pi's own commands on the user's behalf, with what it takes to keep our picture of pi true.

A command that changes the session or the model goes through the outbox. One that only asks goes straight to pi.
Prompts are in prompts.py, and `abort` is in stopping.py.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from bridge.base.errors import BadInput, Refusal
from bridge.conversation.access import ProcessAccess
from bridge.conversation.agent import Agent
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.session_switch import SWITCHING_COMMANDS, SessionSwitch
from bridge.conversation.status import StatusMachine, Trigger
from bridge.panel.panel import Panel
from bridge.pi import commands, replies
from bridge.pi.channel import CompanionCommand
from bridge.pi.commands import Command
from bridge.pi.messages import Message
from bridge.pi.operations import NavigateWithSummary, Operation

# pi records these in the session.
_CONFIGURING_COMMANDS = (
    commands.SetModel,
    commands.CycleModel,
    commands.SetThinkingLevel,
    commands.CycleThinkingLevel,
    commands.SetSessionName,
)


class PiCommands:
    def __init__(
        self,
        status: StatusMachine,
        outbox: Outbox,
        access: ProcessAccess,
        agent: Agent,
        switch: SessionSwitch,
        panel: Panel,
    ) -> None:
        self._status = status
        self._outbox = outbox
        self._access = access
        self._agent = agent
        self._switch = switch
        self._panel = panel
        # The newest change of model or session that a client has asked for. It is set when that is done.
        self._client_change: asyncio.Event | None = None

    async def pass_on(self, command: Command) -> Any:
        """Send a command of a client's. If it asks for something, it sees the changes that the client sent before."""
        if isinstance(command, (*SWITCHING_COMMANDS, *_CONFIGURING_COMMANDS)):
            done = self._client_change = asyncio.Event()
            try:
                return await self.send(command)
            finally:
                done.set()
        if command.is_query and self._client_change:
            await self._client_change.wait()
        return await self.send(command)

    async def send(self, command: Command, ticket: Ticket | None = None) -> Any:
        """Send a command, and return pi's `data`. `ticket` is for a caller that has a place in the outbox already."""
        if not isinstance(command, (commands.Compact, *SWITCHING_COMMANDS, *_CONFIGURING_COMMANDS)):
            return await self._send_directly(command)
        work = partial(self._send_in_order, command)
        return await (work(ticket) if ticket else self._outbox.run(work))

    async def switch_session(self, command: Command, ticket: Ticket) -> None:
        """Like `send`, for a command that puts pi on another session. Raises Refusal if an extension prevents it."""
        if replies.read(await self.send(command, ticket), replies.Replaced).cancelled:
            raise Refusal("An extension cancelled it.")

    async def send_to_companion(self, command: CompanionCommand, action: str, ticket: Ticket) -> None:
        """Have the companion do something that pi allows only while idle. `action` names it in the refusal."""
        process = await self._access.process_for(ticket)
        self._status.now.require_not_working(action)
        await process.command_companion(command)

    async def operate(self, operation: Operation) -> Any:
        """Have the companion do something that does not change the session, and return its result."""
        return await (await self._agent.ready()).operate(operation)

    async def navigate_with_summary(self, move: NavigateWithSummary, ticket: Ticket) -> None:
        """The model writes the summary as it does a compaction's, so it counts as one, and a stop ends it."""
        process = await self._access.process_for(ticket, needs_model=True)
        self._status.now.require_not_working("move in the tree")
        self._status.fire(Trigger.COMPACTION_STARTED)
        try:
            await process.operate(move)
        finally:
            if self._status.now.phase == "compacting":
                self._status.fire(Trigger.COMPACTION_ENDED)

    async def run_shell(self, command: commands.Bash, ticket: Ticket, on_sent: Callable[[], None]) -> Any:
        """Run a command of the user's own, and show it in the panel. The outbox does not wait for its end."""
        process = await self._access.process_for(ticket)
        command_id, reply = process.send(command)
        self._status.fire(Trigger.SHELL_STARTED)
        self._outbox.leave(ticket)
        self._panel.fold.shell_started(command_id, command.command, bool(command.exclude_from_context))
        result = Message(cancelled=True)
        try:
            on_sent()
            data = await reply
            result = replies.read(data, Message)
        finally:
            self._status.fire(Trigger.SHELL_ENDED)
            self._panel.fold.shell_ended(command_id, result)
        return data

    async def thinking_levels(self) -> list[str]:
        return replies.read(await self._send_directly(commands.GetAvailableThinkingLevels()), replies.Levels).levels

    async def _send_directly(self, command: Command) -> Any:
        process = await self._agent.ready()
        match command:
            case commands.GetTree():
                return await asyncio.to_thread(replies.flat_tree, await process.request(commands.GetEntries()))
            case commands.GetCommands():
                return replies.without_companion(await process.request(command))
            case commands.GetLastAssistantText():
                return replies.write(replies.read(await process.request(command), replies.LastText))
        return await process.request(command)

    async def _send_in_order(self, command: Command, ticket: Ticket) -> Any:
        if isinstance(command, commands.Compact):
            return await self._compact(command, ticket)
        if isinstance(command, SWITCHING_COMMANDS):
            data = await self._switch.send(command, ticket)
        else:
            data = await self._configure(command, ticket)
            self._agent.facts.is_chosen = True
        await self._agent.refresh_facts()
        return data

    async def _configure(self, command: Command, ticket: Ticket) -> Any:
        process = await self._access.process_for(ticket)
        # pi would take a level that the model lacks for "off", without a word.
        if isinstance(command, commands.SetThinkingLevel) and command.level not in (
            has := await self.thinking_levels()
        ):
            raise BadInput(f"This model has no thinking level {command.level}. It has: {', '.join(has)}.")
        try:
            return await process.request(command)
        except Refusal as error:
            cause = str(error).rstrip(".")
            if isinstance(command, commands.SetModel):
                raise Refusal(f"{cause}. /model lists the models that pi has a login for.") from error
            raise Refusal(f"{cause}.") from error

    async def _compact(self, command: commands.Compact, ticket: Ticket) -> Any:
        process = await self._access.process_for(ticket, needs_model=True)
        self._status.now.require_not_working("compact")  # pi would abort the run.
        reply = process.send(command).reply
        self._status.fire(Trigger.COMPACTION_STARTED)
        self._outbox.leave(ticket)
        try:
            return await reply
        except Refusal as error:
            error.is_shown = self._status.now.phase != "compacting"  # pi's event has become a notice.
            raise
        finally:
            if self._status.now.phase == "compacting":  # pi refused before it began, so it sent no event.
                self._status.fire(Trigger.COMPACTION_ENDED)
