"""Sending a prompt to pi, or holding it in the outbox until pi can take it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from bridge.base.errors import Refusal
from bridge.conversation.access import ProcessAccess
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.queue import PiQueue, QueuedDraft
from bridge.conversation.run import Run
from bridge.conversation.status import StatusMachine, Trigger
from bridge.panel.drafts import Draft
from bridge.panel.panel import Panel
from bridge.pi import channel, commands, replies
from bridge.pi.commands import Delivery, Image
from bridge.pi.process import PiProcess
from bridge.pi.replies import Disposition
from bridge.transcript.attachments import Attached, compose


class NoteSource(Protocol):
    """What pi is to be told along with the next prompt, by number."""

    async def unsent_notes(self) -> dict[int, str]: ...

    def mark_notes_sent(self, upto: int) -> None: ...


class PreparedPrompt(NamedTuple):
    """A draft, with its attachments read."""

    draft: Draft
    text: str
    attached: list[Attached]
    images: list[Image]
    delivery: Delivery = "followUp"
    # A template would split attachments into words, or drop them, so they go ahead of it as a message of their own.
    is_template: bool = False


class PromptReply(NamedTuple):
    # One of `Disposition`, or whatever pi says when an extension has handled the prompt.
    disposition: str
    # The run that it started or was queued in.
    run: Run | None = None


class Prompts:
    def __init__(
        self,
        status: StatusMachine,
        outbox: Outbox,
        access: ProcessAccess,
        queue: PiQueue,
        panel: Panel,
        notes: NoteSource,
        begin_run: Callable[[], Run],
    ) -> None:
        self._status = status
        self._outbox = outbox
        self._access = access
        self._queue = queue
        self._panel = panel
        self._notes = notes
        self._begin_run = begin_run

    async def send(self, ticket: Ticket, prompt: PreparedPrompt, on_accepted: Callable[[], None]) -> PromptReply:
        """Send a prompt, and leave the outbox. Once `on_accepted` is called, the composer need not keep the draft."""
        process = await self._access.process_for(ticket, needs_model=True)
        if not self._must_wait(prompt, ticket):
            return await self._send_now(process, ticket, prompt, on_accepted)
        held = self._outbox.hold(ticket, QueuedDraft(prompt.draft, prompt.delivery), partial(self._must_wait, prompt))
        self._panel.tasks.spawn(self._send_held(held, prompt))
        on_accepted()
        self._panel.changed()
        return PromptReply(Disposition.QUEUED)

    async def run_extension_command(
        self, ticket: Ticket, prompt: PreparedPrompt, on_accepted: Callable[[], None]
    ) -> None:
        """Send an extension's command, and wait for its end. The outbox does not: it may be asking the user."""
        process = await self._access.process_for(ticket)
        await _attach_ahead(process, prompt.attached)
        ticket.require_not_stopped()
        reply = process.send(commands.Prompt(prompt.text, prompt.images or None)).reply
        on_accepted()
        self._outbox.leave(ticket)
        await reply

    def _must_wait(self, prompt: PreparedPrompt, ticket: Ticket) -> bool:
        status = self._status.now
        if status.phase == "compacting":  # pi would refuse it.
            return True
        if prompt.is_template and prompt.attached and status.run:  # What goes ahead of it cannot be queued with it.
            return True
        return prompt.delivery == "followUp" and self._outbox.has_held_before(ticket)

    async def _send_held(self, ticket: Ticket, prompt: PreparedPrompt) -> None:
        try:
            process = await self._access.process_for(ticket, needs_model=True)
            await self._send_now(process, ticket, prompt, lambda: None)
        except Refusal as error:
            if ticket.held:  # Otherwise whoever took it out of the line has given it back.
                self._panel.composer.add(prompt.draft)
            if not ticket.was_stopped:
                self._panel.report(error)
        finally:
            self._outbox.leave(ticket)

    async def _send_now(
        self, process: PiProcess, ticket: Ticket, prompt: PreparedPrompt, on_accepted: Callable[[], None]
    ) -> PromptReply:
        with ticket.busy_elsewhere():
            notes = await self._notes.unsent_notes()
        if prompt.is_template and self._status.now.run:
            notes = {}
        attached = [*prompt.attached, Attached("note", "\n".join(notes.values()))] if notes else prompt.attached
        if prompt.is_template:
            await _attach_ahead(process, attached)
        text = prompt.text if prompt.is_template else compose(prompt.text, attached)
        sent = await self._request(process, ticket, prompt._replace(text=text), on_accepted)
        if notes and sent.disposition == Disposition.STARTED:  # A queued message may yet be taken back.
            self._notes.mark_notes_sent(max(notes))
        self._outbox.leave(ticket)
        return sent

    async def _request(
        self, process: PiProcess, ticket: Ticket, prompt: PreparedPrompt, on_accepted: Callable[[], None]
    ) -> PromptReply:
        sent: list[PromptReply] = []

        def on_reply(data: replies.Data) -> None:
            """This runs before pi's next event, by which the run could be over already."""
            disposition = replies.read(data, replies.Accepted).disposition
            if disposition == Disposition.STARTED:
                self._begin_run().unstored_draft = prompt.draft
                self._panel.composer.drop_if_sent()
            elif disposition == Disposition.QUEUED:
                self._queue.set_newest_draft(prompt.draft, prompt.delivery)
            sent.append(PromptReply(disposition, self._status.now.run))
            on_accepted()

        ticket.require_not_stopped()
        process.require_not_gone()
        self._status.fire(Trigger.PROMPT_SENT)
        try:
            await process.request(
                commands.Prompt(prompt.text, prompt.images or None, prompt.delivery), on_reply=on_reply
            )
        finally:
            self._status.fire(Trigger.PROMPT_ANSWERED)
        return sent[0]


async def _attach_ahead(process: PiProcess, attached: list[Attached]) -> None:
    if attached:
        await process.command_companion(channel.Attach(compose("", attached)))
