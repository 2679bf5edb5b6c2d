"""The approval levels, and which writes need an approval at every level that asks at all."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bridge.base.state_dir import state_path
from bridge.pi.config import agent_dir
from bridge.workspace import uris

ApprovalLevel = Literal["commands", "all", "none"]

APPROVAL_LEVELS: dict[ApprovalLevel, str] = {
    "commands": "Ask before commands, and before writes outside the workspace",
    "all": "Also show each edit first",
    "none": "Never ask",
}
_PROTECTED_FOLDERS = (".git", ".pi")
# What in those folders may be a link to a place that looks harmless.
_MAY_BE_LINKED = ("hooks", "hooks/*", "config", "extensions", "extensions/*", "*.json")


def write_risk(path: Path, roots: Sequence[Path]) -> str | None:
    """Why a write is riskier than an ordinary edit, in words that follow the file's name. None if it is not."""
    if uris.is_untitled(path):
        return None
    inside = [path.relative_to(root) for root in roots if path.is_relative_to(root)]
    if not inside:
        return "outside the workspace"
    # Lower case, and no trailing dots: on macOS and Windows such names are the same folder.
    folders = {part.lower().rstrip(". ") for part in inside[0].parts}
    if folders.intersection(_PROTECTED_FOLDERS) or any(map(path.is_relative_to, _protected_paths(roots))):
        return "where it can make programs run"
    return None


def _protected_paths(roots: Sequence[Path]) -> list[Path]:
    folders = [root / name for root in roots for name in _PROTECTED_FOLDERS]
    inside = [found for folder in folders for pattern in _MAY_BE_LINKED for found in folder.glob(pattern)]
    return [path.resolve() for path in (*folders, *inside, agent_dir(), state_path())]
