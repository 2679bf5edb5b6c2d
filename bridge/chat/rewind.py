"""Going back to an earlier prompt."""

from typing import TYPE_CHECKING, Literal

from bridge.base.errors import BadInput
from bridge.changes import undo
from bridge.chat import calls
from bridge.panel.drafts import ContextItem, Draft
from bridge.panel.questions import Question
from bridge.pi.channel import Navigate
from bridge.pi.commands import Image
from bridge.pi.messages import Entry, Role
from bridge.transcript import attachments
from bridge.transcript.fold import live_prompt_id
from bridge.workspace.positions import Range

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

Scope = Literal["both", "conversation", "files"]
_SCOPES: dict[str | None, Scope] = {
    "Conversation and files": "both",
    "Conversation": "conversation",
    "Files": "files",
}


async def rewind(chat: "Chat", prompt: str, scope: Scope | None) -> undo.UndoResult:
    """With no scope, the user is asked."""
    chat.runs.require_idle("rewind")
    entry = await find_prompt(chat, prompt)
    draft = draft_of(chat, entry)
    if scope is None:
        question = Question(
            "What should go back to before this prompt?", draft.message[:500], list(filter(None, _SCOPES))
        )
        scope = _SCOPES.get((await chat.questions.ask(question)).value)
    result = undo.UndoResult([], [])
    if scope in ("both", "files"):  # First, as the user may yet choose to do nothing.
        if not (undone := await chat.changes.undo_since(entry.time)):
            return result
        result = undone
    if scope in ("both", "conversation"):
        await calls.order(chat, "rewind", Navigate(entry.id or ""))
        await chat.changes.forget_notes_since(entry.time)
    if scope:
        chat.panel.composer.add(draft)
    return result


async def go_to(chat: "Chat", entry_id: str) -> None:
    """Going to a prompt means to just before it, as in pi's terminal."""
    entry = next((entry for entry in (await chat.session.entries()).entries if entry.id == entry_id), None)
    await calls.order(chat, "move in the tree", Navigate(entry_id))
    if entry and entry.role == Role.USER:
        chat.panel.composer.add(draft_of(chat, entry))


async def find_prompt(chat: "Chat", block_id: str) -> Entry:
    for entry in (await chat.session.entries()).entries:
        if (
            entry.message
            and entry.role == Role.USER
            and block_id.rstrip("+") in (entry.id, live_prompt_id(entry.message))
        ):
            return entry
    raise BadInput(f"This session has no prompt {block_id}.")


def draft_of(chat: "Chat", entry: Entry) -> Draft:
    """Mentioned files are attached again by their mention."""
    text, attached = attachments.parse(entry.message.text if entry.message else "", chat.cwd)
    context = [
        ContextItem(one.uri, None if one.line is None else Range.of_lines(one.line, one.end_line or 0))
        for one in attached
        if one.kind == "file" and one.uri and f"@{one.label}" not in text
    ]
    images = entry.message.images if entry.message else []
    return Draft(text, context, [Image(part.data, part.mime_type) for part in images])
