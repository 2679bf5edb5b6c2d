"""What pi changed in one file and the user has not reviewed. Pure: contents in, hunks out."""

import codecs
import contextlib
import zlib
from collections import Counter
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.workspace.charsets import codec_of, decoded, encoded
from bridge.workspace.contents import Applied, with_change
from bridge.workspace.diff import Edit
from bridge.workspace.text import (
    MergeConflict,
    carried,
    exact_lines,
    in_other_encoding,
    is_binary,
    merge,
    merge_edits,
    narrowed,
    splice_from,
    to_bytes,
)


class Pending(NamedTuple):
    """`last` is the file as pi left it, and `base` the same without pi's changes. None is no file.

    The user's typing is whatever separates `last` from the present text, so hunks follow it for free.
    A method's `codec` is the file's encoding, if the editor has named one.
    """

    base: bytes | None
    last: bytes | None

    @property
    def is_whole(self) -> bool:
        """A created, deleted or binary file is kept or rejected as one."""
        return self.base is None or self.last is None or is_binary(self.base) or is_binary(self.last)

    def hunks(self, now: bytes | None, codec: str | None = None) -> dict[str, Edit]:
        """The edits to `now` that would reject each hunk. One that is a conflict holds typing of the user's."""
        if codec:
            return self._decoded(codec).hunks(now and decoded(now, codec))
        if self.base == self.last or now == self.base or is_binary(self.base) or is_binary(self.last):
            return {}
        if now is None:
            return {"deleted": Edit(0, 0, exact_lines(self.base))} if self.last is None else {}
        if self.base is None:
            lines, written = exact_lines(now), exact_lines(self.last)
            return {"created": Edit(0, len(lines), [], None if written == lines else written)}
        skipped, (last, base, now) = narrowed(self.last or b"", self.base, now)
        lines, edits = exact_lines(now), merge_edits(last, base, now, exact=True)
        contents = []
        for edit in edits:
            written = lines[edit.start : edit.end] if edit.expected is None else edit.expected
            contents.append(zlib.crc32(to_bytes([*edit.lines, "\0", *written])))
        # Among hunks that are alike, none takes over the id of one that goes, or a double click would reject both.
        totals, hunks = Counter(contents), {}
        twins: Counter[int] = Counter()
        for content, edit in zip(contents, edits, strict=True):
            twins[content] += 1
            hunks[f"{content:08x}-{twins[content]}-{totals[content]}"] = edit.moved(skipped)
        return hunks

    def without(self, hunk_ids: set[str], now: bytes | None, codec: str | None = None) -> "Pending":
        """What is left to review when those hunks have been kept, with the user's typing in `now` taken in."""
        if codec and now:
            texts = self._decoded(codec).without(hunk_ids, decoded(now, codec))
            return Pending(*(text and encoded(text, now, codec) for text in texts))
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
        edits = [edit for edit in merge_edits(before, after, last, exact=True) if not edit.is_conflict]
        return Pending(base, splice_from(last, edits, after))

    def accepted(self, now: bytes | None) -> bytes | None:
        """`now` without the hunks: the file as far as the user has written or kept it."""
        base, last = self if now == self.last else self.without(set(), now)
        return now if base == last else base

    def accepting(self, before: bytes | None, after: bytes | None) -> "Pending":
        """With a change made in `base` wherever it fits, so that there it is not up for review."""
        if self.base == self.last:
            return self
        base = carried(before, after, self.base)
        return NOTHING_PENDING if base == self.last else Pending(base, self.last)

    def rejected(
        self, now: bytes | None, hunk: str | None, *, overwrite: bool, codec: str | None = None
    ) -> bytes | None:
        """`now` without one hunk or all. Only with `overwrite` does that drop what the user typed."""
        if self.is_whole or now is None:
            return self.base if overwrite else reverted(self.base, self.last, now)
        if now == self.last and not hunk:
            return self.base
        if codec:
            text = self._decoded(codec).rejected(decoded(now, codec), hunk, overwrite=overwrite)
            return text and encoded(text, now, codec)
        edits = list(_chosen(self.hunks(now), hunk, overwrite).values())
        if in_other_encoding(edits, self.base, now):
            raise Refusal("Those lines were in another encoding than the file has now. Undo the run to get them back.")
        return splice_from(now, edits, b"")

    def rejected_on_disk(
        self, change: Applied, saved: bytes, hunk: str | None, *, overwrite: bool, codec: str | None
    ) -> bytes | None:
        """A file's content without just those hunks that `change` has rejected in its buffer."""
        if saved == change.before:
            return change.after
        if self.is_whole or not self.after_reject(change, hunk, overwrite=overwrite, codec=codec).hunks(change.after):
            return self.rejected(saved, None, overwrite=overwrite, codec=codec)
        if hunk in self.hunks(saved, codec):
            return self.rejected(saved, hunk, overwrite=overwrite, codec=codec)
        return with_change(change, saved)

    def after_reject(self, change: Applied, hunk: str | None, *, overwrite: bool, codec: str | None) -> "Pending":
        """What is left to review after `rejected` has made this change."""
        gone = set(_chosen(self.hunks(change.before, codec), hunk, overwrite))
        left = self.without(gone, change.before, codec)
        return left if left == NOTHING_PENDING else Pending(carried(*change, left.base), carried(*change, left.last))

    def _decoded(self, codec: str) -> "Pending":
        return Pending(*(data and decoded(data, codec) for data in self))


NOTHING_PENDING = Pending(None, None)


def _chosen(hunks: dict[str, Edit], hunk: str | None, overwrite: bool) -> dict[str, Edit]:
    return {key: edit for key, edit in hunks.items() if hunk in (None, key) and (overwrite or not edit.is_conflict)}


def reverted(before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """`now` without the change from `before` to `after`. Raises MergeConflict rather than lose a later edit."""
    if now in (before, after):
        return before
    if now is None or is_binary(now) or is_binary(before):
        raise MergeConflict("the whole file")
    if before is not None and after is not None:
        if _is_converted(before, after):
            raise MergeConflict("the whole file")
        return merge(after, before, now, exact=True)
    if after is not None and exact_lines(now) == exact_lines(after):
        return None
    raise MergeConflict("the whole file")


def reverted_anyway(before: bytes | None, after: bytes | None, now: bytes | None) -> bytes | None:
    """Like `reverted`, but later edits that overlap the change are dropped. The others stay, if lines can be told."""
    with contextlib.suppress(Refusal):
        return reverted(before, after, now)
    if now is None or before is None or after is None or is_binary(now) or is_binary(before):
        return before
    edits = merge_edits(after, before, now, exact=True)
    return (
        before
        if _is_converted(before, after) or in_other_encoding(edits, before, now)
        else splice_from(now, edits, before)
    )


def _is_converted(before: bytes, after: bytes) -> bool:
    """Whether the line endings or the BOM changed. A merge by lines does not see that, and would leave it so."""
    texts = [(decoded(data), codec_of(data, None)) for data in (before, after)]
    forms = {(b"\r\n" in text, text.startswith(codecs.BOM_UTF8), codec) for text, codec in texts if b"\n" in text}
    return len(forms) > 1
