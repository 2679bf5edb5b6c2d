"""What a parsed script consists of."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bridge.shell.words import Word


class Assignment(NamedTuple):
    name: str
    value: Word


class Redirection(NamedTuple):
    operator: str
    target: Word


@dataclass
class Script:
    """All that a script may do, in branches, loops and substitutions too. A command is its name and arguments."""

    commands: list[list[Word]] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    # Some word has a variable or a substitution in it.
    has_expansions: bool = False
