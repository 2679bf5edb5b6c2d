"""The `pi.` commands. They return at once, because some editors freeze until they do."""

from attrs import evolve
from lsprotocol import types

from bridge.base.errors import BadInput, Refusal
from bridge.chat.chat import Chat
from bridge.chat.context import anchors
from bridge.chat.submitting import Submission
from bridge.lsp import messages as m
from bridge.lsp import wire
from bridge.lsp.handlers.review import target_of
from bridge.lsp.registry import COMMANDS, command, feature
from bridge.lsp.state import ServerState
from bridge.panel.drafts import ContextItem, Draft, label_of
from bridge.panel.questions import Answer
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.positions import Range

EDIT_PREFIX = "Edit this code: "


@feature(types.WORKSPACE_EXECUTE_COMMAND)
def execute(server: ServerState, params: types.ExecuteCommandParams, documents: FrozenDocuments) -> None:
    if params.command not in COMMANDS:
        raise BadInput(f"There is no command {params.command}. There are: {', '.join(COMMANDS)}.")
    handled = COMMANDS[params.command]
    kind = handled.params
    argument, *extra = params.arguments or [{}]
    if extra:
        raise BadInput(f"{params.command} takes one argument. Put quotes around a text.")
    if argument is None:  # Some editors cannot tell an empty object from null.
        argument = {}
    if isinstance(argument, str) and hasattr(kind, "bare"):
        argument = {kind.bare: argument}
    if handled.takes_documents:
        handled.handler(server, wire.from_json(argument, kind), documents)
    else:
        handled.handler(server, wire.from_json(argument, kind))


@command("pi.ask")
def ask(server: ServerState, params: m.AskArguments, documents: FrozenDocuments) -> None:
    """Asks about a selection. Without `message`, the user is asked for one."""
    server.client.tasks.spawn(_ask_about(server, params, documents, "", "Ask pi about"))


@command("pi.edit")
def edit(server: ServerState, params: m.AskArguments, documents: FrozenDocuments) -> None:
    """Has pi change a selection. Without `message`, the user is asked how."""
    server.client.tasks.spawn(_ask_about(server, params, documents, EDIT_PREFIX, "How should pi change", is_edit=True))


@command("pi.explain")
def explain(server: ServerState, params: m.AskArguments, documents: FrozenDocuments) -> None:
    """Has pi explain a selection."""
    server.client.tasks.spawn(_ask_about(server, params, documents, "Explain this code. ", None))


@command("pi.fix")
def fix(server: ServerState, params: m.AskArguments, documents: FrozenDocuments) -> None:
    """Has pi fix a selection, with its diagnostics."""
    prefix = "Fix the problems in this code. "
    server.client.tasks.spawn(_ask_about(server, _narrowed_to_cursor(params), documents, prefix, None, is_edit=True))


@command("pi.open")
def open_(server: ServerState, params: m.OpenArguments) -> None:
    """Shows a chat, ready for typing."""

    async def work() -> None:
        chat = await server.chats.open() if params.new else await _chat_for(server, params.chat)
        server.editor.show(chat, focus=True)

    server.client.tasks.spawn(work())


@command("pi.close")
def close(server: ServerState, params: m.AnyChat) -> None:
    """As `pi/closeChat`, but it asks first if the chat is working or has a draft."""
    chat = _open_chat(server, params.chat)

    async def work() -> None:
        if await chat.may_close():
            await server.chats.close(chat)
            server.editor.chats_changed()

    server.client.tasks.spawn(work())


@command("pi.continue")
def continue_(server: ServerState, params: m.ContinueArguments) -> None:
    """Shows the last used chat, an earlier editor's too, or else the folder's newest session."""

    async def work() -> None:
        server.editor.show(await server.chats.last_or_newest_session(), focus=params.focus)

    server.client.tasks.spawn(work())


@command("pi.send")
def send(server: ServerState, params: m.SendArguments, documents: FrozenDocuments) -> None:
    """Sends a text as if it had been typed, such as `/model`."""

    async def work() -> None:
        chat = await _chat_for(server, params.chat)
        # The user did not type a button's command, and does not want it in the composer.
        submit = chat.submit if params.chat else chat.submit_or_put_in_composer
        server.editor.show(chat, focus=False)
        await chat.show_refusal_of(submit(Submission(Draft(params.message), documents)))

    server.client.tasks.spawn(work())


@command("pi.sendDraft")
def send_draft(server: ServerState, params: m.SendDraftArguments, documents: FrozenDocuments) -> None:
    """Sends what is typed in a chat file."""
    chat = _open_chat(server, params.chat)
    if chat.id not in server.editor.chat_files:
        raise Refusal("This chat has no chat file. Open one with pi.open.")
    chat.spawn(server.editor.chat_files[chat.id].send(documents, params.streaming_behavior))


@command("pi.showOlder")
def show_older(server: ServerState, params: m.AnyChat) -> None:
    """Adds earlier messages to a chat file."""
    if file := server.editor.chat_files.get(_open_chat(server, params.chat).id):
        file.show_older()


@command("pi.toggleSteps")
def toggle_steps(server: ServerState, params: m.AnyChat) -> None:
    """Unfolds the finished steps in a chat file, or folds them again."""
    if file := server.editor.chat_files.get(_open_chat(server, params.chat).id):
        file.toggle_steps()


@command("pi.abort")
def abort(server: ServerState, params: m.AnyChat) -> None:
    """Stops the run. The queued messages go back to the composer."""
    chat = _open_chat(server, params.chat)
    chat.spawn(chat.stop())


@command("pi.answer")
def answer(server: ServerState, params: m.AnswerArguments) -> None:
    """Answers or dismisses a question."""
    asking = [chat.id for chat in server.chats if chat.open_questions()]
    chat = _open_chat(server, params.chat or (asking[-1] if asking else None))
    question = params.question or next((block.id for block in chat.open_questions()), "")
    chat.answer(question, Answer(params.answer, params.reason))


@command("pi.keep")
def keep(server: ServerState, params: m.ReviewParams) -> None:
    """As `pi/keep`."""
    chat, path = target_of(server, params)
    server.client.tasks.spawn(chat.keep(path, params.hunk))


@command("pi.reject")
def reject(server: ServerState, params: m.ReviewParams) -> None:
    """As `pi/reject`."""
    chat, path = target_of(server, params)
    server.client.tasks.spawn(chat.reject(path, params.hunk))


@command("pi.undoRun")
def undo_run(server: ServerState, params: m.AnyChatStep) -> None:
    """As `pi/undoRun`. The result is a notice in the transcript."""
    server.client.tasks.spawn(_open_chat(server, params.chat).undo(params.step))


@command("pi.redoRun")
def redo_run(server: ServerState, params: m.AnyChatStep) -> None:
    """As `pi/redoRun`. The result is a notice in the transcript."""
    server.client.tasks.spawn(_open_chat(server, params.chat).redo(params.step))


async def _ask_about(
    server: ServerState,
    params: m.AskArguments,
    documents: FrozenDocuments,
    prefix: str,
    question: str | None,
    *,
    is_edit: bool = False,
) -> None:
    """Send a prompt about a selection. If there is a `question` and no message, the user is asked for one first."""
    items = [ContextItem(params.uri, params.range, params.diagnostics, params.text, params.name)] if params.uri else []
    try:
        chat = await _chat_for(server, params.chat, params.uri)
    except Refusal as error:  # There is no composer to give the text back to.
        raise Refusal(f"{error}\nNot sent: {params.message}" if params.message else str(error)) from error
    message = params.message
    if question and not message and server.client.abilities.input:
        subject = label_of(items[0], chat.cwd) if items else "the project"
        message = await server.client.call(m.InputParams(f"{question} {subject}", chat=chat.id), None)
        if not message or not isinstance(message, str):
            return
    # The user may have taken their time, and the prompt is about the text as it is now.
    now = FrozenDocuments(server.documents)
    items = [anchors.followed(item, documents, now) for item in items]
    if question and not message:
        chat.put_in_composer(Draft(prefix, items))
        server.editor.show(chat, focus=True)
        return
    submission = Submission(Draft((prefix + (message or "")).strip(), items), now)
    if not (is_edit and params.range and now.get(params.uri or "")):
        server.editor.show(chat, focus=False)
        await chat.show_refusal_of(chat.submit_or_put_in_composer(submission))
        return
    before = chat.state().next_undo
    with server.editor.at_the_code(chat):
        await chat.show_refusal_of(chat.submit_or_put_in_composer(submission))
    if chat.state().next_undo == before and submission.outcome != "aborted":  # pi has only words, or has failed.
        server.editor.show(chat, focus=False)


def _narrowed_to_cursor(params: m.AskArguments) -> m.AskArguments:
    """With no selection, the problems under the cursor are meant, if there are any."""
    line = params.cursor.line if params.cursor and not params.range else -1
    here = [one for one in params.diagnostics or [] if one.range.start.line <= line <= one.range.end.line]
    if not here:
        return params
    first, last = min(one.range.start.line for one in here), max(one.range.lines.stop for one in here)
    return evolve(params, range=Range.of_lines(first, last), diagnostics=here)


async def _chat_for(server: ServerState, chat_id: str | None, uri: str | None = None) -> Chat:
    if chat_id:
        return server.chats.use(chat_id)
    return await server.chats.latest_or_new(uris.to_path(uri) if uri else None)


def _open_chat(server: ServerState, chat_id: str | None) -> Chat:
    chat = server.chats.get(chat_id) if chat_id else server.chats.latest()
    if chat is None:
        raise Refusal("No chat is open. Start one with pi.ask or pi.open.")
    return chat
