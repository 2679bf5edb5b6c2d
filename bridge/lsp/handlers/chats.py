"""The `pi/` requests that open chats, prompt, and pass on pi's own commands."""

import asyncio
import os
from pathlib import Path
from typing import Any

from lsprotocol import types

from bridge.base.errors import BadInput
from bridge.base.naming import camel
from bridge.chat import draft_syntax
from bridge.chat.choices import Choices
from bridge.chat.completion import Completions
from bridge.chat.context import attaching, images
from bridge.chat.context.chips import Chips
from bridge.chat.state import Snapshot
from bridge.chat.submitting import Submission
from bridge.conversation.run import PromptResult
from bridge.lsp import messages as m
from bridge.lsp.registry import REQUESTS, ForChat, Handled, feature, request
from bridge.lsp.state import ServerState
from bridge.panel.drafts import Draft, label_of
from bridge.panel.finding import Found, find
from bridge.panel.links import document_of
from bridge.pi import commands
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments


@request("pi/openChat")
async def open_chat(server: ServerState, params: m.OpenChatParams) -> Snapshot:
    """Opens a new or a stored session, without waiting for pi. One that is open already gives its chat."""
    cwd, file = _path(params.cwd), _path(params.session_file)
    if params.continue_here and file:
        chat = await server.chats.continue_here(cwd, file)
    elif params.or_new:
        chat = await server.chats.open_or_new(cwd, file, needs_pi=params.needs_pi)
    else:
        chat = await server.chats.open(cwd, file, needs_pi=params.needs_pi)
    return await chat.snapshot()


@request("pi/closeChat")
async def close_chat(server: ServerState, params: m.ChatParams) -> None:
    """Ends the chat's run and its pi, and drops its draft. The session stays on disk. See `closeWarning`."""
    await server.chats.close(server.chats.get(params.chat))


@request("pi/listChats")
async def list_chats(server: ServerState, params: m.Nothing) -> m.OpenChats:
    """The open chats, the most recently used last. Those that an earlier editor has left are among them."""
    await server.chats.wait_until_restored()
    chats = [
        m.OpenChat(chat.id, chat.transcript_uri, chat.state(), chat.changes(), chat.saved_draft, chat.opened_at)
        for chat in server.chats
    ]
    for chat in server.chats:
        chat.start_publishing()
    return m.OpenChats(chats, current.id if (current := server.chats.latest()) else None)


@request("pi/saveDraft")
async def save_draft(server: ServerState, params: m.SaveDraftParams) -> None:
    """Says what a composer holds, whenever that changes. It answers once that is stored."""
    chat = server.chats.get(params.chat)
    chat.save_draft(params.message, params.context, params.images, params.serial)
    await chat.store()


@request("pi/saveAnswer")
async def save_answer(server: ServerState, params: m.SaveAnswerParams) -> None:
    """Likewise for the text in an open question. If that is withdrawn, the text goes to the composer."""
    chat = server.chats.get(params.chat)
    chat.save_answer(params.question, params.text)
    await chat.store()


@request("pi/setVisibleChats")
def set_visible_chats(server: ServerState, params: m.VisibleChatsParams) -> None:
    """Says which chats the user can see, whenever that changes. Until it is first sent, all count as visible."""
    server.editor.visible_chats = set(params.chats)
    for chat in (chat for chat in server.chats if chat.id in params.chats):
        chat.note_seen()


@request("pi/listSessions")
async def list_sessions(server: ServerState, params: m.ListSessionsParams) -> m.Sessions:
    """A folder's stored sessions, those made in pi's terminal too."""
    return m.Sessions(await server.chats.list_sessions(_path(params.cwd), params.query, everywhere=params.everywhere))


@request("pi/renameSession")
async def rename_session(server: ServerState, params: m.RenameSessionParams) -> None:
    """Names a stored session, open or not."""
    await server.chats.rename_session(_session_file(params), params.name)


@request("pi/deleteSession")
async def delete_session(server: ServerState, params: m.SessionParams) -> m.Deleted:
    """Moves a session to the trash, or deletes it where there is none. Its undo goes for good, so ask first."""
    return m.Deleted(await server.chats.delete_session(_session_file(params)))


@request("pi/getSnapshot")
async def get_snapshot(server: ServerState, params: m.ChatParams) -> Snapshot:
    """The chat's state and its newest blocks."""
    return await server.chats.use(params.chat).snapshot()


@request("pi/getOlderBlocks")
async def get_older_blocks(server: ServerState, params: m.OlderBlocksParams) -> m.OlderBlocks:
    """The page of history before a block."""
    return m.OlderBlocks(*await server.chats.get(params.chat).page(params.before))


@request("pi/prompt")
async def prompt(server: ServerState, params: m.PromptParams, documents: FrozenDocuments) -> PromptResult:
    """Sends what the user typed: a message, a `/command` or a `!command`. Answers when the run has ended."""
    if all(chat.id != params.chat for chat in server.chats):  # The user has not noticed that the server has restarted.
        await server.chats.wait_until_restored()
    chat = server.chats.use(params.chat)
    draft = Draft(params.message, params.context, params.images)

    def accepted() -> None:
        note_accepted()
        server.client.send(m.PromptAccepted(chat.id, params.draft_id))

    try:
        progress = server.editor.progress.on_token(chat.id, params.work_done_token, chat.state().activity)
        with chat.sending(draft) as note_accepted, progress:
            try:
                result = await chat.submit(Submission(draft, documents, params.streaming_behavior, accepted))
                if result.outcome in ("queued", "handled"):
                    await chat.store()
                return result
            except asyncio.CancelledError:
                await chat.stop()
                return PromptResult("aborted")
            finally:
                chat.publish_now()
    finally:
        if params.work_done_token is not None:  # What goes on after this request needs a token of ours.
            server.editor.progress.update(chat.id, chat.state().activity)


@request("pi/abort")
async def abort(server: ServerState, params: m.ChatParams) -> m.AbortResult:
    """Stops the run, a compaction, the user's commands or a slow start, and empties the queue."""
    chat = server.chats.get(params.chat)
    restored = await chat.stop_and_take_queue()
    chat.publish_now()
    return m.AbortResult(restored)


@feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
def cancel_progress(server: ServerState, params: types.WorkDoneProgressCancelParams) -> None:
    if chat_id := server.editor.progress.chat_of(params.token):
        chat = server.chats.get(chat_id)
        chat.spawn(chat.stop())


@request("pi/getChoices")
async def get_choices(server: ServerState, params: m.ChoicesParams) -> Choices:
    """The items for a picker."""
    return await server.chats.get(params.chat).choices(params.topic)


@request("pi/complete")
async def complete_text(server: ServerState, params: m.TextParams) -> Completions:
    """Completion for a composer that is not a document. `text` is the draft up to the cursor."""
    return await server.chats.get(params.chat).complete(params.text)


@request("pi/findPlace")
async def find_place(server: ServerState, params: m.TextParams, documents: FrozenDocuments) -> m.Place | None:
    """The file and line that a word such as `src/app.py:12` in the transcript means, if it exists."""
    chat = server.chats.get(params.chat)
    for name, lines in draft_syntax.places_in_prose(params.text):
        if path := attaching.existing_file(name, chat.cwd, documents):
            return m.Place(documents.uri_of(path), max(lines[0] - 1, 0) if lines else 0)
    return None


@request("pi/findInChat")
async def find_in_chat(server: ServerState, params: m.TextParams) -> Found:
    """The blocks that have a text, whatever its case, on older pages too."""
    return await asyncio.to_thread(find, await server.chats.get(params.chat).all_blocks(), params.text)


@request("pi/getImage")
async def get_image(server: ServerState, params: m.ImageParams) -> str | None:
    """A picture as a `data:` URL, or null if there is none of up to 8 MiB. Nothing is fetched from the network."""
    chat = server.chats.get(params.chat)
    if (kept := document_of(params.source)) and kept[:2] == (chat.id, "output"):
        url = await chat.whole_output(kept[2])
        return url if url.startswith("data:image/") else None
    return await asyncio.to_thread(images.as_data_url, params.source, chat.cwd)


@request("pi/getChips")
async def get_chips(server: ServerState, params: m.ChipsParams, documents: FrozenDocuments) -> Chips:
    """What a draft would carry if it were sent now. Ask when something is attached, and when its mentions change."""
    return await server.chats.get(params.chat).chips(
        Draft(params.message, params.context), params.has_images, documents
    )


@request("pi/setActivePlace")
def set_active_place(server: ServerState, params: m.ActivePlaceParams, documents: FrozenDocuments) -> None:
    """Says where the user is. Send it when that changes, and before a prompt at the latest."""
    server.chats.set_active_place(params.item, documents)


@request("pi/getLabels")
async def get_labels(server: ServerState, params: m.ContextParams) -> m.Texts:
    """A name for each context item, for the composer to show."""
    return m.Texts([label_of(item, server.chats.get(params.chat).cwd) for item in params.context])


@request("pi/getPromptHistory")
async def get_prompt_history(server: ServerState, params: m.ChatParams) -> m.Texts:
    """What the user sent lately in this chat, newest first."""
    return m.Texts(await server.chats.get(params.chat).recent_messages())


async def _pass_on(server: ServerState, params: tuple[str, commands.Command]) -> Any:
    chat = server.chats.get(params[0])
    data = await chat.send_command(params[1])
    chat.publish_now()
    return data


for _command in commands.ALL:
    REQUESTS.setdefault(f"pi/{camel(_command.type)}", Handled(_pass_on, ForChat(_command), Any))


def _session_file(params: m.SessionParams) -> Path:
    if not (file := _path(params.session_file)):
        raise BadInput("Name a session's file.")
    return file


def _path(name: str | None) -> Path | None:
    if not name:
        return None
    return uris.to_path(name) if name.startswith("file:") else uris.resolve(name, Path(os.curdir))
