"""The two-way diff: the edits that turn one text into another.

Among repeated lines, an insertion or deletion can slide up or down and still give the same text. Each is put in
one canonical place, so that the same change makes the same edit whatever else has changed.
"""

import re
from collections.abc import Sequence

from bridge.workspace.diff.alignment import alignments, common_ends, equal_after, equal_before
from bridge.workspace.diff.edits import Edit, Lines

# The start and end of some changed lines in a row, in one of the two texts.
_Run = tuple[int, int]
_CHANGED = re.compile(b"\1+")


def diff(old: Lines, new: Lines) -> list[Edit]:
    """The edits that turn `old` into `new`, each where a person would expect it."""
    return natural_edits(old, lowest_edits(old, new))


def lowest_edits(old: Lines, new: Lines) -> list[Edit]:
    """The edits that turn `old` into `new`, each as far down as it slides, unless it can join another.

    That is where git's merge has them too.
    """
    return shortest_diffs(old, new)[0]


def shortest_diffs(old: Lines, new: Lines) -> list[list[Edit]]:
    """One or a few choices for `lowest_edits` that change equally many lines, those with the fewest edits first."""
    head, tail = common_ends(old, new)
    diffs = []
    for flags in alignments(old[head : len(old) - tail], new[head : len(new) - tail]):
        removed, added = ([(head + run.start(), head + run.end()) for run in _CHANGED.finditer(side)] for side in flags)
        diffs.append(_edits(old, new, removed, added))
    return sorted(diffs, key=len)


def natural_edits(old: Lines, lowest: Sequence[Edit]) -> list[Edit]:
    """The same change, with each insertion and deletion slid up to where it is most like a whole block of code."""
    edits: list[Edit] = []
    for edit in lowest:
        if edit.size == abs(edit.growth):
            block = edit.lines or old[edit.start : edit.end]
            room = edit.start - (edits[-1].end + 1 if edits else 0)
            most = equal_before(old, edit.start, block, len(block), min(room, len(block) - 1))
            up = min(range(most + 1), key=lambda up: _awkwardness(block[-up], block[-up - 1]))
            edit = Edit(edit.start - up, edit.end - up, edit.lines[-up:] + edit.lines[:-up])
        edits.append(edit)
    return edits


def _edits(old: Lines, new: Lines, removed: list[_Run], added: list[_Run]) -> list[Edit]:
    removed = _slid_down(old, removed, added)
    added = _slid_down(new, added, removed)
    removed_at, added_at = _by_unchanged_lines(removed), _by_unchanged_lines(added)
    edits, removed_so_far = [], 0
    for unchanged in sorted(removed_at.keys() | added_at.keys()):
        start, end = removed_at.get(unchanged, (unchanged + removed_so_far,) * 2)
        new_start, new_end = added_at.get(unchanged, (0, 0))
        edits.append(Edit(start, end, new[new_start:new_end]))
        removed_so_far += end - start
    return edits


def _awkwardness(first: str, last: str) -> tuple[bool, int, int]:
    """Ranks a block by its first and last lines. The best starts at the left, and ends blank or else at the left."""
    return first.isspace(), _indentation(first), _indentation(last)


def _indentation(line: str) -> int:
    return -1 if line.isspace() else len(line) - len(line.lstrip())


def _by_unchanged_lines(runs: list[_Run]) -> dict[int, _Run]:
    """Each run by how many unchanged lines precede it. Runs of two texts with the same count are one replacement."""
    found, changed = {}, 0
    for start, end in runs:
        found[start - changed] = (start, end)
        changed += end - start
    return found


def _slid_down(lines: Lines, runs: list[_Run], other_runs: list[_Run]) -> list[_Run]:
    """Joins the runs that can slide together. Each ends at its lowest place, or its lowest across from another run."""
    across = _by_unchanged_lines(other_runs)
    above: list[_Run] = []
    below, changed_above = runs[::-1], 0
    while below:
        start, end = below.pop()
        ceiling, floor = above[-1][1] if above else 0, below[-1][0] if below else len(lines)
        up = equal_before(lines, start, lines, end, start - ceiling)
        down = equal_after(lines, start, lines, end, floor - end)
        if above and start - up == ceiling:
            joined_start, joined_end = above.pop()
            changed_above -= joined_end - joined_start
            below.append((joined_start, end - up))
        elif below and end + down == floor:
            below.append((start + down, below.pop()[1]))
        else:
            shift = next((n for n in range(down, -up - 1, -1) if start + n - changed_above in across), down)
            above.append((start + shift, end + shift))
            changed_above += end - start
    return above
