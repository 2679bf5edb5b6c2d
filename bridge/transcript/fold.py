"""Turning what pi says into the blocks of a transcript.

A fold takes pi's events or a session's entries one at a time, and updates the transcript with each. The same code does
both, so that a reopened chat looks as it did live.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from bridge.pi import events
from bridge.pi.channel import CONTEXT_MESSAGE
from bridge.pi.events import DeltaType
from bridge.pi.messages import (
    Content,
    Entry,
    EntryType,
    Message,
    Part,
    PartType,
    Role,
    StopReason,
    StoredRow,
    StoredRows,
    plain,
)
from bridge.pi.tools import SHELLS, ToolCall
from bridge.transcript import attachments, tools
from bridge.transcript.asides import Aside, LateRow
from bridge.transcript.attempts import Attempts
from bridge.transcript.blocks import Action, Attachment, Block, Status
from bridge.transcript.failures import explain
from bridge.transcript.growing_call import EditPlace, GrowingCall
from bridge.transcript.open_calls import OpenCalls
from bridge.transcript.stored_rows import EndedRows
from bridge.transcript.stretches import Stretches
from bridge.transcript.tools import DIFF, OUTPUT, Bound
from bridge.transcript.transcript import Transcript, new_id
from bridge.workspace import uris


class Surroundings(Protocol):
    """What the fold needs from the chat."""

    @property
    def cwd(self) -> Path: ...

    @property
    def retry_button(self) -> Action: ...

    def keep_output(self, text: str, file: str | None) -> str | None:
        """Hold on to a long output, or to the file with it, and return a URI for it."""

    def keep_notice(self, block: Block) -> None:
        """Have a reopened chat show it too."""

    def prompt_actions(self, block_id: str) -> list[Action]: ...


def live_prompt_id(message: Message) -> str:
    """The id of a prompt's block while it is live: its time, since pi does not say which entry it became."""
    return f"t{message.time}"


class Fold:
    def __init__(self, transcript: Transcript, surroundings: Surroundings) -> None:
        self._transcript = transcript
        self._around = surroundings
        # The blocks of the message that is streaming, by content index.
        self._streaming: dict[int, Block] = {}
        self._calls = OpenCalls()
        # The user's own commands that are running, with the end of their output, by the id of the command to pi.
        self._shells: dict[str, tuple[Block, str]] = {}
        # Those of them that the companion runs and reports on, by the id that it has given them.
        self._adopted_shells: dict[str, Block] = {}
        self._compaction: Block | None = None
        # The call that the model is writing, with its block.
        self._growing: tuple[Block, GrowingCall] | None = None
        self._ended = EndedRows()
        self._stretches = Stretches(transcript)
        self.attempts = Attempts(transcript, surroundings.keep_output, surroundings.retry_button)

    @property
    def edit_place(self) -> EditPlace | None:
        return self._growing[1].place if self._growing else None

    def event(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate():
                self._delta(event.assistant_message_event)
            case events.MessageStart() if event.message.role == Role.ASSISTANT:
                self.attempts.next_began()
            case events.MessageEnd():
                self._message(event.message, live_prompt_id(event.message), live=True)
            case events.ToolStart() if event.tool_call_id not in self._calls:  # Another tool has made this call.
                self._call(event.tool_call_id, event.call, self._calls.block_of(event.parent_tool_call_id), 0)
            case events.ToolUpdate(partial_result=Content() as partial):
                if block := self._calls.block_of(event.tool_call_id):
                    self.show_output(block, partial.text)
            case events.ToolEnd():
                self._result(event.tool_call_id, event.result or Content(), event.is_error, event.duration_ms)
            case events.ShellUpdate() if event.id in self._shells:
                block, output = self._shells[event.id]
                output = (output + event.delta)[-OUTPUT.characters :]
                self._shells[event.id] = (block, output)
                if block not in self._adopted_shells.values():
                    self.show_output(block, output)
            case events.CompactionStart():
                self._compaction = self._transcript.put(Block(new_id(), "summary", "running", "Compacting the context"))
            case events.CompactionEnd():
                self._compaction_ended(event)
            case events.SummaryRetryStart():
                self._around.keep_notice(
                    self.notice(f"{explain(event.error_message).title}. pi tries the summary again")
                )
            case events.RetryStart():
                self.attempts.will_retry(event)
            case events.ExtensionError():
                source = Path(event.extension_path).name.replace("command:", "/")
                self._around.keep_notice(
                    self.notice(f"The extension {source} failed in {event.event}", event.error, "failed")
                )
            case events.EntryAppended():
                self.entry(event.entry)

    def entry(self, entry: Entry, asides: Iterable[Aside] = ()) -> None:
        """`asides` are those that came after it."""
        if entry.message:
            self._message(entry.message, entry.id or live_prompt_id(entry.message))
        elif entry.type == EntryType.COMPACTION:
            self._transcript.put(_compacted(new_id(), entry))
        elif entry.type == EntryType.BRANCH_SUMMARY:
            title = "Summary of the branch that was left"
            self._transcript.put(Block(new_id(), "summary", title=title, body=entry.summary, format="markdown"))
        elif entry.type == EntryType.CUSTOM_MESSAGE:
            self._custom(entry)
        for aside in asides:
            if isinstance(aside, LateRow):
                self._ended.show(aside.call_id, StoredRow(aside.marks, aside.detail))
            else:
                self._transcript.put(aside.block())

    def notice(self, title: str, body: str = "", status: Status = "done", actions: Iterable[Action] = ()) -> Block:
        text = DIFF.head(plain(body))
        return self._transcript.put(
            Block(new_id(), "notice", status, tools.one_line(title), body=text, actions=[*actions])
        )

    def shell_started(self, command_id: str, command: str, excluded: bool) -> None:
        self._shells[command_id] = (self._transcript.put(self._shell(command, excluded)), "")

    def shell_ended(self, command_id: str, result: Message) -> None:
        if command_id in self._shells:
            block = self._shells.pop(command_id)[0]
            self._adopted_shells = {key: other for key, other in self._adopted_shells.items() if other is not block}
            self._finish_shell(block, result)

    def adopt_shell(self, call_id: str, command: str) -> None:
        """From now on, the methods for calls also apply to the block of this command of the user's."""
        titles = [self._shell(command, excluded).title for excluded in (False, True)]
        for block, _ in self._shells.values():
            if block.title in titles and block not in self._adopted_shells.values():
                self._adopted_shells[call_id] = block
                return

    def set_call_status(self, call_id: str, status: Status) -> None:
        if block := self._calls.block_of(call_id):
            self._transcript.set_status(block, status)

    def show_call_output(self, call_id: str, output: str) -> None:
        if block := self.block_of_call(call_id):
            self.show_output(block, output)

    def rows_to_store(self, call_id: str) -> StoredRows:
        return self._ended.to_store(self.block_of_call(call_id))

    def mark_call(self, call_id: str, mark: str) -> None:
        if (block := self.block_of_call(call_id)) and mark not in block.marks:
            block.marks.append(mark)
            self._transcript.put(block)

    def unmark_call(self, call_id: str, mark: str) -> None:
        if (block := self.block_of_call(call_id)) and mark in block.marks:
            block.marks.remove(mark)
            self._transcript.put(block)

    def set_call_actions(self, call_id: str, actions: list[Action]) -> None:
        if (block := self.block_of_call(call_id)) and block.actions != actions:
            block.actions = actions
            self._transcript.put(block)

    def open_calls(self) -> dict[str, ToolCall]:
        """The calls of the latest message that have no result yet, by their id."""
        return self._calls.by_id()

    def calls_with_actions(self) -> list[Block]:
        return [block for block in (*self._calls.blocks(), *self._adopted_shells.values()) if block.actions]

    def block_of_call(self, call_id: str) -> Block | None:
        return self._calls.block_of(call_id) or self._adopted_shells.get(call_id)

    def end_unfinished_blocks(self, status: Status) -> None:
        """End whatever the run left unfinished, so that nothing keeps spinning."""
        for block in [*self._streaming.values(), *self._calls.blocks(), self._compaction]:
            if block and block.is_unfinished:
                self._transcript.set_status(block, status)
        self._streaming, self._calls, self._compaction, self._growing = {}, OpenCalls(), None, None
        self._stretches.finish()
        self.attempts.ended(offers_retry=True)
        self._ended = EndedRows()

    def _message(self, message: Message, prompt_id: str, *, live: bool = False) -> None:
        match message.role:
            case Role.USER:
                self._stretches.finish()
                self.attempts.ended(offers_retry=False)
                self.attempts.withdraw_offer()
                while prompt_id in self._transcript.blocks:
                    prompt_id += "+"
                self._user(prompt_id, message, self._around.prompt_actions(prompt_id))
            case Role.ASSISTANT:
                self._assistant(message)
            case Role.TOOL_RESULT:
                self._stretches.note_result(message.time)
                if message.tool_call_id in self._calls:
                    self._stored_result(message)
            case Role.SHELL if not live:
                self._finish_shell(self._shell(message.command, bool(message.exclude_from_context)), message)
            case Role.CUSTOM:
                self._custom(message)

    def _user(self, block_id: str, message: Content, actions: list[Action]) -> None:
        typed, attached = attachments.parse(message.text, self._around.cwd)
        attached += self._images(message)
        self._transcript.put(Block(block_id, "user", body=typed, attachments=attached, actions=actions))

    def _images(self, content: Content) -> list[Attachment]:
        keep = self._around.keep_output
        return [
            Attachment("image", part.mime_type, preview=keep(f"data:{part.mime_type};base64,{part.data}", None))
            for part in content.images
        ]

    def _custom(self, message: Message | Entry) -> None:
        if message.custom_type == CONTEXT_MESSAGE:
            self._user(new_id(), message, [])
        elif message.display:
            title = tools.one_line(message.custom_type)
            self._transcript.put(Block(new_id(), "notice", title=title, body=plain(message.text), format="markdown"))

    def _delta(self, delta: events.Delta) -> None:
        block = self._streaming.get(delta.content_index)
        if delta.type in (DeltaType.TEXT, DeltaType.THINKING) and delta.delta:
            if block:
                self._transcript.append(block, delta.delta)
            else:
                for earlier in self._streaming.values():
                    if earlier.kind == "thinking" and earlier.is_unfinished:
                        self._transcript.set_status(earlier, "done")
                block = _prose(delta.type == DeltaType.THINKING, delta.delta, "running")
                self._streaming[delta.content_index] = self._transcript.put(block)
        elif delta.type == DeltaType.CALL_START:
            block = Block(new_id(), "tool", "running", tools.one_line(delta.tool_name), tool=delta.tool_name)
            self._streaming[delta.content_index] = self._transcript.put(block)
            self._growing = (block, GrowingCall(delta.tool_name))
        elif delta.type == DeltaType.CALL_ARGUMENTS and self._growing and self._growing[0] is block:
            self._grow(*self._growing, delta.delta)

    def _grow(self, block: Block, growing: GrowingCall, piece: str) -> None:
        before = growing.call
        growing.feed(piece)
        if growing.call != before:
            self._name(block, growing.call)
            self._transcript.put(block)
        if (diff := plain(growing.diff)) != block.body:
            if block.body and diff.startswith(block.body):
                self._transcript.append(block, diff[len(block.body) :])
            else:
                block.format, block.body = "diff", diff
                self._transcript.put(block)

    def _assistant(self, message: Message) -> None:
        """Show a finished answer. It is the truth, and corrects whatever was streamed."""
        cut_short = message.stop_reason in (StopReason.ERROR, StopReason.ABORTED)
        streamed, self._streaming, self._growing = self._streaming, {}, None
        self.attempts.next_began()
        for index, part in enumerate(message.parts):
            if part.type == PartType.TOOL_CALL:
                call = ToolCall(part.name, part.arguments)
                block = self._call(part.id, call, None, message.time, streamed.pop(index, None))
                if cut_short:
                    self._calls.take(part.id)
                    block.status, block.body, block.format = "cancelled", "", "plain"
            elif (part.text or part.thinking).strip():
                self._stretches.add(self._finish_prose(part, streamed.pop(index, None)), message.time)
        for block in streamed.values():
            self._transcript.remove(block)
        if message.stop_reason == StopReason.ERROR:
            self.attempts.failed(message.error_message or "")
            return
        self.attempts.succeeded()
        if message.stop_reason in (StopReason.FINISHED, StopReason.ABORTED) and not self._calls.by_id():
            self._stretches.finish()  # An extension can start the next run with no prompt.
        if message.stop_reason == StopReason.ABORTED:
            self.notice("Stopped", status="cancelled")
        elif message.stop_reason == StopReason.LENGTH:
            self.notice("The answer was cut off at the model's output limit", status="failed")

    def _finish_prose(self, part: Part, streamed: Block | None) -> Block:
        final = _prose(part.type == PartType.THINKING, part.text or part.thinking, "done")
        if streamed and (streamed.kind, streamed.body) == (final.kind, final.body):
            if streamed.is_unfinished:
                self._transcript.set_status(streamed, "done")
            return streamed
        final.id = streamed.id if streamed else final.id
        return self._transcript.put(final)

    def _call(
        self, call_id: str, call: ToolCall, parent: Block | None, time: int, streamed: Block | None = None
    ) -> Block:
        """A block that was streamed keeps its diff until the result comes."""
        block = (
            streamed if streamed and streamed.kind == "tool" else Block(streamed.id if streamed else new_id(), "tool")
        )
        block.status, block.parent = "running", parent.id if parent else None
        self._name(block, call)
        self._calls.add(call_id, block, call)
        self._stretches.add(block, time)
        return self._transcript.put(block)

    def _name(self, block: Block, call: ToolCall) -> None:
        cwd = self._around.cwd
        block.title, block.folder, block.command = tools.heading(call, cwd)
        block.tool, block.shows_end = call.name, call.name in SHELLS
        block.uri, block.line = uris.to_uri(uris.resolve(call.path, cwd)) if call.path else None, call.line

    def _shell(self, command: str, excluded: bool) -> Block:
        title, folder, whole = tools.command_heading("!!" if excluded else "!", command, self._around.cwd)
        return Block(new_id(), "shell", "running", title, folder=folder, command=whole, shows_end=True)

    def _stored_result(self, message: Message) -> None:
        parent = self._calls.block_of(message.tool_call_id)
        for call in message.nested_calls.calls if message.nested_calls else []:
            self._call(call.id, ToolCall(call.name, call.arguments), parent, 0)
            self._result(call.id, Content(call.error), call.failed, call.duration_ms)
        self._result(message.tool_call_id, message, message.is_error, message.duration_ms)

    def _result(self, call_id: str, result: Content, failed: bool, duration_ms: float | None) -> None:
        if call_id not in self._calls:
            return
        block, call = self._calls.take(call_id)
        block.status = "failed" if failed else "done"
        self._ended.add(call_id, block, result.stored_rows, is_live=not isinstance(result, Message))
        block.duration_ms = None if duration_ms is None else round(duration_ms)
        if diff := None if failed else tools.diff_of(call, result.patch):
            block.format, block.line = "diff", result.first_changed_line
            block.added, block.removed = tools.line_counts(diff)
            self._set_output(block, diff, DIFF, None)
        else:
            block.format, block.attachments = "plain", self._images(result)
            self._set_output(block, result.text, OUTPUT, result.full_output_file)

    def _finish_shell(self, block: Block, result: Message) -> None:
        block.status = "cancelled" if result.cancelled else "failed" if result.exit_code else "done"
        exit_code = f"\nExit code {result.exit_code}" if result.exit_code else ""
        self._set_output(block, result.output.rstrip("\n") + exit_code, OUTPUT, result.full_output_path)

    def _set_output(self, block: Block, text: str, bound: Bound, file: str | None) -> None:
        text = text.strip("\n")
        part = bound.tail(text) if block.shows_end else bound.head(text)
        block.body = plain(part)
        if file or len(part) < len(text):
            block.more = self._around.keep_output(text, file)
        self._transcript.put(block)

    def show_output(self, block: Block, output: str) -> None:
        body = plain(OUTPUT.tail(output.rstrip("\n")))
        if body != block.body:
            block.body = body
            self._transcript.put(block)

    def _compaction_ended(self, event: events.CompactionEnd) -> None:
        block_id = self._compaction.id if self._compaction else new_id()
        self._compaction = None
        if event.result:
            self._transcript.put(_compacted(block_id, event.result))
            return
        if event.aborted:
            block = Block(block_id, "summary", "cancelled", "Compaction was stopped")
        else:
            cause = explain((event.error_message or "").removeprefix("Compaction failed: ")).message
            block = Block(block_id, "notice", "failed", "Compaction failed", body=cause)
        self._around.keep_notice(self._transcript.put(block))


def _prose(is_thinking: bool, text: str, status: Status) -> Block:
    if is_thinking:
        return Block(new_id(), "thinking", status, "Thinking", body=text, format="markdown")
    return Block(new_id(), "text", status, body=text, format="markdown")


def _compacted(block_id: str, entry: Entry) -> Block:
    title = f"Compacted the context from {entry.tokens_before:,} tokens"
    return Block(block_id, "summary", "done", title, body=entry.summary, format="markdown")
