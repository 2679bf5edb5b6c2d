"""The syntax of a draft: `!commands`, `/commands` and `@mentions`. These are pure functions of its text."""

import re
from typing import NamedTuple

_SLASH = re.compile(r"/([^\s/]+)(?:\s+(.*))?", re.DOTALL)
# Chinese and Japanese put no space around a word, so there the script or a full-width mark has to part it from a name.
_WIDE = "\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uff00-\uffef“”‘’"
_START = rf"(?<![^\s(\[{_WIDE}])@"
_MENTION = re.compile(rf'{_START}(?=(?:"([^"\n]+)"(\S*)|(\S+)))')
_LINES = re.compile(r":(\d{1,9})(?:-(\d{1,9}))?$")
_PUNCTUATION = ".,;:!?)]'\"，。、；：！？）」』】”’"
_UNFINISHED_MENTION = re.compile(rf'{_START}(?:"[^"\n]*|[^\s"]*)\Z')
_WIDE_CHARACTER = re.compile(f"[{_WIDE}]")
_MOST_READINGS = 40
# As much of a /login as cannot be a key. Both plugins have this pattern too.
_LOGIN = re.compile(r"/login(?!\S)(?:\s+[a-z.-]{1,40}(?!\S))?")


class Shell(NamedTuple):
    command: str
    excluded_from_context: bool


class Slash(NamedTuple):
    name: str
    argument: str


class Mention(NamedTuple):
    name: str
    # From one, and inclusive, as typed.
    lines: tuple[int, int] | None


def parse(text: str) -> Shell | Slash | None:
    """The command that a draft is, or None for an ordinary message. A leading space makes any message ordinary."""
    if text.startswith("!") and (command := text.removeprefix("!").removeprefix("!").strip()):
        return Shell(command, text.startswith("!!"))
    if slash := _SLASH.fullmatch(text):
        return Slash(slash[1], (slash[2] or "").strip())
    return None


def without_key(text: str) -> str:
    """A draft as it may be kept. Some will type `/login provider KEY`, so `…` stands for what follows the name."""
    safe = _LOGIN.match(text)
    return f"{safe[0]} …" if safe and text[safe.end() :].strip() else text


def mentions(text: str) -> list[list[Mention]]:
    """The ways to read each @word, the most literal first. Only the disk can tell a name from punctuation."""
    found = []
    for quoted, after, bare in _MENTION.findall(text):
        if quoted:
            found.append([Mention(quoted, place(after.rstrip(_PUNCTUATION)).lines)])
        else:
            ends = [wide.start() for wide in _WIDE_CHARACTER.finditer(bare[:300])][:_MOST_READINGS]
            trimmed = [bare[:end].rstrip(_PUNCTUATION) for end in (len(bare), *reversed(ends))]
            readings = [Mention(bare, None), *map(place, trimmed), place(f"@{trimmed[0]}")]
            found.append([mention for mention in readings if mention.name])
    return found


def place(text: str) -> Mention:
    """The file and the lines in `name`, `name:10` and `name:10-20`."""
    lines = _LINES.search(text)
    return Mention(text[: lines.start()], (int(lines[1]), int(lines[2] or lines[1]))) if lines else Mention(text, None)


def places_in_prose(word: str) -> list[Mention]:
    """Like `place`, for a word in running text: in quotes or brackets, with a column, or as `name#L10`.

    An `@` at its start may be a mention's, or a part of the name, as in `@types/node.d.ts`.
    """
    word = word.lstrip("`'\"([*（「").rstrip(_PUNCTUATION + "`*")
    word = re.sub(r"(:\d+):\d+$", r"\1", re.sub(r"#L(\d+)(?:-L?\d+)?$", r":\1", word))
    return [place(word), place(word.removeprefix("@"))]


def unfinished_mention(text: str) -> str | None:
    """The @word that the text ends in."""
    found = _UNFINISHED_MENTION.search(text[-1000:])
    return found[0] if found else None


def mention_of(name: str) -> str:
    return f'@"{name}"' if re.search(r"\s", name) else f"@{name}"
