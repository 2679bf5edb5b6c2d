"""What happens to a draft when the user sends it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from bridge.base.errors import BadInput, Refusal
from bridge.chat import calls, context, slash, typed
from bridge.chat.anchors import LiveAnchor
from bridge.chat.queue import Waiting
from bridge.chat.runs import PromptResult, Run
from bridge.chat.sending import Sending
from bridge.panel.drafts import Draft
from bridge.pi import channel, commands, replies
from bridge.pi.commands import Delivery
from bridge.pi.process import PiGone, PiProcess
from bridge.pi.replies import Disposition
from bridge.transcript.attachments import Attached, compose
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

Accepted = Callable[[], None]
_MOST_RECENT = 100


class Prompts:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._last_gone: asyncio.Event | None = None
        self._sent: deque[str] = deque(maxlen=_MOST_RECENT)

    async def submit(
        self, draft: Draft, delivery: Delivery = "followUp", accepted: Accepted = lambda: None
    ) -> PromptResult:
        """`accepted` is called when the composer may clear. Only until then can this raise Refusal."""
        if not (draft.message.strip() or draft.context or draft.images):
            raise BadInput("The message is empty.")
        self._sent.appendleft(draft.message)
        parsed = typed.parse(draft.message)
        jumps = isinstance(parsed, typed.Slash) and slash.jumps_the_line(parsed)
        sending = Sending(self._chat.stopping, draft, delivery, accepted, None if jumps else self._last_gone)
        if not jumps:
            self._last_gone = sending.gone
        try:
            return await self._interpret(sending, parsed)
        except Refusal as error:
            if not sending.was_accepted:
                raise
            if sending.was_stopped:
                return PromptResult("aborted")
            if not isinstance(error, PiGone):  # That has its notice.
                self._chat.panel.report(error)
            return PromptResult("failed", error=str(error))
        finally:
            sending.gone.set()

    async def submit_or_return(self, draft: Draft) -> None:
        """For a draft that no composer holds."""
        await self._returning(draft, self.submit(draft))

    async def recent(self) -> list[str]:
        """Newest first: what was sent since the chat opened, commands too, and then the stored prompts."""
        blocks = (await self._chat.history.page(size=2 * _MOST_RECENT)).blocks
        stored = [block.body for block in reversed(blocks) if block.kind == "user"]
        return list(filter(None, dict.fromkeys([*self._sent, *stored])))[:_MOST_RECENT]

    def send_held(self) -> None:
        held, self._chat.runs.queue.held = self._chat.runs.queue.held, []
        for waiting in held:
            if waiting.resume:
                self._chat.tasks.spawn(self._returning(waiting.draft, waiting.resume()))

    async def _returning(self, draft: Draft, work: Awaitable[object]) -> None:
        try:
            await work
        except Refusal:
            self._chat.panel.composer.add(draft)
            raise

    async def _interpret(self, sending: Sending, parsed: typed.Shell | typed.Slash | None) -> PromptResult:
        if isinstance(parsed, typed.Shell):
            await sending.wait_in_line()
            await calls.shell(
                self._chat, commands.Bash(parsed.command, parsed.excluded_from_context), sending.hand_over
            )
        elif parsed and parsed.name in slash.COMMANDS:
            await sending.wait_in_line()
            await slash.run(self._chat, parsed, sending.accept)
        else:
            return await self._prompt(sending, parsed)
        # Attachments have no part in a command, and are not thrown away.
        self._chat.panel.composer.add_attachments(sending.draft)
        return PromptResult("handled")

    async def _prompt(self, sending: Sending, command: typed.Slash | None) -> PromptResult:
        chat, draft = self._chat, sending.draft
        items = context.items_of(draft, chat.cwd, chat.files.documents)
        anchor = LiveAnchor.of(items, chat.files.documents, chat.feed.touch)
        try:
            gathered = await context.gather(items, draft.images, chat.cwd, chat.files.documents)
            await sending.wait_in_line()
            await chat.changes.note_attached([path for item in items if (path := uris.to_path(item.uri))])
            known = await self._known(command) if command else None
            # pi ends a command's name at a space only.
            text = f"/{command.name} {command.argument}" if command and known else draft.message
            if known and known.is_extension:
                return await self._extension_command(sending, text, gathered)
            disposition, run = await self._send(sending, text, gathered, is_template=bool(known and known.is_template))
            if anchor and run and run is chat.runs.current:
                run.anchors.append(anchor)
                anchor = None
                chat.feed.touch()
        finally:
            if anchor:
                anchor.release()
        if disposition != Disposition.STARTED or not run:
            return PromptResult("queued" if disposition == Disposition.QUEUED else "handled")
        result = await asyncio.shield(run.ended)
        await chat.changes.wait_until_listed()
        return result

    async def _known(self, command: typed.Slash) -> replies.SlashCommand | None:
        known = next((one for one in await self._chat.agent.commands() if one.name == command.name), None)
        if known is None and command.name in (*slash.TERMINAL_ONLY, channel.NAME):
            raise Refusal(f"/{command.name} works only in pi's terminal. Run `pi` there; /help lists what works here.")
        return known

    async def _send(
        self, sending: Sending, text: str, gathered: context.Gathered, *, is_template: bool
    ) -> tuple[str, Run | None]:
        chat, runs, draft = self._chat, self._chat.runs, sending.draft
        outcome: tuple[str, Run | None] = (Disposition.QUEUED, None)

        def on_reply(data: replies.Data) -> None:
            nonlocal outcome
            disposition = replies.read(data, replies.Accepted).disposition
            if disposition == Disposition.STARTED:
                runs.begin(process).unstored = draft
                chat.changes.name_run(draft.message)
                chat.panel.composer.drop_if_sent()
            elif disposition == Disposition.QUEUED:
                runs.queue.identify(draft, sending.delivery)
            outcome = (disposition, runs.current)
            sending.hand_over()

        async with runs.turn(needs_model=True) as process:
            sending.require_not_stopped()
            # A template would split its argument into words, or drop it. Context sent apart cannot be queued with it.
            if chat.phase == "compacting" or (is_template and gathered.attached and runs.current):
                resume = partial(self._send, sending, text, gathered, is_template=is_template)
                runs.queue.held.append(Waiting(draft, sending.delivery, resume=resume))
                sending.hand_over()
                chat.feed.touch()
                return outcome
            await chat.session.guard(process)
            notes = {} if is_template and runs.current else await chat.changes.unsent_notes()
            attached = gathered.attached + [Attached("note", "\n".join(notes.values()))] * bool(notes)
            apart, inline = (attached, []) if is_template else ([], attached)
            await _attach_apart(process, apart)
            sending.require_not_stopped()
            with runs.awaiting_acceptance():
                prompt = commands.Prompt(compose(text, inline), gathered.images or None, sending.delivery)
                await process.request(prompt, on_reply=on_reply)
        if notes and outcome[0] == Disposition.STARTED:  # A queued message may yet be taken back.
            chat.changes.mark_notes_sent(max(notes))
        return outcome

    async def _extension_command(self, sending: Sending, text: str, gathered: context.Gathered) -> PromptResult:
        chat = self._chat
        async with chat.runs.turn() as process:
            sending.require_not_stopped()
            await chat.session.guard(process)
            await chat.files.write_unsaved_edits()
            await _attach_apart(process, gathered.attached)
            _, reply = process.send(commands.Prompt(text, gathered.images or None))
        # pi answers only when the command is over, after its dialogs. The turn cannot be held that long.
        sending.hand_over()
        await reply
        await chat.files.merge_disk_changes()
        return PromptResult("handled")


async def _attach_apart(process: PiProcess, attached: list[Attached]) -> None:
    if attached:
        await process.order(channel.Attach(compose("", attached)))
