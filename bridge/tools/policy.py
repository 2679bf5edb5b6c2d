"""The approval levels."""

from typing import Literal

ApprovalLevel = Literal["commands", "all", "none"]

APPROVAL_LEVELS: dict[ApprovalLevel, str] = {
    "commands": "Ask before commands, writes outside the workspace, and reading credentials",
    "all": "Also show each edit first",
    "none": "Never ask",
}
