"""The rules that are always allowed in a workspace. They are kept outside it, where no project can add one.

The functions block: call them off the event loop. docs/safety.md describes the format.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir, state_path
from bridge.tools.rules import EDITS, LABELS, Kind, Rule
from bridge.workspace import disk

VERSION = 2
_NAME = "approvals.json"
_KINDS_OF_VERSION_1: tuple[Kind, ...] = ("exact", "read", "write", "tool")


class Remembered(msgspec.Struct):
    rules: list[Rule] = msgspec.field(default_factory=list)
    recipes: dict[str, str] = msgspec.field(default_factory=dict)


def remembered(workspace: Path) -> Remembered:
    return _load(disk.read(_file())).get(str(workspace), Remembered())


def change(
    workspace: Path, *, add: Iterable[Rule] = (), remove: Rule | None = None, recipes: Mapping[str, str] | None = None
) -> None:
    import filelock

    try:
        with filelock.FileLock(state_dir() / f"{_NAME}.lock"):
            stored = disk.read(_file())
            workspaces = _load(stored)
            here = workspaces.setdefault(str(workspace), Remembered())
            here.rules = [rule for rule in dict.fromkeys([*here.rules, *add]) if rule != remove]
            here.recipes |= recipes or {}
            text = json.dumps({"version": VERSION, "workspaces": msgspec.to_builtins(workspaces)}, indent=2)
            disk.replace(_file(), text.encode(), stored.stamp, 0o600)
    except OSError as error:
        raise Refusal(f"Cannot remember the approval: {error}.") from error


def _file() -> Path:
    return state_path() / _NAME


def _load(stored: disk.Stored) -> dict[str, Remembered]:
    if stored.data is None:
        return {}
    try:
        match json.loads(stored.data):
            case {"version": 1, "workspaces": workspaces}:
                labels = msgspec.convert(workspaces, dict[str, list[str]])
                return {folder: Remembered(list(map(_from_version_1, some))) for folder, some in labels.items()}
            case {"version": 2, "workspaces": workspaces}:
                return msgspec.convert(workspaces, dict[str, Remembered])
    except ValueError:
        pass
    raise Refusal(f"{_file()} is damaged, or from a newer pi-bridge. Mend or delete it to remember approvals.")


def _from_version_1(label: str) -> Rule:
    """That version stored only labels. Each becomes the rule that allows the same, and has the same label."""
    if label == EDITS.label:
        return EDITS
    for kind in _KINDS_OF_VERSION_1:
        if label.startswith(start := LABELS[kind].removesuffix("{}")):
            return Rule(kind, label.removeprefix(start))
    raise ValueError(label)
