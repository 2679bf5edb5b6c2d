"""The `pi/` requests for review, undo and approvals."""

from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from bridge.base.errors import BadInput, Refusal
from bridge.changes.decisions import RejectResult
from bridge.changes.undo import UndoResult
from bridge.chat import hunks
from bridge.chat.chat import Chat
from bridge.chat.hunks import HunkPlace
from bridge.lsp import messages as m
from bridge.lsp.registry import request
from bridge.lsp.state import ServerState
from bridge.workspace import uris

T = TypeVar("T")


@request("pi/getChanges")
async def get_changes(server: ServerState, params: m.ChatParams) -> m.ChangedFiles:
    """Everything that pi changed in this chat and the user has not reviewed."""
    return m.ChangedFiles(await server.chats.get(params.chat).current_changes())


@request("pi/keep")
async def keep(server: ServerState, params: m.ReviewParams) -> None:
    """Marks a hunk, a file or everything as reviewed."""
    chat, path = target_of(server, params)
    await chat.keep(path, params.hunk)


@request("pi/reject")
async def reject(server: ServerState, params: m.ReviewParams) -> RejectResult:
    """Takes back a hunk, a file or everything. pi is told with the next prompt."""
    chat, path = target_of(server, params)
    return await _shown(chat, chat.reject(path, params.hunk))


@request("pi/getDiffs")
async def get_diffs(server: ServerState, params: m.ChatParams) -> m.FileDiffs:
    """As `pi/getChanges`, with up to 1,000 lines of each file's diff."""
    return m.FileDiffs(await server.chats.get(params.chat).reviewed_diffs())


@request("pi/findHunk")
async def find_hunk(server: ServerState, params: m.FindHunkParams) -> HunkPlace | None:
    """The next or the previous hunk, in any file and of any chat. Null if there is nothing to review."""
    path = uris.to_path(params.uri) if params.uri else None
    return await hunks.hunk_beside(server.chats, path, params.line, params.direction, _last_line(server, path))


@request("pi/decideHunk")
async def decide_hunk(server: ServerState, params: m.DecideHunkParams) -> HunkPlace | None:
    """Keeps or rejects one hunk, and gives the one to go on to."""
    path = uris.to_path(params.uri)
    if params.chat and params.hunk:
        chat_id, hunk_id = params.chat, params.hunk
    elif path and (here := await hunks.hunk_at(server.chats, path, params.line, _last_line(server, path))):
        chat_id, hunk_id = here.chat, here.hunk
    else:
        raise Refusal("There is no change of pi's at the cursor.")
    chat = server.chats.get(chat_id)
    file = await chat.current_changes_in(path) if path else None
    start = next((hunk.start for hunk in file.hunks if hunk.id == hunk_id), 0) if file else 0
    await _shown(chat, chat.keep(path, hunk_id) if params.decision == "keep" else chat.reject(path, hunk_id))
    return await hunks.hunk_beside(server.chats, path, start - 1, "next", None)


def _last_line(server: ServerState, path: Path | None) -> int | None:
    """The last that a cursor can be on in every editor."""
    document = server.documents.at(path) if path else None
    return max(len(document.buffer.lines) - 1 - (document.buffer.lines[-1:] == [""]), 0) if document else None


@request("pi/undoRun")
async def undo_run(server: ServerState, params: m.StepParams) -> UndoResult:
    """Takes back the newest run or reject that is not undone yet. If later edits overlap, it asks the user first."""
    chat = server.chats.get(params.chat)
    return await _shown(chat, chat.undo(params.step))


@request("pi/redoRun")
async def redo_run(server: ServerState, params: m.StepParams) -> UndoResult:
    """Brings back what was undone last."""
    chat = server.chats.get(params.chat)
    return await _shown(chat, chat.redo(params.step))


@request("pi/rewind")
async def rewind_to(server: ServerState, params: m.RewindParams) -> UndoResult:
    """Goes back to before a prompt, and puts that prompt back in the composer."""
    chat = server.chats.get(params.chat)
    return await _shown(chat, chat.rewind(params.prompt, params.scope))


@request("pi/setApproval")
async def set_approval(server: ServerState, params: m.SetApprovalParams) -> None:
    """Switches the approval level of one chat."""
    chat = server.chats.get(params.chat)
    chat.set_approval_level(params.level)
    await chat.store()


@request("pi/listApprovals")
async def list_approvals(server: ServerState, params: m.ChatParams) -> m.Grants:
    """What is remembered for this chat and its folder."""
    return m.Grants(await server.chats.get(params.chat).list_grants())


@request("pi/revokeApproval")
async def revoke_approval(server: ServerState, params: m.RevokeParams) -> None:
    """Forgets a remembered approval."""
    await server.chats.get(params.chat).revoke_grant(params.id)


def target_of(server: ServerState, params: m.ReviewParams) -> tuple[Chat, Path | None]:
    """The chat and the file that a keep or a reject is about."""
    path = uris.to_path(params.uri) if params.uri else None
    if params.uri and not path:
        raise BadInput(f"{params.uri} is not a file.")
    if params.chat:
        return server.chats.get(params.chat), path
    for chat in reversed(list(server.chats)):
        if chat.has_changes(path):
            return chat, path
    raise Refusal("There are no changes to review.")


async def _shown(chat: Chat, work: Awaitable[T]) -> T:
    """The work's result, once the editor has been sent its notice and what the buttons now do."""
    result = await work
    chat.publish_now()
    return result
