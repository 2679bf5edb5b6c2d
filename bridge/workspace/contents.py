"""A file as bytes and as text, and what a change to the one means for the other. Slow: use it off the event loop.

A file's *content* is the bytes on disk, or for an open file the bytes that saving its buffer would give. The journal,
review and undo work on contents, so they are exact whether a file is open or closed. Its *text* is UTF-8, as the
buffer holds it and pi reads it.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.workspace.charsets import decoded, encoded
from bridge.workspace.diff import diff
from bridge.workspace.sync_state import State, SyncState
from bridge.workspace.text import (
    as_saved,
    differs,
    exact_lines,
    in_form_of,
    is_binary,
    is_utf8,
    merge,
    require_one_encoding,
    splice,
    splice_from,
    to_lines,
)

# From a file's content or text to what it should be; None is no file. It may run more than once, off the event loop.
Plan = Callable[[bytes | None], bytes | None]


class Applied(NamedTuple):
    """A file's content on both sides of a change. None is no file."""

    before: bytes | None
    after: bytes | None


# For a reject or an undo in a buffer with unsaved typing. From the change to the buffer, and a content that lacks the
# typing, to what that content should be.
FilePlan = Callable[[Applied, bytes], bytes | None]


class Planned(NamedTuple):
    """A change to an open file."""

    applied: Applied
    text: bytes | None
    """What the buffer is to hold. None if it cannot: the file is deleted, or only the editor can read the content."""
    form: bytes | None
    """The content again, unless only the editor can tell which bytes the text becomes."""
    on_disk: Applied | None = None
    """Set if the buffer is not to be saved: the change that the file gets instead."""
    waiting: bytes | None = None
    """If pi's edits may stay in the buffer of an editor that cannot save: the content with those that do."""


def on_text(plan: Plan) -> Plan:
    """Turn a plan for a closed file's text into one for its content."""

    def on_content(before: bytes | None) -> bytes | None:
        text = plan(None if before is None else decoded(before))
        if before is None or text is None:
            return text
        after = encoded(text, before)
        require_one_encoding(before, after)
        return after

    return on_content


def with_change(change: Applied, content: bytes | None) -> bytes:
    """A content with a change that was worked out for another. Raises MergeConflict if the two overlap."""
    if content is None or content in change:
        return change.after or b""
    return merge(change.before, change.after, content, exact=True)


def drops_typing(in_buffer: Applied, on_disk: Applied) -> bool:
    """Whether a change takes lines out of a buffer that it does not take out of the file."""

    def removed(change: Applied) -> Counter[str]:
        return Counter(exact_lines(change.before)) - Counter(exact_lines(change.after))

    return bool(removed(in_buffer) - removed(on_disk))


class OpenFile(NamedTuple):
    """An open file at one moment. `codec` is the encoding that the editor has named."""

    path: Path
    buffer: bytes
    sync: SyncState
    codec: str | None

    def text(self) -> bytes | None:
        """The buffer's text, or None if the file was deleted: only unsaved changes keep a deleted file alive."""
        saved = self.sync.saved
        return self.buffer if saved.stamp or saved.data is None or self.is_modified() else None

    def content(self) -> bytes | None:
        """Raises Refusal if the user has typed something that the file's encoding cannot hold."""
        if self.text() is None:
            return None
        if self.sync.state is State.OPAQUE:
            return self.sync.saved.data
        return in_form_of(self.buffer, self.sync.saved.data, self.codec)

    def plan_text(self, plan: Plan, *, editor_saves: bool) -> Planned:
        """Work out a change to the text. The file keeps its encoding, BOM and line endings."""
        if self.sync.state is State.OPAQUE:
            cause = f"{self.path} is not stored as the text that the editor shows, so it was left as it is"
            raise Refusal(f"{cause}. It may be compressed or encrypted. Ask the user to make this change.")
        before, text = self.content(), plan(self.text())
        if text is None:
            return Planned(Applied(before, None), None, None)
        like = self.sync.saved.data if before is None else before
        is_known = is_utf8(decoded(self.sync.saved.data or b"", self.codec))
        if not is_known and not editor_saves:
            as_saved(text, self.sync.saved.data, self.codec)  # Refuse now what the bridge could not write later.
        after = in_form_of(text, like, self.codec)
        return Planned(Applied(before, after), text, after if is_known else None, waiting=after)

    def plan_content(self, plan: Plan) -> Planned:
        """Work out a change to the content, which may be one to its encoding or line endings too."""
        before = self.content()
        applied = Applied(before, after := plan(before))
        if after is None or self.sync.state is State.OPAQUE:
            return Planned(applied, None, None)
        text = decoded(after, self.codec)
        is_converted = self.codec is not None and is_utf8(after) and not after.isascii() and not is_utf8(before)
        if is_binary(text) or is_converted:
            return Planned(applied, None, None)
        if is_utf8(text) and is_utf8(decoded(before or b"", self.codec)):
            return Planned(applied, as_saved(text, self.buffer), after)
        # The encoding has no name here, so the buffer can take only those changes that read the same in any.
        edits = diff(to_lines(before), to_lines(after))
        is_ascii = all(line.isascii() for edit in edits for line in edit.lines)
        if before is not None and is_ascii and splice_from(before, edits, b"") == after:
            return Planned(applied, splice(self.buffer, edits), None)
        return Planned(applied, None, None)

    def without_typing(self, planned: Planned, file_plan: FilePlan, *, has_changed: bool) -> Planned:
        """Plan a reject or an undo so that it saves no typing: the file is changed apart from its buffer.

        `has_changed` is about the buffer since its last save. In an unnamed encoding, its content may not show that.
        """
        change, saved, edited = planned.applied, self.sync.saved, self.sync.edited
        if planned.text is None or saved.data is None or (after := file_plan(change, saved.data)) is None:
            return planned
        if edited is not None and (left := file_plan(change, edited)) != after:
            # Other edits of pi's are still to be saved. They go on waiting, unless the file has to change now.
            return planned._replace(waiting=left if after == saved.data else None)
        is_readable = is_utf8(decoded(saved.data, self.codec))
        if (saved.data, after) == change and edited is None and (is_readable or not has_changed):
            return planned
        on_disk = Applied(saved.data if saved.stamp else None, after)
        if not is_readable and drops_typing(change, on_disk):
            raise Refusal(f"{self.path} has unsaved typing in an encoding that has no name here. Save it first.")
        return planned._replace(on_disk=on_disk)

    def is_modified(self) -> bool:
        """Whether the buffer is known to have unsaved changes."""
        saved = decoded(self.sync.saved.data or b"", self.codec)
        return self.sync.state is not State.OPAQUE and differs(self.buffer, saved)
