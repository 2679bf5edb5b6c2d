"""One chat. It wires the layers below together, and is all that a front end sees of them.

A front end calls only the methods here. Those that send something to pi take their place in the outbox before they
first await, so prompts, commands and stops are carried out in the order of the calls.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, assert_never

from bridge.base.errors import Refusal
from bridge.base.spelling import real_path
from bridge.changes.changed_files import ChangedFile, FileDiff
from bridge.changes.changes import Changes
from bridge.changes.decisions import RejectResult
from bridge.changes.undo import UndoResult
from bridge.chat.attention import STANDING_TEXTS, Attention
from bridge.chat.choices import ChoiceLists, Choices, Topic
from bridge.chat.completion import Completer, Completions
from bridge.chat.context.active import ChatsActivePlace
from bridge.chat.context.chips import Chips
from bridge.chat.context.context import Context
from bridge.chat.context.edit_place import EditAnchor
from bridge.chat.draft_syntax import without_key
from bridge.chat.going_back import GoingBack, Scope
from bridge.chat.lasting import Lasting
from bridge.chat.leaving import Leaving
from bridge.chat.login import Login
from bridge.chat.picking import Picker
from bridge.chat.planning import Planning
from bridge.chat.publisher import Publisher
from bridge.chat.services import Services
from bridge.chat.slash_commands import SlashCommands
from bridge.chat.state import ChatState, Queued, Snapshot
from bridge.chat.stored.folders import ChatFolder
from bridge.chat.stored.keeper import Keeper
from bridge.chat.stored.record import ChatRecord
from bridge.chat.submitting import Submission, Submitter
from bridge.conversation import events
from bridge.conversation.agent import LaunchSettings
from bridge.conversation.conversation import Conversation
from bridge.conversation.run import PromptResult
from bridge.panel.composer import ComposerDraft
from bridge.panel.drafts import ContextItem, Draft, joined
from bridge.panel.history import Page
from bridge.panel.panel import Panel
from bridge.panel.questions import Answer
from bridge.pi import commands, replies, sessions
from bridge.pi.commands import Image
from bridge.tools.commands.jobs import Jobs
from bridge.tools.permissions import Grant, Permissions
from bridge.tools.policy import ApprovalLevel
from bridge.tools.tools import Tools, Workplace
from bridge.transcript.blocks import Block
from bridge.workspace.file_index import FileIndex
from bridge.workspace.frozen import FrozenDocuments


class Chat:
    def __init__(
        self, services: Services, cwd: Path, folder: ChatFolder, index: FileIndex, chat_on: Callable[[Path], str | None]
    ) -> None:
        """`chat_on` gives the id of the chat that has a session open."""
        self.id = folder.chat_id
        # It has come back from an earlier editor, and has not been used since.
        self.is_dormant = False
        self.cwd = cwd
        self._services = services
        editor, files, pool = services.editor, services.files, services.pool

        self._keeper = Keeper(folder, lambda: self._lasting.record(), self._report_not_stored)
        self._attention = attention = Attention(self.id, partial(editor.shows, self.id), editor.tell)
        self._panel = panel = Panel(self.id, cwd, self._show_dialog, editor.notify, self.state_may_have_changed)
        self._publisher = Publisher(editor, panel, self.state)
        self._jobs = jobs = Jobs(panel, pool.deadlines)
        self._changes = changes = Changes(files, cwd, panel, jobs, partial(editor.review_changed, self.id))
        self._permissions = permissions = Permissions(cwd, services.policy, self._on_permissions_change)
        place = Workplace(cwd, files, pool.deadlines, editor.diagnostics, editor.environment, editor.languages)
        self._tools = tools = Tools(place, changes, permissions, jobs, panel)
        self._planning = planning = Planning(permissions, panel)
        setup = LaunchSettings(cwd, pool, services.trust, editor.has_diagnostics, editor.languages is not None)
        self._conversation = conversation = Conversation(
            setup, panel, changes, lambda file: chat_on(file) not in (None, self.id), self._on_event
        )

        active = ChatsActivePlace(cwd, lambda: services.active_place, lambda: services.settings.active_file)
        self._context = context = Context(cwd, files, changes, editor, active, lambda: conversation.facts.takes_images)
        self._edit_anchor = EditAnchor(cwd, files.documents)
        self._choices = choices = ChoiceLists(cwd, conversation, permissions, tools.running, pool.launcher.arguments)
        self._completer = Completer(index, conversation, choices)
        self._going_back = GoingBack(cwd, conversation, changes, panel)
        self._lasting = Lasting(cwd, conversation, changes, permissions, active, attention, panel)
        self._leaving = leaving = Leaving(cwd, conversation, services, panel, chat_on, self._keeper.store)
        login = Login(conversation, panel, lambda: editor.login)
        slash_commands = SlashCommands(
            cwd, conversation, changes, permissions, tools, context, panel, choices, self._going_back, leaving, login
        )
        picker = Picker(choices, panel.questions, partial(editor.open_picker, self.id))
        self._submitter = Submitter(
            cwd, files, conversation, changes, panel, slash_commands, picker, planning, context, tools.late_notes, login
        )

    def _on_event(self, event: events.ConversationEvent) -> None:
        match event:
            case events.SessionChanged():
                if event.id != self._changes.review.session:
                    self._permissions.forget_chat_grants()
                    self._jobs.kill_watched()  # What they change belongs to the session that was left.
                self._jobs.show_again()
                self._changes.open_session(event.id, self._conversation.session.file, is_stored=event.is_stored)
            case events.SessionForked():
                self._permissions.forget_chat_grants()
                self._jobs.show_again()
                file = self._conversation.session.file
                self._changes.open_fork(event.id, file, original_is_in_use=event.original_is_in_use)
            case events.ToolsReplaced():
                self._tools.mention_replaced(event.names, self._services.mentioned_tools)
            case events.ToolRequested():
                self._tools.serve(event.request, event.reply)
            case events.ToolReported():
                self._tools.follow(event.report)
            case events.StopRequested():
                self.spawn(self._tools.stop_agents())
            case events.ToolEnded():
                self._tools.call_ended(event.call_id)
            case events.RunStarted():
                self._changes.run_started()
                self._planning.run_started()
                self._attention.run_started()
            case events.ToolCallBegan():
                self._changes.prepare_for_commands()
            case events.RunEnded():
                self._tools.run_ended()
                self._changes.run_ended()
                self._planning.run_ended(has_answered=event.outcome == "completed")
                self._attention.run_ended(event.outcome, self.title)
                self._submitter.anchors.clear()
                if not self._conversation.queued and (event.outcome == "completed" or not self._lasting.left_to):
                    self._permissions.floor = None
                if event.pi_is_alive and self._services.settings.spare and not self._lasting.left_to:
                    self._services.pool.prepare_spare(self.cwd)
            case events.PiLost():
                self._tools.pi_lost()
            case _:
                assert_never(event)

    def _on_permissions_change(self) -> None:
        self._planning.level_changed()
        self._panel.changed()

    # Opening and closing

    async def open(self, stored: tuple[Path, sessions.Header] | None = None, *, needs_pi: bool = True) -> None:
        """Show a stored session, if one is given, and start pi without waiting for it. Raises if there is no pi."""
        try:
            if stored:
                await self._conversation.session.open(*stored)
            await self._conversation.agent.launch(must_succeed=needs_pi)
        except BaseException:
            self._panel.close()
            raise
        self._keeper.start()

    async def restore(self, record: ChatRecord) -> None:
        """Come back as an earlier server has stored it. No pi is started."""
        try:
            if record.session_file and (file := Path(record.session_file)).exists():
                await self._conversation.session.open(file, await asyncio.to_thread(sessions.read_header, file))
        except Refusal as error:
            self.report(error, "This is a new chat. The earlier one could not be opened")
        self._lasting.restore(record)
        self.is_dormant = True
        await self._changes.wait_until_listed()
        self._keeper.start()

    def wake(self) -> None:
        """The user has turned to it. If it has come back with no pi, that is started now."""
        if self.is_dormant:
            self.is_dormant = False
            self.note_used()
            self.spawn(self._conversation.agent.ready())

    def note_used(self) -> None:
        self._lasting.used_at = time.time()

    async def close(self, *, is_for_good: bool = True) -> None:
        """Unless it is for good, the chat stays stored for the next editor, with its queue in the composer."""
        await asyncio.gather(self._conversation.close(), self._tools.stop_jobs())
        self._panel.questions.withdraw_for_good()
        await self._tools.close()
        self._changes.jobs_changed()
        await self._changes.wait_until_listed()
        self._changes.close()
        await self._keeper.close(is_for_good=is_for_good)
        self._publisher.close()
        self._services.editor.chat_closed(self.id)
        self._panel.close()

    async def may_close(self) -> bool:
        """Ask the user, if closing would lose something."""
        return await self._leaving.confirm("Close this chat?", self._close_warning(), "Close")

    async def editor_left(self, version: str) -> None:
        """`version` is this server's, for another that finds the chat taken."""
        self._lasting.left_to = version
        await self._keeper.store()

    def forget_editor(self) -> None:
        self._publisher.editor_left()
        self._panel.composer.editor_left()

    def keep_settings_for_run(self) -> None:
        """Its editor is leaving, and the next may have looser ones."""
        if self.is_working:
            self._permissions.floor = self._permissions.settings

    def editor_came(self) -> None:
        self._lasting.left_to = None
        self.state_may_have_changed()

    async def wait_for_end_of_run(self) -> None:
        if run := self._conversation.status.run:
            await asyncio.shield(run.ended)

    async def stop_unattended(self, reason: str) -> None:
        if self.is_working:
            self._lasting.stop_reason = reason
            await self.stop()

    @property
    def is_working(self) -> bool:
        """Whether there is a run, or one is about to begin. A job or a command of the user's is none."""
        is_sending = self._submitter.prompts_under_way > 0 or bool(self._conversation.outbox.held)
        return self._conversation.status.is_working or is_sending or any(job.is_agent for job in self._jobs)

    @property
    def is_pending(self) -> bool:
        return self._lasting.record().is_pending

    @property
    def has_content(self) -> bool:
        return self._conversation.session.stored_file is not None or self._panel.composer.has_draft

    @property
    def opened_at(self) -> float:
        return self._lasting.opened_at

    async def store(self) -> None:
        """Return once the chat as it is now would outlast a kill."""
        await self._keeper.store()

    def _report_not_stored(self, error: Refusal) -> None:
        self._panel.report(error, "This chat will not come back after a restart")

    @property
    def has_commands(self) -> bool:
        return bool(self._tools.running())

    def _close_warning(self) -> str | None:
        losses = [
            *(["Its run will be stopped."] if self.is_working else []),
            *(["Its commands will be stopped."] if self.has_commands and not self.is_working else []),
            *(["Its draft will be lost."] if self._panel.composer.has_draft or self._conversation.queued else []),
        ]
        return " ".join(losses) if losses and self._services.settings.keep_running else None

    async def follow_session_file(self) -> None:
        await self._conversation.follow_session_file()

    async def offer_to_continue(self, session_file: Path) -> None:
        await self._leaving.resume(session_file)

    def release_idle_pi(self) -> None:
        """End pi if it has nothing to do, to free its memory. The next prompt starts it again."""
        if not self.state().activity and not self._tools.running():
            self._conversation.agent.release()

    def is_on(self, session_file: Path) -> bool:
        file = self._conversation.session.file
        return file is not None and real_path(file) == session_file

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Do something in the background. If it is refused, the chat shows why."""
        self._panel.tasks.spawn(work)

    async def show_refusal_of(self, work: Awaitable[object]) -> None:
        """Await work, and show a refusal in the chat. Unlike `spawn`, it keeps its place among the requests."""
        try:
            await work
        except Refusal as error:
            self._panel.report(error)

    def notice(self, title: str, body: str) -> None:
        self._panel.notice(title, body)

    def report(self, error: Refusal, title: str) -> None:
        self._panel.report(error, title)

    # What the editor shows

    @property
    def transcript_uri(self) -> str:
        return self._panel.links.transcript_uri

    @property
    def title(self) -> str:
        """An extension's title is meant for a terminal's window, and is the same in every chat, so it comes last."""
        facts, session = self._conversation.facts, self._conversation.session
        return facts.session_name or session.first_message or self._panel.extension_ui.title or "New chat"

    def state(self) -> ChatState:
        conversation, ui, questions = self._conversation, self._panel.extension_ui, len(self.open_questions())
        status, facts, session = conversation.status, conversation.facts, conversation.session
        standing = self._attention.standing(is_working=status.is_working, needs_answer=questions > 0)
        return ChatState(
            phase=status.phase,
            title=self.title,
            cwd=str(self.cwd),
            approval=self._permissions.level,
            activity="Waiting for you" if questions else status.activity,
            questions=questions,
            needs_answer=questions > 0,
            standing=standing,
            standing_text=STANDING_TEXTS[standing],
            close_warning=self._close_warning(),
            outlives_editor=self.is_working and self._services.keeps_running,
            session_file=str(session.file) if session.file else None,
            model=facts.model,
            thinking_level=facts.thinking_level,
            usage=facts.usage,
            queue=[Queued(queued.draft.message, queued.delivery) for queued in conversation.queued],
            statuses=[
                *([ui.title] if ui.title and ui.title != self.title else []),
                *ui.statuses.values(),
                *self._jobs.status(),
            ],
            widgets=list(ui.widgets.values()),
            composer=self._panel.composer.latest,
            active_place=self._context.active.chip(self.saved_draft.draft.context),
            chips_serial=self._context.serial,
            anchors=[now for anchor in self._submitter.anchors if (now := anchor.now)]
            + self._edit_anchor.at(self._panel.fold.edit_place),
            review=self._changes.review.totals,
            undo="undo" if self._changes.next_undo else None,
            next_undo=self._changes.next_undo,
            next_redo=self._changes.next_redo,
            problem=facts.problem,
        )

    async def snapshot(self) -> Snapshot:
        """The chat as it is now. Patches follow on from it, so it has to be sent before anything is awaited."""
        page = await self.page()
        self.start_publishing()
        self._changes.review.recheck()
        links, version = self._panel.links, self._publisher.transcript_version
        return Snapshot(self.id, links.transcript_uri, links.composer_uri, version, self.state(), *page, self.changes())

    def start_publishing(self) -> None:
        """From now on the editor is sent every change, as it is about to show this chat."""
        self._publisher.prepare_snapshot()

    def publish_now(self) -> None:
        """Send the changes so far, so that they come before the answer to a request."""
        self._publisher.send_now()

    def state_may_have_changed(self) -> None:
        self._publisher.schedule()
        self._keeper.schedule()

    def note_seen(self) -> None:
        self._attention.is_unread = False
        self.wake()
        self.state_may_have_changed()

    def settings_changed(self) -> None:
        self._permissions.note_change()

    def document_changed(self, path: Path) -> None:
        self._changes.review.note_typing(path)
        if self._context.document_changed(path) or self._submitter.anchors or self._panel.fold.edit_place:
            self._publisher.schedule()

    async def page(self, before: str | None = None, blocks: int | None = None) -> Page:
        """The newest blocks, or those before a block. `blocks` is for a page of another size than the usual."""
        return await self._panel.history.page(before, blocks)

    async def all_blocks(self) -> list[Block]:
        return await self._panel.history.everything()

    async def whole_output(self, number: int) -> str:
        return await self._panel.outputs.read(number)

    # Sending

    async def submit(self, submission: Submission) -> PromptResult:
        """Carry out what the user typed, and return when its run has ended."""
        self.is_dormant = False
        self.note_used()
        return await self._submitter.submit(submission)

    async def submit_or_put_in_composer(self, submission: Submission) -> None:
        """Like `submit`, for a draft that no composer holds. If it is refused, it would be gone."""
        try:
            await self.submit(submission)
        except Refusal:
            self.put_in_composer(submission.draft)
            raise

    async def send_command(self, command: commands.Command) -> Any:
        """Send one of pi's own commands, other than a prompt or an abort, and return its `data`."""
        if isinstance(command, commands.Bash):
            return await self._submitter.run_shell(command)
        if isinstance(command, commands.ClearQueue):
            return await self._panel.tasks.complete(self._clear_queue())
        return await self._conversation.commands.pass_on(command)

    async def stop(self) -> None:
        """Stop whatever is going on. The queued messages go back to the composer."""
        await self._conversation.stopping.stop()

    async def stop_and_take_queue(self) -> list[str]:
        """Like `stop`, but the messages' texts are returned, and only their attachments go to the composer."""
        drafts = await self._conversation.stopping.stop_and_take_queue()
        self._panel.composer.add_attachments(joined(drafts))
        return [draft.message for draft in drafts]

    async def _clear_queue(self) -> replies.Data:
        """Answer as pi does, but with the texts as they were typed, and with the messages that are held here too."""
        taken = await self._conversation.take_queue()
        self._panel.composer.add_attachments(joined([queued.draft for queued in taken]))
        steering = [queued.draft.message for queued in taken if queued.delivery == "steer"]
        follow_up = [queued.draft.message for queued in taken if queued.delivery == "followUp"]
        return replies.write(replies.Queue(steering, follow_up))

    # The composer

    def put_in_composer(self, draft: Draft) -> None:
        self._panel.composer.add(draft)

    @property
    def saved_draft(self) -> ComposerDraft:
        return self._panel.composer.saved

    def save_draft(
        self, message: str, context: list[ContextItem] | None, images: list[Image] | None, serial: int
    ) -> None:
        """See `Composer.save`."""
        if message.strip() not in self.saved_draft.draft.message:
            self.wake()
        self._panel.composer.save(without_key(message), context, images, serial)

    def note_draft_accepted(self, draft: Draft) -> None:
        self._panel.composer.take_out(draft)

    def sending(self, draft: Draft) -> AbstractContextManager[Callable[[], None]]:
        """See `Composer.sending`."""
        return self._panel.composer.sending(draft)

    def save_answer(self, question_id: str, typed: str) -> None:
        self._panel.questions.save_answer(question_id, typed)

    async def chips(self, draft: Draft, has_images: bool, documents: FrozenDocuments) -> Chips:
        return await self._context.chips(draft, has_images, documents)

    async def complete(self, text: str) -> Completions:
        return await self._completer.complete(text)

    async def choices(self, topic: Topic) -> Choices:
        return await self._choices.of(topic)

    async def recent_messages(self) -> list[str]:
        return await self._submitter.recent()

    # Questions and approvals

    def open_questions(self) -> list[Block]:
        return self._panel.questions.open

    def blocks_with_buttons(self) -> list[Block]:
        """The rows with a button that is worth offering elsewhere too: of a plan, a failure, a command or a job."""
        fold = self._panel.fold
        return [*self._planning.offer, *fold.attempts.offer, *fold.calls_with_actions(), *self._jobs.rows()]

    def answer(self, question_id: str, answer: Answer) -> None:
        self._panel.questions.answer(question_id, answer)

    def set_approval_level(self, level: ApprovalLevel) -> None:
        self._permissions.set_level(level)

    async def list_grants(self) -> list[Grant]:
        return await self._permissions.list_grants()

    async def revoke_grant(self, grant_id: str) -> None:
        await self._permissions.revoke(grant_id)

    async def _show_dialog(self, question: Block) -> str | None:
        self._publisher.send_now()  # The block goes out before the dialog that names it.
        self._attention.question_asked(self.title)
        return await self._services.editor.show_dialog(self.id, question)

    # Review and undo

    def changes(self) -> list[ChangedFile]:
        """The files with unreviewed changes, as the editor was last told of them."""
        return self._changes.review.listed

    def has_changes(self, path: Path | None = None) -> bool:
        changed_files = self._changes.review.changed_files
        return path in changed_files if path else bool(changed_files)

    async def current_changes(self) -> list[ChangedFile]:
        """Like `changes`, after a fresh look at every file."""
        self._changes.review.recheck()
        await self._changes.wait_until_listed()
        return self.changes()

    async def current_changes_in(self, path: Path) -> ChangedFile | None:
        """One file's unreviewed changes, as of its present text."""
        if self.has_changes(path):
            await self._changes.review.refresh()
        return self._changes.review.changed_files.get(path)

    async def base_text(self, number: int) -> str:
        return await self._changes.review.base_text(number)

    async def reviewed_diffs(self) -> list[FileDiff]:
        return [await self._changes.review.diff_of(file) for file in await self.current_changes()]

    async def keep(self, path: Path | None, hunk: str | None) -> None:
        await self._changes.keep(path, hunk)

    async def reject(self, path: Path | None, hunk: str | None) -> RejectResult:
        return await self._changes.reject(path, hunk)

    async def undo(self, step: str | None = None) -> UndoResult:
        return await self._going_back.undo("undo", step)

    async def redo(self, step: str | None = None) -> UndoResult:
        return await self._going_back.undo("redo", step)

    async def rewind(self, prompt_id: str, scope: Scope) -> UndoResult:
        return await self._going_back.rewind(prompt_id, scope)
