"""Which of a workspace's stored chats a server gets. It blocks."""

from pathlib import Path
from typing import NamedTuple

from bridge.base.spelling import real_path
from bridge.chat.stored.folders import ChatFolder
from bridge.chat.stored.record import ChatRecord

# Of the chats that have nothing pending, only the latest come back. The others' sessions can be resumed.
_MOST_AT_REST = 8


class Found(NamedTuple):
    # Claimed, the most recently used last.
    free: list[tuple[ChatFolder, ChatRecord]]
    # Those of servers that have no editor, and will let them go.
    finishing: list[ChatRecord]


def find_stored(workspace: Path, own: set[str], room: int) -> Found:
    """`own` are the ids of the chats that are open already. What there is no room for stays stored."""
    found = Found([], [])
    for folder in (folder for folder in ChatFolder.all_of(workspace) if folder.chat_id not in own):
        is_free, record = folder.claim(), folder.read()
        if record and is_free:
            found.free.append((folder, record))
        elif record and record.left_to:
            found.finishing.append(record)
        else:
            folder.release()
    found.free.sort(key=lambda one: one[1].used_at)
    at_rest = [one for one in found.free if not one[1].is_pending]
    for one in at_rest[:-_MOST_AT_REST]:
        one[0].delete()
        found.free.remove(one)
    while len(found.free) > room:
        found.free.pop(0)[0].release()
    return found


def records_elsewhere(session_file: Path, own: set[str]) -> list[ChatRecord]:
    """Of the chats that other servers have on a session, in any workspace."""
    found = []
    for folder, record in with_session(session_file):
        if folder.chat_id not in own and not folder.claim():
            found.append(record)
        folder.release()
    return found


def with_session(session_file: Path) -> list[tuple[ChatFolder, ChatRecord]]:
    stored = ((folder, folder.read()) for folder in ChatFolder.everywhere())
    names = (str(session_file), str(real_path(session_file)))
    return [(folder, record) for folder, record in stored if record and record.session_file in names]
