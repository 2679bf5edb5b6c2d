"""Context as it is written into a prompt, and read back out of it for the transcript.

It travels in the message itself, so pi stores it, and a reopened chat shows it.
"""

import html
import re
from pathlib import Path
from typing import Literal, NamedTuple, cast

from bridge.transcript.blocks import Attachment
from bridge.transcript.tools import one_line
from bridge.workspace import uris

Kind = Literal["file", "diagnostics", "note", "mode"]

PLAN_MODE_IS_ON = "Plan mode is on."
IN_PLAN_MODE = Attachment("note", "plan mode")

_OPENING = "<attachment kind="
_ATTACHMENT = re.compile(
    r'(?:\n\n)?<attachment kind="(file|diagnostics|note|mode)"(?: path="([^"]*)")?'
    r'(?: lines="(\d{1,9})-(\d{1,9})")?>\n'
    r"(`{3,}+)\n.*?\n\5\n</attachment>",
    re.DOTALL,
)
_SKILL = re.compile(r'<skill name="([^"]+)" location="([^"]+)">\n.*?\n</skill>(?:\n\n|\Z)', re.DOTALL)


class Attached(NamedTuple):
    kind: Kind
    text: str
    path: str | None = None
    lines: range | None = None


def fence_for(text: str) -> str:
    """A code fence that nothing in the text can close."""
    return "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))


def label(path: str, lines: range | None) -> str:
    if not lines:
        return path
    return f"{path}:{lines.stop}" if len(lines) == 1 else f"{path}:{lines.start + 1}-{lines.stop}"


def compose(message: str, attached: list[Attached]) -> str:
    parts = [message] if message else []
    for kind, text, path, lines in attached:
        attributes = f' path="{html.escape(path)}"' if path else ""
        attributes += f' lines="{lines.start + 1}-{lines.stop}"' if lines else ""
        fence, body = fence_for(text), text.removesuffix("\n")
        parts.append(f'{_OPENING}"{kind}"{attributes}>\n{fence}\n{body}\n{fence}\n</attachment>')
    return "\n\n".join(parts)


def parse(prompt: str, cwd: Path) -> tuple[str, list[Attachment]]:
    """What the user typed, and what was attached to it."""
    found: list[Attachment] = []
    if skill := _SKILL.match(prompt):
        found.append(Attachment("skill", skill[1], uris.to_uri(cwd / skill[2])))
        prompt = prompt[skill.end() :]
    typed_end = position = 0
    attached: list[Attachment] = []
    while match := _ATTACHMENT.search(prompt, position):
        if not attached or match.start() != position:  # Whatever came before was typed.
            typed_end, attached = match.start(), []
        attached.append(_describe(match, cwd))
        position = match.end()
    if not attached or position != len(prompt):
        typed_end, attached = len(prompt), []
    typed = prompt[:typed_end]
    return (f"/skill:{skill[1]} {typed}".strip() if skill else typed), found + attached


def gist(prompt: str, cwd: Path) -> str:
    """One line that stands for a prompt in a title or a list."""
    typed, attached = parse(prompt, cwd)
    return one_line(typed or ", ".join(attachment.label for attachment in attached))


def _describe(match: re.Match[str], cwd: Path) -> Attachment:
    kind = cast(Kind, match[1])
    if kind == "mode":
        return IN_PLAN_MODE if PLAN_MODE_IS_ON in match[0] else Attachment("note", "end of plan mode")
    if match[2] is None:
        return Attachment(kind, "what you rejected or undid" if kind == "note" else "diagnostics")
    path = html.unescape(match[2])
    lines = range(int(match[3]) - 1, int(match[4])) if match[3] else None
    name = f"diagnostics of {path}" if kind == "diagnostics" else label(path, lines)
    uri = uris.to_uri(uris.resolve(path, cwd))
    return Attachment(kind, name, uri, lines.start, lines.stop) if lines else Attachment(kind, name, uri)
