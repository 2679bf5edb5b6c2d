"""The `pi.` commands. They return at once, because some editors freeze until they do."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from bridge.base.errors import BadInput, Refusal
from bridge.chat import anchors
from bridge.chat.chat import Chat
from bridge.lsp import messages as m
from bridge.lsp import wire
from bridge.lsp.handlers.review import reviewed
from bridge.lsp.registry import COMMANDS, command, feature
from bridge.panel.drafts import ContextItem, Draft, label_of
from bridge.panel.questions import Answer
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.lsp.server import Server

EDIT_PREFIX = "Edit this code: "


@feature(types.WORKSPACE_EXECUTE_COMMAND)
def execute(server: "Server", params: types.ExecuteCommandParams) -> None:
    if params.command not in COMMANDS:
        raise BadInput(f"There is no command {params.command}. There are: {', '.join(COMMANDS)}.")
    handler, kind, _ = COMMANDS[params.command]
    argument, *extra = params.arguments or [{}]
    if extra:
        raise BadInput(f"{params.command} takes one argument. Put quotes around a text.")
    if isinstance(argument, str) and hasattr(kind, "bare"):
        argument = {kind.bare: argument}
    handler(server, wire.from_json(argument, kind))


@command("pi.ask")
def ask(server: "Server", params: m.AskArguments) -> None:
    """Asks about a selection. Without `message`, the user is asked for one."""
    server.client.tasks.spawn(_about(server, params, "", "Ask pi about"))


@command("pi.edit")
def edit(server: "Server", params: m.AskArguments) -> None:
    """Has pi change a selection. Without `message`, the user is asked how."""
    server.client.tasks.spawn(_about(server, params, EDIT_PREFIX, "How should pi change"))


@command("pi.explain")
def explain(server: "Server", params: m.AskArguments) -> None:
    """Has pi explain a selection."""
    server.client.tasks.spawn(_about(server, params, "Explain this code. ", None))


@command("pi.fix")
def fix(server: "Server", params: m.AskArguments) -> None:
    """Has pi fix a selection, with its diagnostics."""
    server.client.tasks.spawn(_about(server, params, "Fix the problems in this code. ", None))


@command("pi.open")
def open_(server: "Server", params: m.OpenArguments) -> None:
    """Shows a chat, ready for typing."""

    async def work() -> None:
        chat = await server.chats.open() if params.new else await _chat_for(server, params.chat)
        await server.editor.show(chat, focus=True)

    server.client.tasks.spawn(work())


@command("pi.close")
def close(server: "Server", params: m.AnyChat) -> None:
    """As `pi/closeChat`."""
    server.client.tasks.spawn(server.chats.close(_open_chat(server, params.chat)))


@command("pi.send")
def send(server: "Server", params: m.SendArguments) -> None:
    """Sends a text as if it had been typed, such as `/model`."""

    async def work() -> None:
        chat = await _chat_for(server, params.chat)
        draft = Draft(params.message)
        # The user did not type a button's command, and does not want it in the composer.
        submit = chat.prompts.submit if params.chat else chat.prompts.submit_or_return
        await _shown(server, chat, submit(draft))

    server.client.tasks.spawn(work())


@command("pi.sendDraft")
def send_draft(server: "Server", params: m.SendDraftArguments) -> None:
    """Sends what is typed in a chat file."""
    chat = _open_chat(server, params.chat)
    if chat.id not in server.editor.chat_files:
        raise Refusal("This chat has no chat file. Open one with pi.open.")
    chat.tasks.spawn(server.editor.chat_files[chat.id].send(params.streaming_behavior))


@command("pi.showOlder")
def show_older(server: "Server", params: m.AnyChat) -> None:
    """Adds earlier messages to a chat file."""
    if file := server.editor.chat_files.get(_open_chat(server, params.chat).id):
        file.show_older()


@command("pi.abort")
def abort(server: "Server", params: m.AnyChat) -> None:
    """Stops the run. The queued messages are offered to the composer."""
    chat = _open_chat(server, params.chat)
    chat.tasks.spawn(chat.stopping.stop())


@command("pi.answer")
def answer(server: "Server", params: m.AnswerArguments) -> None:
    """Answers or dismisses a question."""
    asking = [chat.id for chat in server.chats if chat.questions.open]
    questions = _open_chat(server, params.chat or (asking[-1] if asking else None)).questions
    question = params.question or next((block.id for block in questions.open), "")
    questions.answer(question, Answer(params.answer, params.reason))


@command("pi.keep")
def keep(server: "Server", params: m.ReviewParams) -> None:
    """As `pi/keep`."""
    chat, path = reviewed(server, params)
    server.client.tasks.spawn(chat.changes.keep(path, params.hunk))


@command("pi.reject")
def reject(server: "Server", params: m.ReviewParams) -> None:
    """As `pi/reject`."""
    chat, path = reviewed(server, params)
    server.client.tasks.spawn(chat.changes.reject(path, params.hunk))


@command("pi.undoRun")
def undo_run(server: "Server", params: m.AnyChatStep) -> None:
    """As `pi/undoRun`. The result is a notice in the transcript."""
    server.client.tasks.spawn(_open_chat(server, params.chat).undo(params.step))


@command("pi.redoRun")
def redo_run(server: "Server", params: m.AnyChatStep) -> None:
    """As `pi/redoRun`. The result is a notice in the transcript."""
    server.client.tasks.spawn(_open_chat(server, params.chat).redo(params.step))


async def _about(server: "Server", params: m.AskArguments, prefix: str, question: str | None) -> None:
    items = [ContextItem(params.uri, params.range, params.diagnostics)] if params.uri else []
    # The user may go on typing while pi starts, and the selection has to stay on its code.
    with anchors.following(items, server.documents) as followed:
        try:
            chat = await _chat_for(server, params.chat, params.uri)
        except Refusal as error:  # There is no composer to give the text back to.
            raise Refusal(f"{error}\nNot sent: {params.message}" if params.message else str(error)) from error
        message = params.message
        if not message and question and server.client.abilities.input:
            subject = label_of(items[0], chat.cwd) if items else "the project"
            message = await server.client.call(m.InputParams(f"{question} {subject}", chat=chat.id), None)
            if not message or not isinstance(message, str):
                return
        items = followed()
    if not message and question:
        chat.panel.composer.add(Draft(prefix, items))
        await server.editor.show(chat, focus=True)
    else:
        draft = Draft((prefix + (message or "")).strip(), items)
        await _shown(server, chat, chat.prompts.submit_or_return(draft))


async def _shown(server: "Server", chat: Chat, work: Coroutine[Any, Any, object]) -> None:
    chat.tasks.spawn(work)
    await server.editor.show(chat, focus=False)


async def _chat_for(server: "Server", chat_id: str | None, uri: str | None = None) -> Chat:
    if chat_id:
        return server.chats.use(server.chats.get(chat_id))
    return await server.chats.latest_or_new(uris.to_path(uri) if uri else None)


def _open_chat(server: "Server", chat_id: str | None) -> Chat:
    chat = server.chats.get(chat_id) if chat_id else server.chats.latest()
    if chat is None:
        raise Refusal("No chat is open. Start one with pi.ask or pi.open.")
    return chat
