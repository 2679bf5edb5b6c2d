"""The approval levels, and the user's settings about them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

ApprovalLevel = Literal["plan", "auto", "commands", "all", "none"]

APPROVAL_LEVELS: dict[ApprovalLevel, str] = {
    "plan": "Only read, and make a plan",
    "auto": "Ask only about what cannot be undone",
    "commands": "Also ask before every command",
    "all": "Also show each edit first",
    "none": "Never ask",
}


class Policy(NamedTuple):
    """What the editor has set. The user can change it at any time."""

    level: ApprovalLevel = "auto"
    # Rules, as they are written in the settings.
    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    # The editor's workspace folders.
    roots: Sequence[Path] = ()
