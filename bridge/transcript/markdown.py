"""Blocks as Markdown, for the virtual document and the chat file. No block can disturb the next."""

import re
from collections.abc import Iterable

from bridge.transcript.attachments import fence_for
from bridge.transcript.blocks import Block, Stretch
from bridge.transcript.display import duration_text

MARKS = {"running": "…", "waiting": "?", "done": "✓", "failed": "✗", "cancelled": "⊘"}

_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})(.*)")
# What could pass for one of our headings, or open an HTML block that swallows what follows.
_HEADING = re.compile(r"^( {0,3})(#{1,3})(?=[ \t]|$)")
_STRUCTURE = re.compile(r"^( {0,3})(<|=+[ \t]*$|-+[ \t]*$)")


def document(blocks: Iterable[Block]) -> str:
    return "".join(map(render, blocks))


def render(block: Block, *, links: bool = True) -> str:
    """One block as Markdown, ending with an empty line. Only this function writes headings above the fourth level."""
    match block.kind:
        case "user":
            attached = [f"- {escape(attachment.label)}" for attachment in block.attachments]
            parts = ["## You", _quoted(block.body), "\n".join(attached), "## pi"]
        case "text":
            parts = [_contained(block.body)]
        case "thinking":
            parts = [_quoted(block.body)]
        case _:
            heading = f"### {MARKS[block.status]} {escape(block.title)}"
            heading += f" in {escape(block.folder)}" if block.folder else ""
            if remarks := list(filter(None, [*block.marks, duration_text(block.duration_ms)])):
                heading += f" ({escape(', '.join(remarks))})"
            parts = [heading, _fenced(block.command or "", "sh"), _body(block)]
            parts += [_quoted((block.detail or "").replace("\n", "\n\n")), _footer(block, links)]
    return "".join(f"{part}\n\n" for part in parts if part)


def folded(blocks: list[Block]) -> list[Block | Stretch]:
    """The blocks with each stretch in place of those that it folds."""
    stretch_of = {member: block.stretch for block in blocks if block.stretch for member in block.stretch.blocks}
    hidden = {member for block in blocks if block.stretch for member in block.stretch.folded}
    shown: list[Block | Stretch] = []
    latest = None
    for block in blocks:
        if (stretch := stretch_of.get(block.id)) and stretch is not latest:
            shown.append(latest := stretch)
        if block.id not in hidden:
            shown.append(block)
    return shown


def escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def _body(block: Block) -> str:
    if not block.body or block.format == "markdown":
        return _quoted(block.body)
    return _fenced(block.body, "diff" if block.format == "diff" else "text")


def _fenced(text: str, language: str) -> str:
    return f"{fence_for(text)}{language}\n{_normal(text)}\n{fence_for(text)}" if text else ""


def _footer(block: Block, links: bool) -> str:
    if block.answer is not None:
        return f"Answer: {escape(block.answer)}"
    if block.kind == "question" and block.is_unfinished:
        return "\n".join(f"{number}. {escape(action.title)}" for number, action in enumerate(block.actions, 1))
    if block.actions and (block.kind == "notice" or block.is_unfinished):
        return "\n".join(f"- {escape(one.title)}: send `{one.arguments[0]['message']}`" for one in block.actions)
    if block.more:
        return f"[The whole output](<{block.more}>)" if links else "*That is only a part of the output.*"
    return ""


def _normal(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip("\n")


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in _contained(text).split("\n")) if text.strip() else ""


def _contained(text: str) -> str:
    """The model's Markdown with its headings moved down, HTML blocks escaped and its last fence closed."""
    lines: list[str] = []
    indent = fence = ""
    for line in _normal(text).split("\n"):
        found = _FENCE.fullmatch(line)
        if fence:
            if found and found[2].startswith(fence) and not found[3].strip() and len(found[1]) < len(indent) + 4:
                line, fence = indent + found[2], ""
            elif line.strip() and not line.startswith(indent):  # It would end a list item, and the fence in it.
                line = indent + line
        elif found:
            indent, fence = found[1], found[2]
        elif lines and not lines[-1].strip() and not line.strip("- "):
            pass  # A rule: after an empty line it underlines nothing.
        else:
            line = _STRUCTURE.sub(r"\1\\\2", _HEADING.sub(r"\1###\2", line))
        lines.append(line)
    return "\n".join([*lines, indent + fence] if fence else lines)
