"""Code actions."""

from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from bridge.changes.changed_files import ChangedFile
from bridge.chat.chat import Chat
from bridge.lsp import wire
from bridge.lsp.capabilities import FIX, OTHER, REWRITE
from bridge.lsp.chat_file import ChatFile
from bridge.lsp.handlers.documents import to_range
from bridge.lsp.hints import SOURCE, hunk_label, question_line
from bridge.lsp.registry import feature
from bridge.lsp.state import ServerState
from bridge.panel.drafts import Diagnostic
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments, TrackedLines
from bridge.workspace.positions import Range

Actions = Iterator[tuple[str, types.Command]]


@feature(types.TEXT_DOCUMENT_CODE_ACTION)
async def code_actions(
    server: ServerState, params: types.CodeActionParams, documents: FrozenDocuments
) -> list[types.CodeAction | types.Command]:
    path = uris.to_path(params.text_document.uri)
    if path is None:  # Such as a notebook's cell. Its plugin has commands that can name it.
        return []
    if file := server.editor.chat_file_at(path):
        actions = list(_in_chat_file(file))
    else:
        await server.chats.wait_until_restored()
        changes = await server.chats.changes_in(path)
        actions = [*_on_hunks(changes, _lines_now(params, documents), params), *_on_selection(params)]
        if not server.client.abilities.transcript:  # A plugin has its own buttons for these.
            chat = server.chats.latest(path)
            actions = [
                *_urgent(chat),
                *actions,
                *_on_changes(chat),
                (OTHER, button("pi: Open chat", "pi.open")),
                *(
                    [(OTHER, button("pi: Continue the last chat", "pi.continue"))]
                    if not chat and list(server.chats)
                    else []
                ),
            ]
    actions = [(kind, one) for kind, one in actions if any(_is_of(kind, only) for only in params.context.only or [""])]
    if not server.client.abilities.code_action_literals:
        return [one for _, one in actions]
    return [types.CodeAction(one.title, kind, command=one) for kind, one in actions]


def button(title: str, name: str, **argument: Any) -> types.Command:
    return types.Command(title, name, arguments=[wire.to_json(argument)])


def keep_and_reject(title: str, **target: str) -> list[types.Command]:
    """The two buttons of a review. `title` has {} for the verb."""
    return [button(title.format(verb), f"pi.{verb.lower()}", **target) for verb in ("Keep", "Reject")]


def _is_of(kind: str, wanted: str) -> bool:
    return not wanted or f"{kind}.".startswith(f"{wanted}.")


def _is_automatic(params: types.CodeActionParams) -> bool:
    return params.context.trigger_kind == types.CodeActionTriggerKind.Automatic


def _on_selection(params: types.CodeActionParams) -> Actions:
    where = to_range(params.range)
    diagnostics = [
        Diagnostic(to_range(one.range), one.message, one.severity, one.source)
        for one in params.context.diagnostics
        if one.source != SOURCE
    ]
    if where.start.line == where.end.line and where.end.character - where.start.character <= 1:
        if _is_automatic(params) and not diagnostics:
            return  # No light bulb on every line.
        # In some editors the cursor is a selection of one character. It stands for its line.
        where = Range.of_lines(where.start.line, where.start.line + 1)
    target = {"uri": params.text_document.uri, "range": where}
    if diagnostics:
        yield FIX, button("pi: Fix", "pi.fix", **target, diagnostics=diagnostics)
    yield OTHER, button("pi: Ask about this", "pi.ask", **target)
    yield OTHER, button("pi: Explain", "pi.explain", **target)
    yield REWRITE, button("pi: Edit", "pi.edit", **target)


def _lines_now(params: types.CodeActionParams, documents: FrozenDocuments) -> range:
    """The lines that the request is about, moved by what was typed since, as the hunks have been."""
    lines = range(params.range.start.line, params.range.end.line + 1)
    document = documents.get(params.text_document.uri)
    return TrackedLines(document, lines).now if document else lines


def _on_hunks(changes: list[tuple[Chat, ChangedFile]], lines: range, params: types.CodeActionParams) -> Actions:
    for chat, file in changes:
        here = [hunk for hunk in file.hunks if hunk.start < lines.stop and lines.start < max(hunk.end, hunk.start + 1)]
        target = {"chat": chat.id, "uri": file.uri}
        for hunk in here[:5]:
            title = f"pi: {{}} this change ({hunk_label(hunk)})"
            yield from ((FIX, one) for one in keep_and_reject(title, **target, hunk=hunk.id))
        if here or not _is_automatic(params):
            yield from ((OTHER, one) for one in keep_and_reject("pi: {} the changes in this file", **target))


def _urgent(chat: Chat | None, *, is_in_view: bool = False) -> Actions:
    if chat is None:
        return
    for question in chat.open_questions()[:1]:
        # Away from the chat, nobody should have to approve what they cannot see.
        subject = "" if is_in_view else f" — {question_line(question)}"
        for action in question.actions:
            yield FIX, types.Command(f"pi: {action.title}{subject}", action.command, arguments=action.arguments)
        yield FIX, button("pi: Dismiss the question", "pi.answer", chat=chat.id, question=question.id)
    for block in chat.blocks_with_buttons():
        subject = f" — {block.title}" if block.kind != "notice" else ""
        for action in block.actions:
            yield OTHER, types.Command(f"pi: {action.title}{subject}", action.command, arguments=action.arguments)
    if chat.state().activity:
        yield OTHER, button("pi: Stop", "pi.abort", chat=chat.id)


def _on_changes(chat: Chat | None) -> Actions:
    if chat and chat.has_changes():
        yield from ((OTHER, one) for one in keep_and_reject("pi: {} all changes", chat=chat.id))
    if chat:
        state = chat.state()
        for command, next_step in (("pi.undoRun", state.next_undo), ("pi.redoRun", state.next_redo)):
            if next_step:
                title = f"pi: {next_step.label} ({next_step.detail})"
                yield OTHER, button(title, command, chat=chat.id, step=next_step.step)


def _in_chat_file(file: ChatFile) -> Actions:
    chat = file.chat
    if file.has_draft:
        yield FIX, button("pi: Send", "pi.sendDraft", chat=chat.id)
        if chat.state().phase == "running":
            yield FIX, button("pi: Send after this run", "pi.sendDraft", chat=chat.id, streamingBehavior="followUp")
    yield from _urgent(chat, is_in_view=True)
    yield from _on_changes(chat)
    yield OTHER, button("pi: New chat", "pi.open", new=True)
    for title, message in (("Resume a session", "/resume"), ("Model", "/model"), ("Rewind", "/rewind")):
        yield OTHER, button(f"pi: {title}", "pi.send", chat=chat.id, message=message)
    yield OTHER, button("pi: Close chat", "pi.close", chat=chat.id)
    if file.page.can_fold:
        yield (
            OTHER,
            button(f"pi: {'Fold' if file.page.shows_steps else 'Unfold'} the steps", "pi.toggleSteps", chat=chat.id),
        )
    if file.page.has_older:
        yield OTHER, button("pi: Show earlier messages", "pi.showOlder", chat=chat.id)
