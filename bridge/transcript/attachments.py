"""Context as it is written into a prompt, and read back out of it for the transcript.

It travels in the message itself, so pi stores it, and a reopened chat shows it.
"""

import html
import re
from pathlib import Path
from typing import Literal, NamedTuple

from bridge.transcript.blocks import Attachment, AttachmentKind
from bridge.transcript.tools import one_line
from bridge.workspace import uris

Kind = Literal["file", "diagnostics", "note", "mode", "text", "cursor", "selection", "changes"]

PLAN_MODE_IS_ON = "Plan mode is on."
IN_PLAN_MODE = Attachment("note", "plan mode")

_OPENING = "<attachment kind="
_ATTACHMENT = re.compile(
    r'(?:\n\n)?<attachment kind="(\w+)"(?: (?:path|title)="([^"]*)")?'
    r'(?: lines="(\d{1,9})-(\d{1,9})")?>\n'
    r"(`{3,}+)\n.*?\n\5\n</attachment>",
    re.DOTALL,
)
# pi adds these after a prompt whose images it has resized or converted.
_IMAGE_HINTS = re.compile(r"\n(?:\n\[Image[ :][^\n]*\])+\Z")
_LONGEST_HINTS = 5000
_LABELS = {"note": "what you rejected or undid", "changes": "which files you changed", "diagnostics": "diagnostics"}
_SHOWN_AS: dict[str, AttachmentKind] = {
    "file": "file",
    "diagnostics": "diagnostics",
    "cursor": "place",
    "selection": "place",
}
_SKILL = re.compile(r'<skill name="([^"]+)" location="([^"]+)">\n.*?\n</skill>(?:\n\n|\Z)', re.DOTALL)


class Attached(NamedTuple):
    kind: Kind
    text: str
    path: str | None = None
    lines: range | None = None
    # In place of a path, for a text that is no file.
    title: str | None = None


def fence_for(text: str) -> str:
    """A code fence that nothing in the text can close."""
    return "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))


def label(path: str, lines: range | None) -> str:
    if not lines:
        return path
    return f"{path}:{lines.stop}" if len(lines) == 1 else f"{path}:{lines.start + 1}-{lines.stop}"


def compose(message: str, attached: list[Attached]) -> str:
    parts = [message] if message else []
    for kind, text, path, lines, title in attached:
        path = f"./{path}" if path and path.startswith("@") else path  # pi's tools would drop the `@`.
        attributes = f' path="{html.escape(path)}"' if path else ""
        attributes += f' title="{html.escape(title)}"' if title else ""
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
    if _OPENING in prompt and (hints := _IMAGE_HINTS.search(prompt[-_LONGEST_HINTS:])):
        prompt = prompt.removesuffix(hints[0])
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
    kind = match[1]
    if kind == "mode":
        return IN_PLAN_MODE if PLAN_MODE_IS_ON in match[0] else Attachment("note", "end of plan mode")
    if match[2] is None:
        return Attachment("diagnostics" if kind == "diagnostics" else "note", _LABELS.get(kind, kind))
    path = html.unescape(match[2]).removeprefix("./")
    if kind == "text":
        return Attachment("note", path)
    lines = range(int(match[3]) - 1, int(match[4])) if match[3] else None
    name = f"diagnostics of {path}" if kind == "diagnostics" else label(path, lines)
    uri = uris.to_uri(uris.resolve(path, cwd))
    shown = _SHOWN_AS.get(kind, "note")
    return Attachment(shown, name, uri, lines.start, lines.stop) if lines else Attachment(shown, name, uri)
