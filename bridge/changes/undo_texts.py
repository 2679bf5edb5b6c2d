"""What the user and pi are told about an undo or a redo."""

from bridge.base.errors import Refusal
from bridge.base.naming import counted, listed
from bridge.changes.notes import names_for_pi
from bridge.changes.steps import Stacks
from bridge.workspace.journal import Kind
from bridge.workspace.text import MergeConflict

DROPPED = "This project's journal was full, so this chat's oldest steps were dropped, with their review."
UNCHANGED = "The files are as they were before."
_MOST_ROWS = 50
# By whether it is an undo or a redo, and whether of a reject.
_TITLES = {
    ("undo", False): "Undid the changes to {}",
    ("redo", False): "Redid the changes to {}",
    ("undo", True): "Brought back the rejected changes to {}",
    ("redo", True): "Rejected the changes to {} again",
}
_NOTES = {
    ("undo", False): "The user undid your changes to: {}.",
    ("redo", False): "The user restored your changes to: {}.",
    ("undo", True): "The user restored your rejected changes to: {}.",
    ("redo", True): "The user rejected your changes again, to: {}.",
}


def title(kind: Kind, files: int, *, of_reject: bool) -> str:
    return _TITLES[kind, of_reject].format(counted(files, "file")) if files else nothing_was(kind)


def note(kind: Kind, names: list[str], *, of_reject: bool) -> str:
    return _NOTES[kind, of_reject].format(names_for_pi(names))


def nothing_was(kind: Kind) -> str:
    return f"Nothing was {kind}ne"


def nothing_to(kind: Kind, stacks: Stacks, *, has_dropped: bool) -> str:
    if kind == "redo":
        return "No step is undone."
    if has_dropped:
        return DROPPED
    if stacks.undone:
        return "Every step of this session is undone. /redo brings them back."
    return "No run of this session has changed a file. To undo an earlier session's, resume it first."


def cause(obstacle: Refusal) -> str:
    return f"later edits overlap {obstacle}" if isinstance(obstacle, MergeConflict) else str(obstacle).removesuffix(".")


def rows(lines: list[str]) -> str:
    return listed(lines, _MOST_ROWS, "\n")


def question(kind: Kind, obstacles: dict[str, Refusal]) -> tuple[str, str]:
    """A title and a body. The title names files too, since some editors show no more than that."""
    names, lines = listed(list(obstacles), 3, ", "), [f"{name}: {cause(why)}" for name, why in obstacles.items()]
    if not any(isinstance(obstacle, MergeConflict) for obstacle in obstacles.values()):
        return f"{kind.title()} cannot restore {names}", rows(lines)
    way_back = "Undo" if kind == "redo" else "Redo"
    advice = f"“{kind.title()} everything” replaces those edits. {way_back} brings them back."
    return f"Later edits are in the way of this {kind}: {names}", f"{rows(lines)}\n\n{advice}"
