"""Finding the stretches: the steps that pi took between a prompt and its answer, which fold into one line."""

from collections.abc import Iterator

from attrs import define

from bridge.base.naming import counted
from bridge.transcript.blocks import Block, Stretch
from bridge.transcript.transcript import Transcript

# Fewer take hardly more room than the line that would stand for them.
_FEWEST_STEPS = 3
# A longer text between two steps is an answer in its own right, and no remark on what comes next.
_LONGEST_REMARK = 600


@define
class _Member:
    block: Block
    # In milliseconds since 1970, as pi stores them. Zero if it is not known.
    began: int
    ended: int


class Stretches:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # What the model has said and done since the last prompt, by the id of its block.
        self._members: dict[str, _Member] = {}

    def add(self, block: Block, time: int) -> None:
        self._members[block.id] = _Member(block, time, time)

    def note_result(self, time: int) -> None:
        """All that the latest message began has taken until now."""
        if self._members:
            next(reversed(self._members.values())).ended = time

    def finish(self) -> None:
        """Fold what there is. Doing so in the middle of a run would move what the user is reading."""
        for members in self._runs_of_steps():
            steps = [member.block for member in members if member.block.kind == "tool"]
            if len(steps) >= _FEWEST_STEPS:
                folded = [member.block.id for member in members if not _stays_in_view(member.block)]
                steps[-1].stretch = Stretch(_summary(steps, members), [member.block.id for member in members], folded)
                self._transcript.put(steps[-1])
        self._members = {}

    def _runs_of_steps(self) -> Iterator[list[_Member]]:
        """Each ends with a step, so what follows the last one is the answer."""
        members: list[_Member] = []
        remarks: list[_Member] = []
        for member in self._members.values():
            if member.block.kind == "tool":
                members += [*remarks, member]
                remarks = []
            elif member.block.kind == "text" and len(member.block.body) > _LONGEST_REMARK:
                yield members
                members, remarks = [], []
            else:
                remarks.append(member)
        yield members


def _stays_in_view(block: Block) -> bool:
    return block.status == "failed" or bool(block.detail)


def _summary(steps: list[Block], members: list[_Member]) -> str:
    parts = [counted(len(steps), "step")]
    if edits := [step for step in steps if step.added is not None]:
        added, removed = sum(edit.added or 0 for edit in edits), sum(edit.removed or 0 for edit in edits)
        parts.append(f"{counted(len({edit.uri for edit in edits}), 'file')} +{added} −{removed}")
    if failed := sum(step.status == "failed" for step in steps):
        parts.append(f"{failed} failed")
    began = min((member.began for member in members if member.began), default=0)
    if began and (seconds := round((max(member.ended for member in members) - began) / 1000)) > 0:
        parts.append(f"{seconds} s" if seconds < 90 else f"{round(seconds / 60)} min")
    return " · ".join(parts)
