"""The `pi/` requests for review, undo and approvals."""

from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.errors import BadInput, Refusal
from bridge.changes.decisions import RejectResult
from bridge.changes.undo import UndoResult
from bridge.chat import rewind
from bridge.chat.chat import Chat
from bridge.lsp import messages as m
from bridge.lsp.registry import request
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.lsp.server import Server


@request("pi/getChanges")
async def get_changes(server: "Server", params: m.ChatParams) -> m.ChangedFiles:
    """Everything that pi changed in this chat and the user has not reviewed."""
    review = server.chats.get(params.chat).review
    review.recheck()
    await review.refresh()
    return m.ChangedFiles(review.listed)


@request("pi/keep")
async def keep(server: "Server", params: m.ReviewParams) -> None:
    """Marks a hunk, a file or everything as reviewed."""
    chat, path = reviewed(server, params)
    await chat.changes.keep(path, params.hunk)


@request("pi/reject")
async def reject(server: "Server", params: m.ReviewParams) -> RejectResult:
    """Takes back a hunk, a file or everything. pi is told with the next prompt."""
    chat, path = reviewed(server, params)
    return await chat.tasks.complete(chat.changes.reject(path, params.hunk))


@request("pi/undoRun")
async def undo_run(server: "Server", params: m.StepParams) -> UndoResult:
    """Takes back the newest run or reject that is not undone yet. If later edits overlap, it asks the user first."""
    chat = server.chats.get(params.chat)
    return await chat.tasks.complete(chat.undo(params.step))


@request("pi/redoRun")
async def redo_run(server: "Server", params: m.StepParams) -> UndoResult:
    """Brings back what was undone last."""
    chat = server.chats.get(params.chat)
    return await chat.tasks.complete(chat.redo(params.step))


@request("pi/rewind")
async def rewind_to(server: "Server", params: m.RewindParams) -> UndoResult:
    """Goes back to before a prompt, and offers that prompt to the composer."""
    chat = server.chats.get(params.chat)
    result = await chat.tasks.complete(rewind.rewind(chat, params.prompt, params.scope))
    chat.feed.flush()
    return result


@request("pi/setApproval")
def set_approval(server: "Server", params: m.SetApprovalParams) -> None:
    """Switches the approval level of one chat."""
    server.chats.get(params.chat).approvals.set_level(params.level)


@request("pi/listApprovals")
async def list_approvals(server: "Server", params: m.ChatParams) -> m.Grants:
    """What is remembered for this chat and its folder."""
    return m.Grants(await server.chats.get(params.chat).approvals.list_grants())


@request("pi/revokeApproval")
async def revoke_approval(server: "Server", params: m.RevokeParams) -> None:
    """Forgets a remembered approval."""
    await server.chats.get(params.chat).approvals.revoke(params.id)


def reviewed(server: "Server", params: m.ReviewParams) -> tuple[Chat, Path | None]:
    path = uris.to_path(params.uri) if params.uri else None
    if params.uri and not path:
        raise BadInput(f"{params.uri} is not a file.")
    if params.chat:
        return server.chats.get(params.chat), path
    for chat in reversed(list(server.chats)):
        if path in chat.review.changed_files if path else chat.review.changed_files:
            return chat, path
    raise Refusal("There are no changes to review.")
