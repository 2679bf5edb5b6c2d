"""Turning a draft's context and @mentions into what the model gets. Open files give their buffer's text."""

import asyncio
import base64
import os
from pathlib import Path

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import CONTEXT_BYTES, KIB
from bridge.chat import draft_syntax
from bridge.panel.drafts import ContextItem, Draft
from bridge.pi.commands import Image
from bridge.tools.diagnostics import describe
from bridge.transcript.attachments import Attached, label
from bridge.workspace import disk, uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.positions import Range
from bridge.workspace.text import is_binary, to_text

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_TOO_LONG = f"[Not included, as the context would pass {CONTEXT_BYTES // KIB} KiB. Read it with the read tool.]"


def items_of(draft: Draft, cwd: Path, documents: FrozenDocuments) -> list[ContextItem]:
    """All that a draft attaches: its context, and the files that its message mentions."""
    return draft.context + [item for item in _mentioned(draft.message, cwd, documents) if item not in draft.context]


async def read(items: list[ContextItem], cwd: Path, documents: FrozenDocuments) -> tuple[list[Attached], list[Image]]:
    """The items' texts and images. A text that would pass the limit for one prompt is replaced by a hint."""
    attached, images = [], []
    room = CONTEXT_BYTES
    for item in items:
        content: Attached | Image | None = _from_buffer(item, cwd, documents)
        content = content or await asyncio.to_thread(_from_disk, item, cwd, documents)
        if isinstance(content, Image):
            images.append(content)
            continue
        size = len(content.text[: CONTEXT_BYTES + 1].encode())
        attached.append(content if size <= room else content._replace(text=_TOO_LONG))
        room -= size if size <= room else 0
        if item.diagnostics:
            attached.append(Attached("diagnostics", describe(item.diagnostics, content.path or ""), content.path))
    return attached, images


def existing_file(name: str, cwd: Path, documents: FrozenDocuments) -> Path | None:
    """The file that a name means, if it is on disk or open in the editor."""
    path = uris.resolve(name, cwd)
    return path if documents.at(path) or os.path.isfile(path) else None


def _mentioned(message: str, cwd: Path, documents: FrozenDocuments) -> list[ContextItem]:
    items: dict[tuple[Path, Range | None], ContextItem] = {}
    for readings in draft_syntax.mentions(message)[:200]:
        for name, lines in readings:
            if path := existing_file(name, cwd, documents):
                if lines and not 1 <= lines[0] <= lines[1]:
                    raise BadInput(f"@{name}:{lines[0]}-{lines[1]} is not a range. Lines count up from 1.")
                where = Range.of_lines(lines[0] - 1, lines[1]) if lines else None
                items[path, where] = ContextItem(documents.uri_of(path), where)
                break
    return list(items.values())


def _from_buffer(item: ContextItem, cwd: Path, documents: FrozenDocuments) -> Attached | None:
    path = uris.to_path(item.uri)
    document = documents.get(item.uri) or (documents.at(path) if path else None)
    if not document or (path and path.suffix.lower() in IMAGE_TYPES):
        return None
    return _excerpt(document.buffer, uris.display(path, cwd) if path else item.uri, item.range)


def _from_disk(item: ContextItem, cwd: Path, documents: FrozenDocuments) -> Attached | Image:
    if not (path := uris.to_path(item.uri)):
        raise BadInput(f"Cannot attach {item.uri}: it is not a file, and it is not open.")
    name, lines = uris.display(path, cwd), item.range.lines if item.range else None
    image_type = IMAGE_TYPES.get(path.suffix.lower())
    try:
        data = disk.read(path).data
    except disk.TooLarge:
        if image_type:
            raise
        return Attached("file", _TOO_LONG, name, lines)
    if data is None:
        raise Refusal(f"Cannot attach {name}: there is no such file.")
    if image_type:
        return Image(base64.b64encode(data).decode(), image_type)
    if is_binary(data):
        return Attached("file", "[Not included, as it is not text.]", name)
    return _excerpt(documents.buffer_of(to_text(data)), name, item.range)


def _excerpt(buffer: Buffer, name: str, where: Range | None) -> Attached:
    if where is None:
        return Attached("file", buffer.text, name)
    count = max(len(buffer.lines) - 1, 1) if buffer.lines[-1] == "" else len(buffer.lines)
    lines = range(where.lines.start, min(where.lines.stop, max(count, where.lines.start + 1)))
    last_start = count if where.start == where.end else count - 1  # Only a cursor can be past the last line.
    if where.start.line > last_start or where.start > where.end:
        raise BadInput(f"Cannot attach {label(name, where.lines)}: the file has {count} lines.")
    # A bare cursor stands for its line.
    text = buffer.text_in(where) or "".join(buffer.lines[lines.start : lines.stop])
    return Attached("file", text, name, lines)
