"""A rule names something that the user has allowed or forbidden."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from bridge.base.spelling import is_inside
from bridge.workspace import uris

Kind = Literal["exact", "command", "prefix", "site", "server", "look", "folder", "read", "write", "tool", "edits"]

LABELS: dict[Kind, str] = {
    # One whole script, letter for letter.
    "exact": "Run: {}",
    # A program and its subcommand, in the form that is offered.
    "command": "Run `{}`",
    # From the settings: whatever starts with these words.
    "prefix": "Run `{} …`",
    "site": "Fetch pages from {}",
    # One on the user's own machine.
    "server": "Send requests to {}",
    "look": "Look at {}",
    "folder": "Create, change and delete files in {}",
    # A file, or in the settings also a folder.
    "read": "Read: {}",
    "write": "Write: {}",
    # For a tool that passes calls on to others, the name of the other follows after a colon.
    "tool": "Use the tool {}",
    "edits": "Edit files in the workspace",
}


class Rule(NamedTuple):
    kind: Kind
    subject: str = ""

    @property
    def label(self) -> str:
        return LABELS[self.kind].format(self.subject)

    @property
    def words(self) -> list[str]:
        """Those of a rule for a command."""
        try:
            return shlex.split(self.subject)
        except ValueError:
            return self.subject.split()


EDITS = Rule("edits")


def from_settings(texts: Iterable[str], cwd: Path) -> list[Rule]:
    """Rules such as `git commit`, `tool:deploy`, `site:https://example.com`, `read:~/notes` and `write:vendor`."""
    rules = []
    for text in filter(None, map(str.strip, texts)):
        match text.partition(":"):
            case ("read" | "write") as kind, ":", name:
                rules.append(Rule("read" if kind == "read" else "write", str(uris.resolve(name.strip(), cwd))))
            case "tool", ":", name:
                rules.append(Rule("tool", name.strip()))
            case "site", ":", name:
                rules.append(Rule("site", name.strip().rstrip("/")))
            case _:
                rules.append(Rule("prefix", text))
    return rules


class Rules(NamedTuple):
    """All that holds for a chat at one moment."""

    allowed: list[Rule]
    denied: list[Rule]
    # By file: a digest of each recipe, such as a Makefile, as it was when a command last ran it outside the sandbox.
    recipes: Mapping[str, str]


def for_path(rules: Iterable[Rule], kind: Kind, path: Path) -> Rule | None:
    """The first rule of a kind that is about this file, or about a folder that it is in."""
    return next((rule for rule in rules if rule.kind == kind and is_inside(path, Path(rule.subject))), None)
