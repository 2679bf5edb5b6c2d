"""A word of a command, and what can be known of it before bash expands it."""

import re
from typing import NamedTuple

# Unquoted text in which bash finds nothing but escapes, patterns and braces.
_UNQUOTED = re.compile(r"""(?:\\[^\n]|[^\s\\'"`$;&|<>()])*""")
# Text in double quotes in which it finds nothing but escapes. Before these characters, a `$` stands for itself.
_QUOTED = re.compile(r"""(?:\\[^\n]|[^\\"`$]|\$(?=[ )|/\\.,:;^']|\Z))*""")


class Unsupported(Exception):
    """The command has syntax that is not understood here, or that bash might understand otherwise."""


class Word(NamedTuple):
    """An argument with its quotes removed. If it is not exact, `text` is how everything that it expands to starts."""

    text: str
    is_exact: bool = True
    # A pattern, or a variable outside quotes, can become any number of arguments.
    is_single: bool = True

    @property
    def may_be_option(self) -> bool:
        if self.is_exact:
            return self.text.startswith("-") and self.text != "-"
        return self.text[:1] in ("", "-")


ANY_WORD = Word("", is_exact=False)
ANY_WORDS = Word("", is_exact=False, is_single=False)
ABSOLUTE_PATH = Word("/", is_exact=False)


def joined(parts: list[Word]) -> Word:
    """The word that is written as these parts with no space between them."""
    if any(part is ANY_WORDS for part in parts):
        return ANY_WORDS  # It may split, and nothing is known of how the later pieces start.
    known = next((index + 1 for index, part in enumerate(parts) if not part.is_exact), len(parts))
    text = "".join(part.text for part in parts[:known])
    return Word(text, all(part.is_exact for part in parts), all(part.is_single for part in parts))


def unquoted(source: str, *, has_comma: bool) -> Word:
    """Text outside quotes. `has_comma` is about the whole word: without one, braces stand for themselves."""
    if not _UNQUOTED.fullmatch(source):
        raise Unsupported
    text = ""
    for piece in re.findall(r"\\?.", source):
        if piece in ("*", "?", "[") or (piece == "{" and has_comma):
            return Word(text, is_exact=False, is_single=False)
        text += piece[-1]
    return Word(text)


def double_quoted(source: str) -> Word:
    """Text inside double quotes, between its expansions."""
    if not _QUOTED.fullmatch(source):
        raise Unsupported
    return Word(re.sub(r"""\\([\\"`$])""", r"\1", source))
