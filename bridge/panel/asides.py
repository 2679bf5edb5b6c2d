"""Storing a session's asides, so that a reopened chat shows them where they were.

Each session has a file of JSON lines: a header, and then one line for each aside, which names the entry of pi's
session that it came after. So an aside belongs to a branch, and goes out of sight when that entry does.
"""

import asyncio
import contextlib
import hashlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from bridge.base import jsontext
from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir, state_path
from bridge.base.tasks import Tasks
from bridge.pi import sessions
from bridge.pi.messages import Entry
from bridge.transcript.asides import Aside, LateRow

log = logging.getLogger(__name__)

_FOLDER = Path("asides", "v1")
# A session may only have been moved for a while, or be on a disk that is not there.
_GRACE_SECONDS = 30 * 24 * 60 * 60


class _Header(msgspec.Struct):
    session_file: str


class _Line(msgspec.Struct):
    # The id of an entry.
    after: str
    nanoseconds: int
    aside: Aside


class Placed:
    """Hands out a session's asides, to someone who goes through a branch's entries, newest first."""

    def __init__(self, lines: list[_Line]) -> None:
        self._after: defaultdict[str | None, list[Aside]] = defaultdict(list)
        for line in lines:
            self._after[line.after].append(line.aside)
        # By the id of the call, whose result is yet to be reached.
        self._rows: dict[str, LateRow] = {}

    def after(self, entry: Entry) -> list[Aside]:
        asides = self._after.pop(entry.id, [])
        self._rows = {one.call_id: one for one in asides if isinstance(one, LateRow)} | self._rows
        row = self._rows.pop(entry.message.tool_call_id, None) if entry.message else None
        return [*([row] if row else []), *(one for one in asides if not isinstance(one, LateRow))]


class Asides:
    def __init__(self) -> None:
        self._session: Path | None = None
        self._tasks = Tasks()
        self._in_order = asyncio.Lock()

    def follow(self, session: Path | None, *, is_copy: bool = False) -> None:
        """Go to a session's file. A copy of the present session begins with the asides of that."""
        if is_copy and self._session and session:
            self._tasks.spawn(self._write(partial(copy, self._session, session)))
        self._session = session

    def keep(self, aside: Aside) -> None:
        """Until pi has stored the session there is nothing to reopen, and nothing is kept."""
        if self._session:
            self._tasks.spawn(self._write(partial(_append, self._session, time.time_ns(), aside)))

    async def before(self, nanoseconds: int) -> Placed:
        """Those that were kept before that time. Later ones are in the transcript already."""
        await self.wait_until_stored()
        lines = await asyncio.to_thread(_read, self._session) if self._session else []
        return Placed([line for line in lines if line.nanoseconds < nanoseconds])

    async def wait_until_stored(self) -> None:
        await self._tasks.wait()

    async def _write(self, work: Callable[[], None]) -> None:
        async with self._in_order:
            await asyncio.to_thread(work)


def copy(session: Path, to: Path) -> None:
    _add(to, _read(session))


def delete(session: Path) -> None:
    _file_of(session).unlink(missing_ok=True)


def _file_of(session: Path) -> Path:
    """It goes by the name alone, which has the session's id, and stays when the session is moved."""
    return state_path() / _FOLDER / f"{hashlib.sha256(os.fsencode(session.name)).hexdigest()}.jsonl"


def _append(session: Path, nanoseconds: int, aside: Aside) -> None:
    with contextlib.suppress(Refusal):  # The session is not stored.
        earlier = (entry.id for entry in sessions.read_backwards(session) if entry.time <= nanoseconds // 1_000_000)
        if after := next(earlier, None):
            _add(session, [_Line(after, nanoseconds, aside)])


def _add(session: Path, lines: list[_Line]) -> None:
    """A failure is only logged: the user has seen the aside, and no work depends on it."""
    if not lines:
        return
    file = _file_of(session)
    try:
        (state_dir() / _FOLDER).mkdir(parents=True, exist_ok=True)
        header = [] if file.exists() else [_Header(str(session))]
        if header:
            _delete_expired(file.parent)
        with file.open("ab") as output:  # The newline comes first, in case the last line was cut off.
            output.write(b"".join(b"\n" + jsontext.encode(one) for one in [*header, *lines]))
    except (OSError, Refusal) as error:
        log.warning("Cannot store a notice: %s", error)


def _read(session: Path) -> list[_Line]:
    lines = []
    with contextlib.suppress(OSError):
        for line in _file_of(session).read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                lines.append(msgspec.json.decode(line, type=_Line))
    return lines


def _delete_expired(folder: Path) -> None:
    for file in folder.iterdir():
        with contextlib.suppress(OSError, ValueError, IndexError):
            if time.time() - file.stat().st_mtime > _GRACE_SECONDS:
                header = msgspec.json.decode(file.read_bytes().splitlines()[1], type=_Header)
                if not Path(header.session_file).exists():
                    file.unlink()
