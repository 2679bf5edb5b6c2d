"""What happens to a draft when the user sends it: it is a prompt, a `/command` or a `!command`."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import attrs

from bridge.base.errors import BadInput, Refusal
from bridge.changes.changes import Changes
from bridge.chat import draft_syntax, shadowed
from bridge.chat.choices import Topic
from bridge.chat.context.anchors import LiveAnchor
from bridge.chat.context.context import Context
from bridge.chat.draft_syntax import Shell, Slash
from bridge.chat.login import Login
from bridge.chat.picking import Picker
from bridge.chat.planning import Planning
from bridge.chat.slash_commands import COMMANDS, TERMINAL_ONLY, SlashCommands
from bridge.conversation.conversation import Conversation
from bridge.conversation.outbox import Stopped, Ticket
from bridge.conversation.prompts import PreparedPrompt
from bridge.conversation.run import PromptResult
from bridge.panel.drafts import Draft
from bridge.panel.panel import Panel
from bridge.pi import channel, commands, replies
from bridge.pi.commands import Delivery
from bridge.pi.process import PiGone
from bridge.pi.replies import Disposition
from bridge.transcript.attachments import Attached
from bridge.workspace.disk import require_folder
from bridge.workspace.files import Files
from bridge.workspace.frozen import FrozenDocuments

_MOST_RECENT = 100
# A command that is refused at once stays in the composer. One that takes longer has started something.
_ACCEPT_COMMAND_SECONDS = 0.25


class Submission:
    """A draft that the user has sent, with the documents as they were then."""

    def __init__(
        self,
        draft: Draft,
        documents: FrozenDocuments,
        delivery: Delivery = "followUp",
        on_accepted: Callable[[], None] = lambda: None,
    ) -> None:
        self.draft = draft
        self.documents = documents
        self.delivery: Delivery = delivery
        self.is_accepted = False
        # Set when its run has ended.
        self.outcome: str | None = None
        self._on_accepted = on_accepted

    def accept(self) -> None:
        """Let the composer clear. From now on the draft is ours to keep, or to give back."""
        if not self.is_accepted:
            self.is_accepted = True
            self._on_accepted()


class Submitter:
    def __init__(
        self,
        cwd: Path,
        files: Files,
        conversation: Conversation,
        changes: Changes,
        panel: Panel,
        slash_commands: SlashCommands,
        picker: Picker,
        planning: Planning,
        context: Context,
        late_notes: Callable[[], Awaitable[list[str]]],
        login: Login,
    ) -> None:
        # The selections that the current run is about.
        self.anchors: list[LiveAnchor] = []
        # Those that are being prepared or sent, or whose run has not ended.
        self.prompts_under_way = 0
        self._cwd = cwd
        self._files = files
        self._conversation = conversation
        self._outbox = conversation.outbox
        self._changes = changes
        self._panel = panel
        self._slash_commands = slash_commands
        self._picker = picker
        self._planning = planning
        self._login = login
        self._shadowed = shadowed.Shadowed(conversation.agent, panel)
        self._context = context
        self._late_notes = late_notes
        self._recent: deque[str] = deque(maxlen=_MOST_RECENT)

    async def submit(self, submission: Submission) -> PromptResult:
        """Carry a draft out, and return when its run has ended. Raises Refusal only while it is not accepted."""
        draft = submission.draft
        if draft.is_empty:
            raise BadInput("The message is empty.")
        if draft_syntax.parse(draft.message) is None:
            self._login.require_no_secret_awaited()
        self._recent.appendleft(draft_syntax.without_key(draft.message))
        try:
            return await self._carry_out(submission)
        except Refusal as error:
            if not submission.is_accepted:
                raise
            if isinstance(error, Stopped):
                return PromptResult("aborted")
            if not isinstance(error, PiGone):  # An exit has its own notice.
                self._panel.report(error)
            return PromptResult("failed", error=str(error))

    async def run_shell(self, command: commands.Bash, on_sent: Callable[[], None] = lambda: None) -> Any:
        """Run a command of the user's own on files that have pi's edits, and bring what it wrote into the buffers."""

        async def run(ticket: Ticket) -> Any:
            await self._wait_for_earlier(ticket)
            with ticket.busy_elsewhere():
                await self._changes.notice_user_changes()
                await self._files.write_unsaved_edits()
            data = await self._conversation.commands.run_shell(command, ticket, on_sent)
            await self._files.merge_disk_changes()
            return data

        return await self._outbox.run(run)

    async def recent(self) -> list[str]:
        """What the user sent lately, newest first: all since the chat opened, and then the stored prompts."""
        blocks = (await self._panel.history.page(size=2 * _MOST_RECENT)).blocks
        stored = [block.body for block in reversed(blocks) if block.kind == "user"]
        return list(filter(None, dict.fromkeys([*self._recent, *stored])))[:_MOST_RECENT]

    async def _carry_out(self, submission: Submission) -> PromptResult:
        # Nothing is awaited before a draft joins the outbox, so drafts are in it in the order of their arrival.
        parsed = draft_syntax.parse(submission.draft.message)
        if isinstance(parsed, Slash) and parsed.name in COMMANDS:
            self._panel.tasks.spawn(self._shadowed.mention(parsed.name))
        if isinstance(parsed, Slash) and (message := self._prompt_for(parsed)):
            submission.draft, parsed = attrs.evolve(submission.draft, message=message), None
        if parsed is None or (isinstance(parsed, Slash) and parsed.name not in COMMANDS):
            require_folder(self._cwd)
            if parsed:  # An extension's command can last for as long as it likes.
                return await self._outbox.run(partial(self._prompt, submission, parsed))
            self.prompts_under_way += 1
            self._panel.changed()
            try:
                return await self._outbox.run(partial(self._prompt, submission, None))
            finally:
                self.prompts_under_way -= 1
                self._panel.changed()
        try:
            if isinstance(parsed, Shell):
                await self.run_shell(commands.Bash(parsed.command, parsed.excluded_from_context), submission.accept)
            else:
                await self._run_slash_command(parsed, submission)
        finally:
            if submission.is_accepted:  # Attachments have no part in a command, and are not thrown away.
                self._panel.composer.add_attachments(submission.draft)
        return PromptResult("handled")

    def _prompt_for(self, command: Slash) -> str | None:
        """Some commands are prompts. pi has no command for a retry, and leaves a failed answer out of the context."""
        if command.name != "retry":
            return self._planning.prompt_for(command)
        if not self._panel.fold.attempts.offer:
            return None
        self._conversation.status.require_not_working("retry")
        if self.prompts_under_way:  # As after a double click.
            raise Refusal("A prompt is on its way already.")
        return "Continue."

    async def _run_slash_command(self, command: Slash, submission: Submission) -> None:
        # A /login may hold a key, which must not go back to the composer.
        if command.name == "login":
            submission.accept()
        timer = asyncio.get_running_loop().call_later(_ACCEPT_COMMAND_SECONDS, submission.accept)
        try:
            if command.argument or command.name not in get_args(Topic):
                await self._slash_commands.run(*command)
            elif chosen := await self._picker.pick(cast(Topic, command.name)):
                await self._slash_commands.run(*chosen)
        finally:
            timer.cancel()
        submission.accept()

    async def _prompt(self, submission: Submission, command: Slash | None, ticket: Ticket) -> PromptResult:
        draft, documents = submission.draft, submission.documents
        request = self._context.request(draft, documents, with_active_place=command is None)
        await self._wait_for_earlier(ticket)
        with ticket.busy_elsewhere():
            attached, images = await self._context.read(request)
        known = await self._command_of_pi(command) if command else None
        # pi ends a command's name at a space only.
        text = f"/{known.name} {command.argument}" if command and known else draft.message
        is_template = known is not None and known.is_template
        if not (known and known.is_extension):
            attached += self._planning.notes()
        if not known:
            with ticket.busy_elsewhere():
                attached += await self._context.news()
                attached += [Attached("diagnostics", note) for note in await self._late_notes()]
        prompt = PreparedPrompt(draft, text, attached, images, submission.delivery, is_template)
        if known and known.is_extension:
            with ticket.busy_elsewhere():
                await self._files.write_unsaved_edits()
            await self._conversation.prompts.run_extension_command(ticket, prompt, submission.accept)
            await self._files.merge_disk_changes()
            return PromptResult("handled")

        def on_accepted() -> None:
            self._changes.name_run(draft.message)
            submission.accept()

        disposition, run = await self._conversation.prompts.send(ticket, prompt, on_accepted)
        if run and not run.ended.done() and (anchor := LiveAnchor.of_first_selection(request.items, documents)):
            self.anchors.append(anchor)
            self._panel.changed()
        if disposition != Disposition.STARTED or not run:
            return PromptResult("queued" if disposition == Disposition.QUEUED else "handled")
        result = await asyncio.shield(run.ended)
        submission.outcome = result.outcome
        await self._changes.wait_until_listed()
        return result

    async def _wait_for_earlier(self, ticket: Ticket) -> None:
        """Wait for all that was sent before, rejects and undos included, but not for an answer to their questions."""
        with self._changes.declining_questions():
            await self._outbox.wait(ticket)
        with ticket.busy_elsewhere():
            await self._changes.wait_until_taken_back()

    async def _command_of_pi(self, command: Slash) -> replies.SlashCommand | None:
        """The extension command, template or skill of that name. With none, the message goes to the model as text."""
        theirs = {one.name: one for one in reversed(await self._conversation.agent.slash_commands())}
        known = theirs.get(command.name) or theirs.get(command.name.removeprefix(shadowed.PREFIX))
        if known is None and command.name in (*TERMINAL_ONLY, channel.NAME):
            raise Refusal(f"/{command.name} works only in pi's terminal. Run `pi` there; /help lists what works here.")
        return known
