"""Stored sessions, as a picker lists and searches them."""

import asyncio
import collections
import datetime
import functools
import time
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from bridge.base.naming import shortened
from bridge.base.spelling import real_path
from bridge.pi import config, sessions
from bridge.transcript import attachments
from bridge.workspace.branches import Branches

_EXCERPT = 60


@frozen
class StoredSession:
    session_file: str
    first_message: str
    modified: str
    """ISO 8601, in UTC."""
    age: str
    """For display, such as "3 h ago"."""
    size: int
    """Of its file, in bytes."""
    detail: str
    """For display: its age, branch and size, its folder if that is another, and what tells it from its copies."""
    name: str | None = None
    branch: str | None = None
    """The git branch that its folder was on when it was last written."""
    other_folder: str | None = None
    """Set if it belongs to another folder. `pi/openChat` with `continueHere` goes on in a copy."""
    excerpt: str | None = None
    """Of the prompt in which the query was found, unless that is the first."""


async def list_sessions(
    cwd: Path, pi_arguments: Sequence[str], query: str = "", *, everywhere: bool = False
) -> list[StoredSession]:
    """Newest first. A folder that has none is offered those of folders that are gone, as it may be one of them."""

    def read() -> list[StoredSession]:
        own = config.session_dir(cwd, pi_arguments)
        found = [] if everywhere else sessions.list_sessions(own, cwd)
        if not found:
            folders = {own, *(config.agent_dir() / "sessions").glob("*/")}
            folders = {folder for folder in folders if everywhere or _is_of_a_gone_folder(folder)}
            found = [one for folder in folders for one in sessions.list_sessions(folder, None)]
        return _described(sorted(found, key=lambda one: one.modified, reverse=True), cwd, query.lower().split())

    return await asyncio.to_thread(read)


def _is_of_a_gone_folder(folder: Path) -> bool:
    first = next((sessions.summarize(file, None) for file in folder.glob("*.jsonl")), None)
    return first is not None and not Path(first.header.cwd).exists()


def _described(found: list[sessions.Summary], cwd: Path, words: list[str]) -> list[StoredSession]:
    titles = collections.Counter(one.name or one.first_message for one in found)
    branches, resolved = functools.cache(Branches), functools.cache(real_path)
    rows = []
    for one in found:
        excerpt = _excerpt(one, words) if words else ""
        if excerpt is None:
            continue
        folder, age = resolved(one.header.cwd), _age(time.time() - one.modified)
        branch, other = branches(folder).at(one.modified), None if folder == cwd else str(folder)
        copy = _what_tells_apart(one, cwd) if titles[one.name or one.first_message] > 1 else []
        detail = " · ".join(filter(None, [age, branch, _size(one.size), other, *copy]))
        modified = datetime.datetime.fromtimestamp(one.modified, datetime.UTC).isoformat(timespec="milliseconds")
        first = attachments.gist(one.first_message, cwd)
        rows.append(
            StoredSession(
                str(one.file), first, modified, age, one.size, detail, one.name, branch, other, excerpt or None
            )
        )
    return rows


def _excerpt(session: sessions.Summary, words: list[str]) -> str | None:
    """None unless each word is in its name or in one of its prompts. Their attachments do not count."""
    missing, excerpt = [word for word in words if word not in (session.name or "").lower()], ""
    for number, prompt in enumerate(sessions.prompts(session.file) if missing else []):
        text = prompt.partition("\n\n<attachment ")[0]
        lower = text.lower()
        if here := [word for word in missing if word in lower]:
            start = max(lower.index(here[0]) - _EXCERPT // 3, 0)
            if number and not excerpt:
                excerpt = shortened(f"…{text[start:]}" if start else text, _EXCERPT)
            if not (missing := [word for word in missing if word not in here]):
                break
    return None if missing else excerpt


def _what_tells_apart(session: sessions.Summary, cwd: Path) -> list[str]:
    last = attachments.gist(sessions.last_prompt(session.file), cwd)
    try:
        begun = f"{datetime.datetime.fromisoformat(session.header.timestamp).astimezone():%Y-%m-%d %H:%M:%S}"
    except ValueError:
        begun = session.header.id
    is_news = last and last != attachments.gist(session.first_message, cwd)
    origin = f"{'copied' if session.header.parent_session else 'begun'} {begun}"
    return [origin, *([f"last: {shortened(last, _EXCERPT)}"] if is_news else [])]


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(round(size / 1e3), 1)} kB"


def _age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
