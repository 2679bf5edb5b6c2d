"""Setting apart what the editor or a chat's file tools wrote while a command ran."""

from collections.abc import Iterable
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.workspace.text import differs, is_binary, merge


class Write(NamedTuple):
    """One write of a file by someone other than the command. None is no file."""

    # What the writer started from. It holds what the command had changed by then. None if that is not known.
    base: bytes | None
    result: bytes | None
    # False if `result` may be a buffer's text, which can have other line endings than the file, or be unsaved.
    is_on_disk: bool = True


class WithoutCommand(NamedTuple):
    """What a file would hold had the command not run."""

    data: bytes | None
    # False if the command changed lines that a write then changed again, so that its part cannot be taken out.
    is_complete: bool = True
    # False if a save may have held changes of the command's, which then pass for the user's.
    is_certain: bool = True


def without_command(start: bytes | None, writes: Iterable[Write], now: bytes | None) -> WithoutCommand:
    """Make the writes in the file as the snapshot has it. If none is known, all that changed is left alone."""
    data, is_complete, is_certain, last = start, True, True, None
    for last in writes:
        if last.base is None or _is_same_text(data, last.base) or _is_same_text(data, last.result):
            data = last.result
        elif last.base == last.result:
            # The last keystrokes can be reported after the file is written, which looks just like a reload.
            data, is_certain = last.result, False
        elif (merged := _merged(last, data)) is not None:
            data = merged
        else:
            data, is_complete = last.result, False
    if not last or (not last.is_on_disk and (now == start or _is_same_text(data, now))):
        data = now
    return WithoutCommand(data, is_complete, is_certain)


def _is_same_text(one: bytes | None, other: bytes | None) -> bool:
    return one == other or (one is not None and other is not None and not differs(one, other))


def _merged(write: Write, onto: bytes | None) -> bytes | None:
    if write.base is None or write.result is None or onto is None or any(map(is_binary, (*write[:2], onto))):
        return None
    try:
        return merge(write.base, write.result, onto)
    except Refusal:
        return None
