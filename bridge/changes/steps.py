"""A session's runs and rejects as two stacks: those that can be undone, and those that can be redone. Pure.

The journal only grows: an undo or a redo is a step of its own, which names the run or reject that it is about. A new
step does not empty the redo stack, because what an undo took away may be the only copy of some text of the user's.
"""

from typing import Literal

from attrs import frozen

from bridge.base.naming import counted, shortened
from bridge.workspace.journal import Step, StoredStep

_TITLE_LENGTH = 40


@frozen
class NextStep:
    """What an undo or a redo would do."""

    step: str
    """For `pi/undoRun` or `pi/redoRun`."""
    label: str
    """For a button, such as "Undo run" or "Redo reject"."""
    detail: str
    """Which run or reject, and how many files."""


class Stacks:
    def __init__(self, steps: list[StoredStep]) -> None:
        # By `Step.origin`. The last of each is the next.
        self.done: dict[str, StoredStep] = {}
        self.undone: dict[str, StoredStep] = {}
        # Undos or redos that a server began and did not live to finish.
        self.unfinished: list[Step] = []
        for stored in steps:
            self._add(stored)

    def next(self, kind: Literal["undo", "redo"]) -> StoredStep | None:
        return next(reversed((self.done if kind == "undo" else self.undone).values()), None)

    def find(self, origin: str) -> StoredStep | None:
        return self.done.get(origin) or self.undone.get(origin)

    def describe_next(self, kind: Literal["undo", "redo"]) -> NextStep | None:
        if not (stored := self.next(kind)):
            return None
        step = stored.step
        title = shortened(step.title, _TITLE_LENGTH)
        details = [f"“{title}”" if title and step.kind == "run" else title, counted(stored.files, "file")]
        if stored.uncovered:
            details.append("incomplete")
        noun = "reject" if step.kind == "reject" else "run"
        return NextStep(step.origin, f"{kind.title()} {noun}", ", ".join(filter(None, details)))

    def _add(self, stored: StoredStep) -> None:
        step = stored.step
        if not stored.is_finished:
            self.unfinished.append(step)
        elif step.target:
            # If the journal has dropped the run itself, its undo stands in for it.
            origin = self.done.pop(step.target, None) or self.undone.pop(step.target, None) or stored
            (self.undone if step.kind == "undo" else self.done)[step.target] = origin
        elif stored.first_change or stored.uncovered:
            self.done[step.id] = stored
        elif earlier := self.next("undo"):
            # A run that only made a commit has nothing to undo, but whoever undoes past it should know.
            self.done[earlier.step.origin] = earlier._replace(remarks=[*earlier.remarks, *stored.remarks])
