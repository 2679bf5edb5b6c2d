"""Parses a bash script into its simple commands, assignments and redirections. It knows no program."""

import re

from bridge.shell.script import Script
from bridge.shell.words import Unsupported

MOST_CHARACTERS = 8000
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def parse(text: str, home: str | None = None) -> Script | None:
    """None for a script that is too long, too deep or wrong, or has syntax beyond `Script`.

    That is here-documents, backticks, arithmetic, `${...}` with operators, `[[`, `while`, `case`, functions and `&`.
    One use of a here-document is understood: `"$(cat <<'END' ...)"`, in which models write commit messages.
    `home` is what `~` stands for, if that is known.
    """
    if len(text) > MOST_CHARACTERS or _CONTROL_CHARACTER.search(text):
        return None
    # Imported here, to keep tree-sitter out of start-up.
    from bridge.shell.reader import read_script

    try:
        return read_script(text.encode(), home)
    except Unsupported:
        return None
