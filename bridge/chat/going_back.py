"""Going back: undoing a step, rewinding to before a prompt, moving in the session's tree, and forking."""

from functools import partial
from pathlib import Path
from typing import Literal

from bridge.base.errors import BadInput
from bridge.changes.changes import Changes
from bridge.changes.undo import UndoResult
from bridge.chat.branch_summary import Summary, ask_for_summary, leaves_prompts_behind
from bridge.conversation.conversation import Conversation
from bridge.conversation.outbox import Ticket
from bridge.panel.drafts import ContextItem, Draft
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi import commands, config, sessions
from bridge.pi.channel import Navigate
from bridge.pi.commands import Image
from bridge.pi.messages import Entry, Role
from bridge.pi.operations import NavigateWithSummary
from bridge.transcript import attachments
from bridge.transcript.fold import live_prompt_id
from bridge.workspace.positions import Range

Scope = Literal["both", "conversation", "files"]
_SCOPES: dict[str, Scope] = {"Conversation and files": "both", "Conversation": "conversation", "Files": "files"}


class GoingBack:
    """A prompt is named by the id of its block or of its entry. Going to before one puts it back in the composer."""

    def __init__(self, cwd: Path, conversation: Conversation, changes: Changes, panel: Panel) -> None:
        self._cwd = cwd
        self._conversation = conversation
        self._outbox = conversation.outbox
        self._changes = changes
        self._panel = panel

    async def undo(self, kind: Literal["undo", "redo"], step: str | None = None) -> UndoResult:
        """Undo or redo the next step. With `step`, only if that is the one."""
        return await self._outbox.run(partial(self._undo, kind, step))

    async def rewind(self, prompt_id: str, scope: Scope | None) -> UndoResult:
        """Take the conversation, the files or both back to before a prompt. With no scope, the user is asked."""
        self._conversation.status.require_not_working("rewind")
        scope = scope or await self._ask_for_scope(prompt_id)
        return await self._outbox.run(partial(self._rewind, prompt_id, scope)) if scope else UndoResult([], [])

    async def go_to(self, entry_id: str, ticket: Ticket) -> None:
        """Move to an entry of the session's tree. For a prompt that means just before it, as in pi's terminal."""
        self._conversation.status.require_not_working("move in the tree")
        tree = await self._conversation.session.tree()
        entry = next((entry for entry in tree.entries if entry.id == entry_id), None)
        hello = self._conversation.agent.hello
        summary: Summary | None = Summary(is_wanted=False)
        is_asked = config.asks_for_branch_summary(self._cwd, is_trusted=hello is not None and hello.is_trusted)
        if is_asked and entry and leaves_prompts_behind(tree, entry):
            with ticket.busy_elsewhere():
                summary = await ask_for_summary(self._panel.questions)
        if summary is None:
            return
        if summary.is_wanted:
            move = NavigateWithSummary(entry_id, summary.instructions)
            await self._conversation.commands.navigate_with_summary(move, ticket)
        else:
            await self._conversation.commands.send_to_companion(Navigate(entry_id), "move in the tree", ticket)
        if entry:
            await self._arrive_at(entry, tree.entries)

    async def fork(self, prompt_id: str, ticket: Ticket) -> None:
        """Continue in a new session that ends before a prompt."""
        entries = (await self._conversation.session.tree()).entries
        entry = _find_prompt(prompt_id, entries)
        await self._conversation.commands.switch_session(commands.Fork(entry.id or ""), ticket)
        await self._arrive_at(entry, entries)

    async def _undo(self, kind: Literal["undo", "redo"], step: str | None, ticket: Ticket) -> UndoResult:
        await self._outbox.wait(ticket)  # A prompt that was sent before may be about to start a run.
        self._conversation.status.require_not_working(kind)
        self._outbox.leave(ticket)
        return await self._changes.undo(kind, step)

    async def _rewind(self, prompt_id: str, scope: Scope, ticket: Ticket) -> UndoResult:
        await self._outbox.wait(ticket)
        entries = (await self._conversation.session.tree()).entries
        entry = _find_prompt(prompt_id, entries)
        self._conversation.status.require_not_working("rewind")
        # The files go first, as the user may yet choose to do nothing.
        with ticket.busy_elsewhere():
            result = UndoResult([], []) if scope == "conversation" else await self._changes.undo_since(entry.time)
        if result is None:
            return UndoResult([], [])
        if scope == "files":
            self._panel.composer.add(self._draft_of(entry))
        else:
            await self._conversation.commands.send_to_companion(Navigate(entry.id or ""), "rewind", ticket)
            await self._arrive_at(entry, entries)
        return result

    async def _arrive_at(self, entry: Entry, entries: list[Entry]) -> None:
        """The conversation now ends at this entry, or if it is a prompt, just before it."""
        branch = {one.id for one in sessions.branch(reversed(entries), entry.id)}
        if entry.role == Role.USER:
            branch.discard(entry.id)
            self._panel.composer.add(self._draft_of(entry))
        await self._changes.follow_branch({one.time: one.id in branch for one in entries if one.role == Role.USER})

    async def _ask_for_scope(self, prompt_id: str) -> Scope | None:
        prompt = self._draft_of(_find_prompt(prompt_id, (await self._conversation.session.tree()).entries)).message
        question = Question("What should go back to before this prompt?", prompt[:500], list(_SCOPES))
        return _SCOPES.get((await self._panel.questions.ask(question)).value or "")

    def _draft_of(self, entry: Entry) -> Draft:
        """The draft that a stored prompt came from. A file that it mentions is attached again by that mention."""
        text, attached = attachments.parse(entry.message.text if entry.message else "", self._cwd)
        context = [
            ContextItem(one.uri, None if one.line is None else Range.of_lines(one.line, one.end_line or 0))
            for one in attached
            if one.kind == "file" and one.uri and f"@{one.label}" not in text
        ]
        images = entry.message.images if entry.message else []
        return Draft(text, context, [Image(part.data, part.mime_type) for part in images])


def _find_prompt(prompt_id: str, entries: list[Entry]) -> Entry:
    wanted = prompt_id.rstrip("+")  # Prompts of the same millisecond get these to tell their blocks apart.
    for entry in entries:
        if entry.message and entry.role == Role.USER and wanted in (entry.id, live_prompt_id(entry.message)):
            return entry
    raise BadInput(f"This session has no prompt {prompt_id}.")
