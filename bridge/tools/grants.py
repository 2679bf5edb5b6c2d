"""Remembered approvals. They are kept outside the workspace, where no project can add one.

The functions block: call them off the event loop. docs/safety.md describes the format.
"""

import json
import zlib
from pathlib import Path
from typing import Literal

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir, state_path
from bridge.workspace import disk

VERSION = 1
_NAME = "approvals.json"


@frozen
class Grant:
    """A remembered approval."""

    id: str
    label: str
    """Exactly what is allowed."""
    scope: Literal["chat", "workspace"]

    @classmethod
    def of(cls, label: str, scope: Literal["chat", "workspace"]) -> "Grant":
        return cls(f"{zlib.crc32(f'{scope} {label}'.encode()):08x}", label, scope)


def remembered(workspace: Path) -> list[str]:
    """The labels of what is always allowed in a workspace."""
    return _load(disk.read(_file())).get(str(workspace), [])


def remember(workspace: Path, label: str, *, allowed: bool) -> None:
    """Add a label to what is always allowed in a workspace, or take it out."""
    import filelock

    try:
        with filelock.FileLock(state_dir() / f"{_NAME}.lock"):
            stored = disk.read(_file())
            workspaces = _load(stored)
            others = [other for other in workspaces.get(str(workspace), []) if other != label]
            workspaces[str(workspace)] = [*others, label] if allowed else others
            text = json.dumps({"version": VERSION, "workspaces": workspaces}, indent=2)
            disk.replace(_file(), text.encode(), stored.stamp, 0o600)
    except OSError as error:
        raise Refusal(f"Cannot remember the approval: {error}.") from error


def _file() -> Path:
    return state_path() / _NAME


def _load(stored: disk.Stored) -> dict[str, list[str]]:
    if stored.data is None:
        return {}
    try:
        match json.loads(stored.data):
            case {"version": 1, "workspaces": dict(workspaces)} if all(type(v) is list for v in workspaces.values()):
                return workspaces
    except ValueError:
        pass
    raise Refusal(f"{_file()} is damaged, or from a newer pi-bridge. Mend or delete it to remember approvals.")
