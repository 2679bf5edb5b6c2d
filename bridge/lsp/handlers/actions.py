"""Code actions, code lenses and inlay hints."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from bridge.chat.chat import Chat
from bridge.chat.review import ChangedFile
from bridge.lsp import wire
from bridge.lsp.chat_file import ChatFile
from bridge.lsp.hints import SOURCE, gist, hunk_label, line_range, progress_label
from bridge.lsp.registry import feature
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.lsp.server import Server

FIX, REWRITE, OTHER = "quickfix.pi", "refactor.rewrite.pi", "refactor.pi"

Offered = Iterator[tuple[str, types.Command]]


@feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([FIX, REWRITE, OTHER]))
async def code_actions(server: "Server", params: types.CodeActionParams) -> list[types.CodeAction | types.Command]:
    path = uris.to_path(params.text_document.uri)
    if path is None:
        return []
    if file := server.editor.chat_file_at(path):
        offered = list(_in_chat_file(file))
    else:
        offered = [*_on_hunks(await _changes(server, path), params), *_on_selection(params)]
        if not server.client.abilities.transcript:  # A plugin has its own buttons for these.
            chat = server.chats.latest(path)
            offered = [
                *_urgent(chat),
                *offered,
                *_on_changes(chat),
                (OTHER, _command("pi: Open chat", "pi.open")),
            ]
    only = params.context.only
    offered = [(kind, one) for kind, one in offered if not only or any(f"{kind}.".startswith(f"{o}.") for o in only)]
    if not server.client.abilities.code_action_literals:
        return [one for _, one in offered]
    return [types.CodeAction(one.title, kind, command=one) for kind, one in offered]


@feature(types.TEXT_DOCUMENT_CODE_LENS)
async def code_lenses(server: "Server", params: types.CodeLensParams) -> list[types.CodeLens]:
    uri, lenses = params.text_document.uri, []
    for chat in server.chats:
        for anchor in chat.state().anchors:
            if anchor.uri == uri:
                stop = _command(f"{progress_label(chat.state())} · Stop", "pi.abort", chat=chat.id)
                lenses.append(types.CodeLens(line_range(anchor.range.start.line), stop))
    for chat, file in await _changes(server, uris.to_path(uri)):
        for hunk in file.hunks:
            for verb in ("Keep", "Reject"):
                one = _command(verb, f"pi.{verb.lower()}", chat=chat.id, uri=uri, hunk=hunk.id)
                lenses.append(types.CodeLens(line_range(hunk.start), one))
        for verb in ("Keep", "Reject") if len(file.hunks) > 1 else ():
            one = _command(f"{verb} file", f"pi.{verb.lower()}", chat=chat.id, uri=uri)
            lenses.append(types.CodeLens(line_range(file.hunks[0].start), one))
    return lenses


@feature(types.TEXT_DOCUMENT_INLAY_HINT)
def inlay_hints(server: "Server", params: types.InlayHintParams) -> list[types.InlayHint]:
    hints = []
    for state in (chat.state() for chat in server.chats):
        for anchor in state.anchors:
            if anchor.uri == params.text_document.uri and (document := server.documents.get(anchor.uri)):
                end = document.buffer.line_end(anchor.range.start.line)
                position = types.Position(end.line, end.character)
                hints.append(types.InlayHint(position, progress_label(state), padding_left=True))
    return hints


async def _changes(server: "Server", path: Path | None) -> list[tuple[Chat, ChangedFile]]:
    found = []
    for chat in server.chats:
        if path in chat.review.files:
            await chat.review.refreshed()
        if path and (file := chat.review.files.get(path)):
            found.append((chat, file))
    return found


def _on_selection(params: types.CodeActionParams) -> Offered:
    where, uri = params.range, params.text_document.uri
    diagnostics = [wire.to_json(one) for one in params.context.diagnostics if one.source != SOURCE]
    if where.start.line == where.end.line and where.end.character - where.start.character <= 1:
        if params.context.trigger_kind == types.CodeActionTriggerKind.Automatic and not diagnostics:
            return  # No light bulb on every line.
        # In some editors the cursor is a selection of one character. It stands for its line.
        where = types.Range(types.Position(where.start.line, 0), types.Position(where.start.line + 1, 0))
    target = {"uri": uri, "range": wire.to_json(where)}
    if diagnostics:
        yield FIX, _command("pi: Fix", "pi.fix", **target, diagnostics=diagnostics)
    yield OTHER, _command("pi: Ask about this", "pi.ask", **target)
    yield OTHER, _command("pi: Explain", "pi.explain", **target)
    yield REWRITE, _command("pi: Edit", "pi.edit", **target)


def _on_hunks(changes: list[tuple[Chat, ChangedFile]], params: types.CodeActionParams) -> Offered:
    first, last = params.range.start.line, params.range.end.line
    for chat, file in changes:
        here = [hunk for hunk in file.hunks if hunk.start <= last and first < max(hunk.end, hunk.start + 1)]
        for hunk in here[:5]:
            for verb in ("Keep", "Reject"):
                title = f"pi: {verb} this change ({hunk_label(hunk)})"
                yield FIX, _command(title, f"pi.{verb.lower()}", chat=chat.id, uri=file.uri, hunk=hunk.id)
        for verb in (
            ("Keep", "Reject") if here or params.context.trigger_kind != types.CodeActionTriggerKind.Automatic else ()
        ):
            yield (
                OTHER,
                _command(f"pi: {verb} the changes in this file", f"pi.{verb.lower()}", chat=chat.id, uri=file.uri),
            )


def _urgent(chat: Chat | None, *, is_in_view: bool = False) -> Offered:
    if chat is None:
        return
    for question in chat.questions.open[:1]:
        # Away from the chat, nobody should have to approve what they cannot see.
        subject = f" — {gist(question)}" * (not is_in_view)
        for action in question.actions:
            yield FIX, types.Command(f"pi: {action.title}{subject}", action.command, arguments=action.arguments)
        yield FIX, _command("pi: Dismiss the question", "pi.answer", chat=chat.id, question=question.id)
    if chat.state().activity:
        yield OTHER, _command("pi: Stop", "pi.abort", chat=chat.id)


def _on_changes(chat: Chat | None) -> Offered:
    if chat and chat.review.files:
        yield OTHER, _command("pi: Keep all changes", "pi.keep", chat=chat.id)
        yield OTHER, _command("pi: Reject all changes", "pi.reject", chat=chat.id)
    if chat and chat.review.undo:
        yield OTHER, _command(f"pi: {chat.review.undo.title()} run", "pi.undoRun", chat=chat.id)


def _in_chat_file(file: ChatFile) -> Offered:
    chat = file.chat
    if file.has_draft:
        yield FIX, _command("pi: Send", "pi.sendDraft", chat=chat.id)
        if chat.runs.current:
            yield (
                FIX,
                _command("pi: Send after this run", "pi.sendDraft", chat=chat.id, streamingBehavior="followUp"),
            )
    yield from _urgent(chat, is_in_view=True)
    yield from _on_changes(chat)
    yield OTHER, _command("pi: New chat", "pi.open", new=True)
    for title, message in (("Resume a session", "/resume"), ("Model", "/model"), ("Rewind", "/rewind")):
        yield OTHER, _command(f"pi: {title}", "pi.send", chat=chat.id, message=message)
    yield OTHER, _command("pi: Close chat", "pi.close", chat=chat.id)
    if file.has_older:
        yield OTHER, _command("pi: Show earlier messages", "pi.showOlder", chat=chat.id)


def _command(title: str, name: str, **argument: Any) -> types.Command:
    return types.Command(title, name, arguments=[argument])
