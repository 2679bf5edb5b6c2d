"""Keeping and rejecting pi's changes: a hunk, a file, or everything."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.changes.pending import NOTHING_PENDING, reverted
from bridge.changes.replay import FileReview
from bridge.transcript.tools import DIFF
from bridge.workspace import uris
from bridge.workspace.diff import Edit, unified
from bridge.workspace.journal import Step
from bridge.workspace.text import UNDECODABLE, MergeConflict, is_utf8, splice, to_lines

if TYPE_CHECKING:
    from bridge.chat.chat import Chat


@frozen
class RejectResult:
    conflicts: list[str]
    """URIs of files where changes stay, because the user has edited them since."""


async def keep(chat: "Chat", path: Path | None = None, hunk: str | None = None) -> None:
    async with chat.review.deciding(path, hunk) as accounts:
        for one, (pending, upto, _) in accounts.items():
            left = (
                await asyncio.to_thread(pending.without, {hunk}, await chat.files.peek(one))
                if hunk
                else NOTHING_PENDING
            )
            await asyncio.to_thread(chat.files.journal.save_checkpoint, chat.session.id, one, *left, upto)


async def reject(chat: "Chat", path: Path | None = None, hunk: str | None = None) -> RejectResult:
    step = Step.new(chat.session.id, "reject")
    async with chat.review.deciding(path, hunk) as accounts:
        left = [one for one, account in accounts.items() if not await _reject(chat, one, account, hunk, step)]
    if left:
        names = ", ".join(uris.display(one, chat.cwd) for one in left)
        chat.editor.notify("warning", f"You have edited pi's changes in {names}, so they stay. Reject them one by one.")
    return RejectResult([chat.files.documents.uri_of(one) for one in left])


async def _reject(chat: "Chat", path: Path, account: FileReview, hunk: str | None, step: Step) -> bool:
    """False if some of it had to stay."""
    pending = account.pending
    rejected: list[Edit] = []
    is_complete = True

    def plan(now: bytes | None) -> bytes | None:
        nonlocal rejected, is_complete
        if pending.is_whole or now is None:
            return pending.base if hunk else reverted(*pending, now)
        hunks = pending.hunks(now)
        rejected = [edit for key, edit in hunks.items() if (key == hunk if hunk else not edit.is_conflict)]
        is_complete = bool(rejected) if hunk else len(rejected) == len(hunks)
        if not is_utf8(pending.base) and any(UNDECODABLE in "".join(edit.lines) for edit in rejected):
            raise Refusal(f"Those lines of {path} were not UTF-8. Undo the run to get them back.")
        return splice(now, rejected)

    try:
        landed = await chat.files.change(path, plan, step, account.mode)
    except MergeConflict:
        return False
    if landed.before != landed.after:
        await chat.tools.files.note_known_change(path, *landed)
        note = f"The user rejected your change to {uris.display(path, chat.cwd)}."
        if rejected:
            reversal = await asyncio.to_thread(lambda: unified(to_lines(landed.before), rejected, context=1))
            note += f"\nThis reversed it:\n{DIFF.head(reversal)}"
        await chat.review.tell_pi(note)
    return is_complete
