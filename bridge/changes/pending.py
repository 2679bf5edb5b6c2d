"""What pi changed in one file and the user has not reviewed. Pure: contents in, hunks out."""

import zlib
from collections import Counter
from typing import NamedTuple

from bridge.workspace.diff import Edit
from bridge.workspace.text import (
    MergeConflict,
    is_binary,
    merge,
    merge_edits,
    narrowed,
    splice_from,
    to_bytes,
    to_lines,
)


class Pending(NamedTuple):
    """`last` is the file as pi left it, and `base` the same without pi's changes. None is no file.

    The user's typing is whatever separates `last` from the present text, so hunks follow it for free.
    """

    base: bytes | None
    last: bytes | None

    @property
    def is_whole(self) -> bool:
        """A created, deleted or binary file is kept or rejected as one."""
        return self.base is None or self.last is None or is_binary(self.base) or is_binary(self.last)

    def hunks(self, now: bytes | None) -> dict[str, Edit]:
        """The edits to `now` that would reject each hunk. One that is a conflict holds typing of the user's."""
        if self.base == self.last or now == self.base or is_binary(self.base) or is_binary(self.last):
            return {}
        if now is None:
            return {"deleted": Edit(0, 0, to_lines(self.base))} if self.last is None else {}
        if self.base is None:
            lines, written = to_lines(now), to_lines(self.last)
            return {"created": Edit(0, len(lines), [], None if written == lines else written)}
        skipped, (last, base, now) = narrowed(self.last or b"", self.base, now)
        lines, hunks = to_lines(now), {}
        twins: Counter[int] = Counter()
        for edit in merge_edits(last, base, now):
            written = lines[edit.start : edit.end] if edit.expected is None else edit.expected
            content = zlib.crc32(to_bytes([*edit.lines, "\0", *written]))
            twins[content] += 1
            hunks[f"{content:08x}-{twins[content]}"] = edit.moved(skipped)
        return hunks

    def without(self, hunk_ids: set[str], now: bytes | None) -> "Pending":
        """What is left to review when those hunks have been kept, with the user's typing in `now` taken in."""
        if self.is_whole:
            return NOTHING_PENDING if hunk_ids or now == self.base or (now is None and self.last is not None) else self
        left = [edit for hunk_id, edit in self.hunks(now).items() if hunk_id not in hunk_ids]
        if not left or now is None:
            return NOTHING_PENDING
        untyped = [Edit(edit.start, edit.end, edit.expected) for edit in left if edit.expected]
        return Pending(splice_from(now, left, self.base or b""), splice_from(now, untyped, self.last or b""))

    def then(self, before: bytes | None, after: bytes | None) -> "Pending":
        """What there is to review after one more change of pi's."""
        base, last = self if before == self.last else self.without(set(), before)
        # Deleting a file of its own, pi may delete what the user has added to it.
        if base == last or (base is None and after is None and before != last):
            return Pending(before, after)
        if before == last or before is None or after is None or last is None or is_binary(after):
            return NOTHING_PENDING if base == after else Pending(base, after)
        # Where pi changes what the user typed into a hunk, that hunk goes on counting as edited.
        edits = [edit for edit in merge_edits(before, after, last) if not edit.is_conflict]
        return Pending(base, splice_from(last, edits, after))


NOTHING_PENDING = Pending(None, None)


def reverted(before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """`now` without the change from `before` to `after`. Raises MergeConflict rather than lose a later edit."""
    if now in (before, after):
        return before
    if now is None or is_binary(now) or is_binary(before):
        raise MergeConflict("the whole file")
    if before is not None and after is not None:
        return merge(after, before, now)
    if after is not None and to_lines(now) == to_lines(after):
        return None
    raise MergeConflict("the whole file")
