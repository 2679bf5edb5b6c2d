"""A file's bytes as lines, and edits to those lines as bytes. What an edit does not touch keeps its bytes.

A file whose BOM says UTF-16 or UTF-32 is read and written as that. Any other is taken for UTF-8.
"""

import codecs
import functools
import io
import re
from collections.abc import Sequence

from bridge.base.errors import Refusal
from bridge.workspace.charsets import codec_of, decoded, encoded
from bridge.workspace.diff import Edit, Lines, common_ends, diff, three_way_edits

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
UNDECODABLE = "\ufffd"
_NOT_DECODED = re.compile("[\ufffd\udc80-\udcff]")


class MergeConflict(Refusal):
    """Two changes overlap."""


def to_text(data: bytes) -> str:
    """Decode a file, without its BOM. Bytes that are not valid become UNDECODABLE."""
    return decoded(data).decode("utf-8-sig", "replace")


def to_lines(data: bytes | None) -> Lines:
    """Split into lines with no BOM and with LF endings, so that texts compare alike however they were saved."""
    return list(io.TextIOWrapper(io.BytesIO(decoded(data or b"")), "utf-8-sig", "replace"))


def exact_lines(data: bytes | None) -> Lines:
    """Like `to_lines`, but bytes that are not valid are kept, as surrogates. Show such lines through `readable`.

    In an encoding such as GBK, `to_lines` gives the same text for lines that have nothing in common.
    """
    return list(io.TextIOWrapper(io.BytesIO(decoded(data or b"")), "utf-8-sig", "surrogateescape"))


def readable(text: str) -> str:
    return _NOT_DECODED.sub(UNDECODABLE, text)


def has_undecodable(lines: Lines) -> bool:
    return any(map(_NOT_DECODED.search, lines))


def to_bytes(lines: Lines) -> bytes:
    return "".join(lines).encode(errors="surrogateescape")


def is_binary(data: bytes | None) -> bool:
    """Whether there is a NUL character near the start."""
    return data is not None and b"\0" in data[:8000] and b"\0" in decoded(data)[:8000]


def is_utf8(data: bytes | None) -> bool:
    try:
        if data and not data.isascii():
            data.decode()
    except UnicodeDecodeError:
        return False
    return True


def undecodable_lines(data: bytes | None) -> list[bytes]:
    return [] if data is None or is_utf8(decoded(data)) else [line for line in data.splitlines() if not is_utf8(line)]


def splice(data: bytes, edits: Sequence[Edit]) -> bytes:
    """Apply edits made for `to_lines(data)`. New lines end as their neighbours do."""
    if edits and not is_utf8(decoded(data)):
        raw = data.splitlines()
        for number in (number for edit in edits for number in range(edit.start, min(edit.end, len(raw)))):
            if not is_utf8(raw[number]):
                raise Refusal(
                    f"Line {number + 1} is not valid UTF-8, so changing it could corrupt it. "
                    "Change other lines only, or convert the file to UTF-8 first."
                )
    return splice_from(data, edits, b"")


def splice_from(data: bytes, edits: Sequence[Edit], source: bytes) -> bytes:
    """Like `splice`, for edits whose lines were read from `source`: those that did not decode get their bytes."""
    legacy = {to_text(line): line for line in undecodable_lines(source)}
    form = decoded(data)
    bom = codecs.BOM_UTF8 if form.startswith(codecs.BOM_UTF8) else b""
    raw = form.removeprefix(bom).splitlines(keepends=True)
    pieces, position = [bom], 0
    for edit in edits:
        pieces += raw[position : edit.start]
        for offset, line in enumerate(edit.lines):
            text = line.removesuffix("\n")
            neighbour = min(edit.start + offset, max(edit.end - 1, edit.start))
            pieces.append(legacy.get(text) or to_bytes([text]))
            if line.endswith("\n"):
                pieces.append(_ending(raw, neighbour))
        position = edit.end
    return encoded(b"".join([*pieces, *raw[position:]]), data)


def narrowed(base: bytes, *others: bytes) -> tuple[int, list[bytes]]:
    """The texts without the lines that all share at their ends, and how many those are at the start.

    Most of a large file is then never split into lines. A margin stays, for edits to slide to their canonical place.
    """
    margin = 16 * 1024
    base, others = decoded(base), tuple(map(decoded, others))
    ends = [common_ends(base, other) for other in others if other != base] or [(0, 0)]
    head, tail = map(min, zip(*ends, strict=True))
    start = base.rfind(b"\n", 0, max(head - margin, 0)) + 1
    last_break = base.find(b"\n", len(base) - tail + margin)
    cut = len(base) - last_break - 1 if last_break >= 0 else 0
    skipped = base.count(b"\n", 0, start) + base.count(b"\r", 0, start) - base.count(b"\r\n", 0, start)
    return skipped, [text[start : len(text) - cut] for text in (base, *others)]


def merge_edits(base: bytes | None, changed: bytes | None, onto: bytes | None, *, exact: bool = False) -> list[Edit]:
    """`three_way_edits` for bytes. Lines that cannot be carried over as they are count as clashes.

    Those are the lines that were never decoded. With `exact`, which is for files' contents and not for a buffer's
    text, they keep their bytes, and clash only if `onto` is in another encoding.
    """
    skipped, texts = narrowed(base or b"", changed or b"", onto or b"")
    lines = functools.cache(exact_lines if exact else to_lines)  # Mostly, two of the three are the same.
    edits = [edit.moved(skipped) for edit in three_way_edits(*map(lines, texts))]
    if exact:
        foreign = in_other_encoding(edits, changed, onto)
    else:
        foreign = [] if is_utf8(texts[1]) else [edit for edit in edits if has_undecodable(edit.lines)]
    starts = {edit.start for edit in foreign}
    return [edit._replace(expected=edit.expected or []) if edit.start in starts else edit for edit in edits]


def merge(base: bytes | None, changed: bytes | None, onto: bytes, *, exact: bool = False) -> bytes:
    """Make in `onto` the change from `base` to `changed`, or raise MergeConflict."""
    edits = merge_edits(base, changed, onto, exact=exact)
    if clashing := [str(edit.start + 1) for edit in edits if edit.is_conflict]:
        raise MergeConflict(f"line {', '.join(clashing[:5])}")
    return splice_from(onto, edits, b"") if exact else splice(onto, edits)


def carried(before: bytes | None, after: bytes | None, onto: bytes | None) -> bytes | None:
    """The content `onto` with those parts of the change from `before` to `after` that overlap nothing else."""
    if onto == before:
        return after
    if before is None or after is None or onto is None or any(map(is_binary, (before, after, onto))):
        return onto
    edits = merge_edits(before, after, onto, exact=True)
    return splice_from(onto, [edit for edit in edits if not edit.is_conflict], after)


def in_other_encoding(edits: Sequence[Edit], source: bytes | None, onto: bytes | None) -> list[Edit]:
    """Those of the edits, whose lines were read from `source`, that would give `onto` a second encoding."""
    not_ascii = [edit for edit in edits if not all(map(str.isascii, edit.lines))]
    if not not_ascii or onto is None or onto.isascii():
        return []
    return [] if is_utf8(decoded(source or b"")) == is_utf8(decoded(onto)) else not_ascii


def in_form_of(text: bytes, saved: bytes | None, codec: str | None = None) -> bytes:
    """A buffer's text in the form of the file it came from: its encoding, BOM and line endings.

    `codec` is the encoding that the editor has named. In an unknown one, changed lines stay UTF-8.
    """
    form = decoded(saved or b"", codec)
    if saved is None or text == form:
        return text if saved is None else saved
    is_known = is_utf8(form)
    if is_known and not any(b"\r" in one or one.startswith(codecs.BOM_UTF8) for one in (text, form)):
        return encoded(text, saved, codec)
    old, new = to_lines(form), to_lines(text)
    if not is_known:
        # The editor knows the encoding and we do not, so such lines are recognised by their ASCII.
        legacy = {_NOT_ASCII.sub("?", line): line for line in old if UNDECODABLE in line}
        new = [line if line.isascii() else legacy.get(_NOT_ASCII.sub("?", line), line) for line in new]
    return encoded(splice_from(form, diff(old, new), form), saved, codec)


def as_saved(text: bytes, saved: bytes | None, codec: str | None = None) -> bytes:
    """Like `in_form_of`, for writing: it raises Refusal rather than mix two encodings."""
    data = in_form_of(text, saved, codec)
    if saved and not codec_of(saved, codec):
        require_one_encoding(saved, data)
    return data


def require_one_encoding(before: bytes, after: bytes) -> None:
    """Refuse a new line that is not ASCII in a file whose encoding is unknown."""
    if is_utf8(decoded(before)) or is_binary(before):
        return
    if not all(line.isascii() for line in set(after.splitlines()) - set(before.splitlines())):
        raise Refusal(
            "The file is not UTF-8 and nothing names its encoding, so only ASCII can be added to it. Nothing was "
            "written. Convert it to UTF-8 first, or ask the user to open it in VS Code or Neovim with its encoding."
        )


def differs(text: bytes, saved: bytes | None) -> bool:
    """Whether a buffer's text is other than a file's, BOM, line endings and encoding aside."""
    if text == saved or to_lines(text) == to_lines(saved):
        return False
    return is_utf8(saved) or in_form_of(text, saved) != saved


def _ending(raw: list[bytes], near: int) -> bytes:
    """The line ending in use at a line, or just above it."""
    for line in reversed(raw[max(near - 2, 0) : near + 1]):
        if ending := line[len(line.rstrip(b"\r\n")) :]:
            return ending
    return b"\n"
