"""A folder's stored sessions, as a picker lists them."""

import asyncio
import datetime
import time
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from bridge.pi import config, sessions
from bridge.transcript import attachments


@frozen
class StoredSession:
    session_file: str
    first_message: str
    modified: str
    """ISO 8601, in UTC."""
    age: str
    """For display, such as "3 h ago"."""
    name: str | None = None


async def list_sessions(cwd: Path, pi_arguments: Sequence[str]) -> list[StoredSession]:
    """The sessions of a folder, newest first. pi's arguments may say where they are kept."""

    def read() -> list[StoredSession]:
        found = sessions.list_sessions(config.session_dir(cwd, pi_arguments), cwd)
        return [_described(summary, cwd) for summary in found]

    return await asyncio.to_thread(read)


def _described(summary: sessions.Summary, cwd: Path) -> StoredSession:
    first = attachments.gist(summary.first_message, cwd)
    modified = datetime.datetime.fromtimestamp(summary.modified, datetime.UTC).isoformat(timespec="milliseconds")
    return StoredSession(str(summary.file), first, modified, _age(time.time() - summary.modified), summary.name)


def _age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
