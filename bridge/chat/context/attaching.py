"""Turning a draft's context and @mentions into what the model gets. Open files give their buffer's text."""

import asyncio
import base64
import os
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import CONTEXT_BYTES, KIB
from bridge.chat import draft_syntax
from bridge.chat.context import images
from bridge.chat.context.sources import NAMES, Sources
from bridge.panel.drafts import ContextItem, Draft, label_of, name_of
from bridge.pi.commands import Image
from bridge.tools.problems import describe
from bridge.transcript.attachments import Attached, label
from bridge.workspace import disk, uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.charsets import decoded
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.positions import Range
from bridge.workspace.text import is_binary, to_text

_TOO_LONG = f"[Not included, as the context would pass {CONTEXT_BYTES // KIB} KiB. Read it with the read tool.]"
_NOT_TEXT = "[Not included, as it is not text.]"
_WARNINGS = {
    _TOO_LONG: f"over {CONTEXT_BYTES // KIB} KiB, so only its name is sent",
    _NOT_TEXT: "not text, so only its name is sent",
}
_MOST_MENTIONS = 200

# A file or a part of one, or else what a mention such as `@diff` or `@src/` says after its `@`.
Wanted = ContextItem | str


class Part(NamedTuple):
    """One thing that was asked for, and what the model gets for it."""

    wanted: Wanted
    label: str
    attached: list[Attached]
    image: Image | None = None
    # Why that is less than the user would think.
    warning: str | None = None
    # Why it cannot be attached at all.
    refusal: Refusal | None = None


def wanted_by(draft: Draft, cwd: Path, documents: FrozenDocuments) -> list[Wanted]:
    """All that a draft attaches: its context, and then what its message mentions."""
    mentioned: dict[object, Wanted] = {}
    for readings in draft_syntax.mentions(draft.message)[:_MOST_MENTIONS]:
        for name, lines in readings:
            if path := existing_file(name, cwd, documents):
                if lines and not 1 <= lines[0] <= lines[1]:
                    raise BadInput(f"@{name}:{lines[0]}-{lines[1]} is not a range. Lines count up from 1.")
                where = Range.of_lines(lines[0] - 1, lines[1]) if lines else None
                mentioned[path, where] = ContextItem(documents.uri_of(path), where)
                break
            if name in NAMES or (name.endswith("/") and os.path.isdir(uris.resolve(name, cwd))):
                mentioned[name] = name
                break
    given = [evolve(item, id=None) for item in draft.context]
    return [*draft.context, *(one for one in mentioned.values() if one not in given)]


async def read(wanted: list[Wanted], cwd: Path, documents: FrozenDocuments, sources: Sources) -> list[Part]:
    """A text that would pass the limit for one prompt is replaced by a hint."""
    parts, room = [], CONTEXT_BYTES
    for one in wanted:
        name = f"@{one}" if isinstance(one, str) else label_of(one, cwd)
        try:
            content = await (sources.read(one, documents) if isinstance(one, str) else _read_item(one, cwd, documents))
        except Refusal as error:
            parts.append(Part(one, name, [], warning=str(error), refusal=error))
            continue
        if isinstance(content, Image):
            parts.append(Part(one, name, [], content))
            continue
        size = len(content.text[: CONTEXT_BYTES + 1].encode(errors="replace"))
        attached = [content if size <= room else content._replace(text=_TOO_LONG)]
        room -= size if size <= room else 0
        if isinstance(one, ContextItem) and one.diagnostics:
            attached.append(Attached("diagnostics", describe(one.diagnostics, content.path or name), content.path))
        parts.append(Part(one, name, attached, warning=_WARNINGS.get(attached[0].text)))
    return parts


def existing_file(name: str, cwd: Path, documents: FrozenDocuments) -> Path | None:
    """The file that a name means, if it is on disk or open in the editor."""
    path = uris.resolve(name, cwd)
    return path if documents.at(path) or os.path.isfile(path) else None


async def _read_item(item: ContextItem, cwd: Path, documents: FrozenDocuments) -> Attached | Image:
    if item.text is not None:
        return Attached("text", item.text, title=label_of(evolve(item, diagnostics=None), cwd))
    path = uris.to_path(item.uri)
    document = documents.get(item.uri) or (documents.at(path) if path else None)
    if document and not (path and images.is_named_like_one(path)):
        excerpt = _excerpt(document.buffer, name_of(item, cwd), item.range)
        return excerpt if path else Attached("text", excerpt.text, title=label(excerpt.path or "", excerpt.lines))
    return await asyncio.to_thread(_from_disk, item, cwd, documents)


def _from_disk(item: ContextItem, cwd: Path, documents: FrozenDocuments) -> Attached | Image:
    if not (path := uris.to_path(item.uri)):
        raise BadInput(f"Cannot attach {item.uri}: it is not a file, and it is not open.")
    name, lines = uris.display(path, cwd), item.range.lines if item.range else None
    try:
        data = disk.read(path).data
    except disk.TooLarge:
        if images.is_named_like_one(path):
            raise
        return Attached("file", _TOO_LONG, name, lines)
    if data is None:
        raise Refusal(f"Cannot attach {name}: there is no such file.")
    if image_type := images.type_of(data):
        return Image(base64.b64encode(data).decode(), image_type)
    if is_binary(data := decoded(data)) or data.startswith(b"%PDF-"):
        return Attached("file", _NOT_TEXT, name)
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
