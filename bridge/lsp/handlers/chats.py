"""The `pi/` requests that open chats, prompt, and pass on pi's own commands."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from bridge.base.naming import camel
from bridge.chat import calls, context, typed
from bridge.chat.chat import Chat
from bridge.chat.choices import Choices, choices
from bridge.chat.completion import Completions, complete
from bridge.chat.runs import PromptResult
from bridge.lsp import messages as m
from bridge.lsp.registry import REQUESTS, ForChat, Handled, feature, request
from bridge.panel.drafts import Draft, joined, label_of
from bridge.pi import commands
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.lsp.server import Server


@request("pi/openChat")
async def open_chat(server: "Server", params: m.OpenChatParams) -> m.Snapshot:
    """Opens a new or a stored session, without waiting for pi. One that is open already gives its chat."""
    opening = server.chats.open_or_new if params.or_new else server.chats.open
    return await _snapshot(await opening(_path(params.cwd), _path(params.session_file)))


@request("pi/closeChat")
async def close_chat(server: "Server", params: m.ChatParams) -> None:
    """Ends the chat's run and its pi. The session stays on disk."""
    await server.chats.close(server.chats.get(params.chat))


@request("pi/listChats")
def list_chats(server: "Server", params: m.Nothing) -> m.OpenChats:
    """The open chats, the most recently used last."""
    return m.OpenChats([m.OpenChat(chat.id, chat.state()) for chat in server.chats])


@request("pi/listSessions")
async def list_sessions(server: "Server", params: m.ListSessionsParams) -> m.Sessions:
    """A folder's stored sessions, those made in pi's terminal too."""
    return m.Sessions(await server.chats.list_sessions(_path(params.cwd) or server.chats.folder_for()))


@request("pi/getSnapshot")
async def get_snapshot(server: "Server", params: m.ChatParams) -> m.Snapshot:
    """The chat's state and its newest blocks."""
    return await _snapshot(server.chats.use(server.chats.get(params.chat)))


@request("pi/getOlderBlocks")
async def get_older_blocks(server: "Server", params: m.OlderBlocksParams) -> m.OlderBlocks:
    """The page of history before a block."""
    return m.OlderBlocks(*await server.chats.get(params.chat).history.page(params.before))


@request("pi/prompt")
async def prompt(server: "Server", params: m.PromptParams) -> PromptResult:
    """Sends what the user typed: a message, a `/command` or a `!command`. Answers once pi has settled."""
    chat = server.chats.use(server.chats.get(params.chat))
    draft = Draft(params.message, params.context, params.images)

    def accepted() -> None:
        server.client.send(m.PromptAccepted(chat.id, params.draft_id))

    try:
        with server.editor.progress.on_token(chat.id, params.work_done_token, chat.state().activity):
            try:
                return await chat.tasks.complete(chat.prompts.submit(draft, params.streaming_behavior, accepted))
            except asyncio.CancelledError:
                await chat.stopping.stop()
                return PromptResult("aborted")
            finally:
                chat.feed.flush()
    finally:
        if params.work_done_token is not None:  # What goes on after this request needs a token of ours.
            server.editor.progress.update(chat.id, chat.state().activity)


@request("pi/abort")
async def abort(server: "Server", params: m.ChatParams) -> m.AbortResult:
    """Stops the run, a compaction, the user's commands or a slow start, and empties the queue."""
    chat = server.chats.get(params.chat)
    drafts = await chat.stopping.stop(into_composer=False)
    chat.panel.composer.add_attachments(joined(drafts))
    chat.feed.flush()
    return m.AbortResult([draft.message for draft in drafts])


@feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def cancel_progress(server: "Server", params: types.WorkDoneProgressCancelParams) -> None:
    if chat_id := server.editor.progress.chat_of(params.token):
        chat = server.chats.get(chat_id)
        chat.tasks.spawn(chat.stopping.stop())


@request("pi/getChoices")
async def get_choices(server: "Server", params: m.ChoicesParams) -> Choices:
    """The items for a picker."""
    return await choices(server.chats.get(params.chat), params.topic)


@request("pi/complete")
async def complete_text(server: "Server", params: m.TextParams) -> Completions:
    """Completion for a composer that is not a document. `text` is the draft up to the cursor."""
    return await complete(server.chats.get(params.chat), params.text)


@request("pi/findPlace")
def find_place(server: "Server", params: m.TextParams) -> m.Place | None:
    """The file and line that a word such as `src/app.py:12` in the transcript means, if it exists."""
    chat = server.chats.get(params.chat)
    name, lines = typed.place_in_prose(params.text)
    path = context.existing(name, chat.cwd, server.documents)
    return m.Place(server.documents.uri_of(path), max(lines[0] - 1, 0) if lines else 0) if path else None


@request("pi/getLabels")
def get_labels(server: "Server", params: m.ContextParams) -> m.Texts:
    """A name for each context item, for the composer to show."""
    return m.Texts([label_of(item, server.chats.get(params.chat).cwd) for item in params.context])


@request("pi/getPromptHistory")
async def get_prompt_history(server: "Server", params: m.ChatParams) -> m.Texts:
    """What the user sent lately in this chat, newest first."""
    return m.Texts(await server.chats.get(params.chat).prompts.recent())


async def _pass_on(server: "Server", params: tuple[str, commands.Command]) -> Any:
    chat = server.chats.get(params[0])
    # Cancelling the request must not leave a compaction or a change of session half followed.
    data = await chat.tasks.complete(calls.call(chat, params[1]))
    chat.feed.flush()
    return data


for _command in commands.ALL:
    REQUESTS.setdefault(f"pi/{camel(_command.type)}", Handled(_pass_on, ForChat(_command), Any))


async def _snapshot(chat: Chat) -> m.Snapshot:
    page = await chat.history.page()
    state = chat.feed.catch_up()
    chat.review.recheck()
    changes = chat.review.listed
    return m.Snapshot(chat.id, chat.transcript_uri, chat.composer_uri, chat.feed.version, state, *page, changes)


def _path(name: str | None) -> Path | None:
    if not name:
        return None
    return uris.to_path(name) if name.startswith("file:") else uris.resolve(name, Path(os.curdir))
