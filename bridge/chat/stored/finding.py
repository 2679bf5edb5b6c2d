"""Which of a workspace's stored chats a server gets. It blocks."""

from pathlib import Path
from typing import NamedTuple

from bridge.chat.stored.folders import ChatFolder
from bridge.chat.stored.record import ChatRecord

# Of the chats that have nothing typed and nothing new, only the latest come back. The others' sessions can be resumed.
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
    at_rest = [one for one in found.free if not (one[1].has_text or one[1].is_unread or one[1].is_working)]
    for one in at_rest[:-_MOST_AT_REST]:
        one[0].delete()
        found.free.remove(one)
    while len(found.free) > room:
        found.free.pop(0)[0].release()
    return found


def has_session(workspace: Path, own: set[str], session_file: Path) -> bool:
    """Whether another server has a chat on that session."""
    others = (folder.read() for folder in ChatFolder.all_of(workspace) if folder.chat_id not in own)
    return any(record and record.session_file == str(session_file) for record in others)
