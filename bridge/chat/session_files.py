"""Renaming, copying and deleting a stored session. Whatever writes to one is left to a pi, started just for that."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.chat.stored.finding import records_elsewhere, with_session
from bridge.panel import asides
from bridge.panel.drafts import Draft, joined
from bridge.pi import commands, replies, sessions
from bridge.pi.launch import Options
from bridge.pi.pool import Pool
from bridge.pi.process import PiProcess
from bridge.workspace.disk import require_folder
from bridge.workspace.journal import Journal


async def rename(file: Path, name: str, pool: Pool) -> None:
    cwd = Path((await asyncio.to_thread(sessions.read_header, file)).cwd)
    require_folder(cwd)
    async with _brief_pi(pool, cwd, Options(session=file, has_extensions=False)) as process:
        await process.request(commands.SetSessionName(name))


async def copy_to(cwd: Path, file: Path, pool: Pool, journal: Journal) -> Path:
    """Returns the copy. If the session's own folder is gone, it was moved here, and review and undo come along."""
    original = await asyncio.to_thread(sessions.read_header, file)
    async with _brief_pi(pool, cwd, Options(fork=file, has_extensions=False)) as process:
        copy = cwd / (replies.read(await process.request(commands.GetState()), replies.State).session_file or "")
    header = await asyncio.to_thread(sessions.read_header, copy)

    def move_history() -> None:
        journal.locate(header.id, cwd, copy)
        journal.move(original.id, header.id)
        for path in {change.path for change in journal.changes(header.id)}:
            if path.is_relative_to(original.cwd):
                journal.rename(header.id, path, cwd / path.relative_to(original.cwd))

    await asyncio.to_thread(asides.copy, file, copy)
    if not Path(original.cwd).exists():
        await asyncio.to_thread(move_history)
    return copy


async def require_no_run_elsewhere(file: Path, own_chats: set[str]) -> None:
    if any(record.is_working for record in await asyncio.to_thread(records_elsewhere, file, own_chats)):
        raise Refusal("Another pi-bridge has a run on that session. `pi-bridge status` shows it if it has no editor.")


async def bring_draft(file: Path, put: Callable[[Draft], None], store: Callable[[], Awaitable[None]]) -> None:
    """Move here what was typed in a session's chat, if the folder of that is gone. No editor would come for it."""
    for folder, record in await asyncio.to_thread(with_session, file):
        if not Path(record.cwd).exists() and folder.claim() and (whole := await asyncio.to_thread(folder.read)):
            put(joined([Draft(one.message, images=one.images) for one in (whole.draft, *whole.returned)]))
            await store()
            folder.delete()
        folder.release()


def delete(file: Path, journal: Journal) -> bool:
    """With its history in the journal. Says whether the file is in the trash. It blocks."""
    from send2trash import TrashPermissionError, send2trash

    session, is_in_trash = sessions.read_header(file).id, True
    try:
        try:
            send2trash(file)
        except TrashPermissionError:  # That file system has none.
            is_in_trash = False
            file.unlink()
    except OSError as error:
        raise Refusal(f"Cannot delete {file}: {error}.") from error
    journal.delete(session)
    asides.delete(file)
    return is_in_trash


@contextlib.asynccontextmanager
async def _brief_pi(pool: Pool, cwd: Path, options: Options) -> AsyncIterator[PiProcess]:
    process = pool.launch(cwd, options)
    try:
        yield process
    finally:
        process.abandon()
        await process.stop()
