"""What happens to a draft when the user sends it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bridge.base.errors import BadInput, Refusal
from bridge.chat import context, slash, typed
from bridge.chat.anchors import LiveAnchor
from bridge.chat.drafts import Draft
from bridge.chat.queue import Waiting
from bridge.chat.runs import PromptResult, Run
from bridge.pi import channel, commands, replies
from bridge.pi.commands import Delivery
from bridge.pi.messages import Message
from bridge.pi.process import PiProcess
from bridge.transcript.attachments import Attached, compose

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

Accepted = Callable[[], None]
_MOST_RECENT = 100


class Prompts:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._sent: deque[str] = deque(maxlen=_MOST_RECENT)

    async def submit(
        self, draft: Draft, delivery: Delivery = "followUp", accepted: Accepted = lambda: None
    ) -> PromptResult:
        """`accepted` is called when the composer may clear. Until then, a Refusal leaves the draft there."""
        if not (draft.message.strip() or draft.context or draft.images):
            raise BadInput("The message is empty.")
        self._sent.appendleft(draft.message)
        parsed = typed.parse(draft.message)
        if isinstance(parsed, typed.Shell):
            await self.shell(commands.Bash(parsed.command, parsed.excluded_from_context), accepted)
        elif parsed and parsed.name in slash.COMMANDS:
            await slash.run(self._chat, parsed, accepted)
        else:
            return await self._prompt(draft, parsed, delivery, accepted)
        # Attachments have no part in a command, and are not thrown away.
        self._chat.offer(Draft("", draft.context, draft.images))
        return PromptResult("handled")

    async def submit_or_return(self, draft: Draft, delivery: Delivery = "followUp") -> None:
        """For a draft that no composer holds. If it is refused, the composer gets it."""
        was_accepted = asyncio.Event()
        try:
            await self.submit(draft, delivery, was_accepted.set)
        except Refusal:
            if not was_accepted.is_set():
                self._chat.offer(draft)
            raise

    async def recent(self) -> list[str]:
        """Newest first: what was sent since the chat opened, commands too, and then the stored prompts."""
        blocks = (await self._chat.history.page(size=2 * _MOST_RECENT)).blocks
        stored = [block.body for block in reversed(blocks) if block.kind == "user"]
        return list(filter(None, dict.fromkeys([*self._sent, *stored])))[:_MOST_RECENT]

    async def send_held(self) -> None:
        held, self._chat.runs.queue.held = self._chat.runs.queue.held, []
        for waiting in held:
            self._chat.tasks.spawn(self.submit_or_return(waiting.draft, waiting.delivery))

    async def shell(self, command: commands.Bash, accepted: Accepted = lambda: None) -> Any:
        chat = self._chat
        async with chat.runs.turn() as process:
            await chat.session.guard(process)
            await chat.files.flush()
            command_id, reply = process.send(command)
        process.busy_since = process.busy_since or time.time()
        chat.runs.shells.add(command_id)
        chat.fold.shell_started(command_id, command.command, bool(command.exclude_from_context))
        accepted()
        result = Message(cancelled=True)
        try:
            data = await reply
            result = replies.read(data, Message)
        finally:
            chat.runs.shells.discard(command_id)
            chat.fold.shell_ended(command_id, result)
            if not chat.runs.activity:
                process.busy_since = None
        await chat.files.catch_up()
        return data

    async def _prompt(
        self, draft: Draft, command: typed.Slash | None, delivery: Delivery, accepted: Accepted
    ) -> PromptResult:
        chat = self._chat
        stops = chat.runs.stops
        items = context.items_of(draft, chat.cwd, chat.files.documents)
        anchor = LiveAnchor.of(items, chat.files.documents, chat.feed.touch)
        try:
            gathered = await context.gather(items, draft.images, chat.cwd, chat.files.documents)
            source = await self._source_of(command) if command else None
            chat.runs.require_no_stop_since(stops)
            # pi ends a command's name at a space only.
            text = f"/{command.name} {command.argument}" if command and source else draft.message
            if source == "extension":
                return await self._extension_command(text, gathered, accepted)
            disposition, run = await self._send(draft, text, gathered, source == "prompt", delivery, accepted)
            if anchor and run and run is chat.runs.current:
                run.anchors.append(anchor)
                anchor = None
                chat.feed.touch()
        finally:
            if anchor:
                anchor.release()
        if disposition != "started" or not run:
            return PromptResult("queued" if disposition == "queued" else "handled")
        result = await asyncio.shield(run.ended)
        await chat.tools.finished()
        return result

    async def _source_of(self, command: typed.Slash) -> str | None:
        source = next((known.source for known in await self._chat.agent.commands() if known.name == command.name), None)
        if source is None and command.name in (*slash.TERMINAL_ONLY, channel.NAME):
            raise Refusal(f"/{command.name} works only in pi's terminal. Run `pi` there; /help lists what works here.")
        return source

    async def _send(
        self,
        draft: Draft,
        text: str,
        gathered: context.Gathered,
        is_template: bool,
        delivery: Delivery,
        accepted: Accepted,
    ) -> tuple[str, Run | None]:
        chat, runs = self._chat, self._chat.runs
        stops = runs.stops
        outcome: tuple[str, Run | None] = ("queued", None)

        def on_reply(data: replies.Data) -> None:
            nonlocal outcome
            disposition = replies.read(data, replies.Disposition).disposition
            if disposition == "started":
                runs.begin(process).unstored = draft
            elif disposition == "queued":
                runs.queue.identify(draft, delivery)
            outcome = (disposition, runs.current)
            accepted()

        async with runs.turn(needs_model=True) as process:
            if chat.phase == "compacting":
                runs.queue.held.append(Waiting(draft, delivery))
                accepted()
                chat.feed.touch()
                return outcome
            await chat.session.guard(process)
            notes = dict(chat.review.notes)
            attached = gathered.attached + [Attached("note", "\n".join(notes.values()))] * bool(notes)
            if is_template:  # A template would split its argument into words, or drop it.
                await _attach_apart(process, attached)
                attached = []
            runs.require_no_stop_since(stops)
            prompt = commands.Prompt(compose(text, attached), gathered.images or None, delivery)
            await process.request(prompt, on_reply=on_reply)
        if notes and outcome[0] == "started":  # A queued message may yet be taken back.
            chat.review.forget_notes(max(notes))
        return outcome

    async def _extension_command(self, text: str, gathered: context.Gathered, accepted: Accepted) -> PromptResult:
        chat = self._chat
        async with chat.runs.turn() as process:
            await chat.session.guard(process)
            await chat.files.flush()
            await _attach_apart(process, gathered.attached)
            _, reply = process.send(commands.Prompt(text, gathered.images or None))
        # pi answers only when the command is over, after its dialogs. The turn cannot be held that long.
        accepted()
        await reply
        await chat.files.catch_up()
        return PromptResult("handled")


async def _attach_apart(process: PiProcess, attached: list[Attached]) -> None:
    if attached:
        await process.order("attach", customType=channel.CONTEXT_MESSAGE, content=compose("", attached))
