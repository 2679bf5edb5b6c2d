"""The three-way merge: make the change from a base to one text in another text, which has changes of its own.

"Ours" is the change to make, and "theirs" what the other text has. Unlike git's merge, this one takes changes to
neighbouring lines, since a user often types right next to what pi writes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from bridge.workspace.diff.alignment import equal_after, equal_before
from bridge.workspace.diff.common_edits import Sides, lines_new_on_both, most_alike, without_common_edits
from bridge.workspace.diff.edits import Edit, Lines, apply, line_by_line, touching
from bridge.workspace.diff.two_way import diff, natural_edits


class _Region(NamedTuple):
    """Some lines of the base, and each side's edits to them, counted from `start`."""

    start: int
    base: Lines
    ours: list[Edit]
    theirs: list[Edit]


def three_way_edits(base: Lines, changed: Lines, onto: Lines) -> list[Edit]:
    """The edits that make in `onto` the change from `base` to `changed`. What `onto` has already is left out."""
    if onto == base:
        return diff(base, changed)
    if changed in (base, onto):
        return []
    sides = most_alike(base, changed, onto)
    new_on_both = lines_new_on_both(sides)
    edits = []
    shift = 0
    for region in _regions(sides, new_on_both):
        edits += [edit.moved(region.start + shift) for edit in _merged(region, new_on_both)]
        shift += _growth(region.theirs)
    return _joined([_with_line_breaks(edit, onto) for edit in edits], onto)


def _regions(whole: Sides, new_on_both: set[str]) -> Iterator[_Region]:
    """Parts of the base that can be merged one by one, because no edit can slide far enough to touch another part."""
    base, ours, theirs = whole
    spans = []
    for side, edits in enumerate((ours, theirs)):
        for start, end, edit in _slide_spans(base, edits):
            # The other side's diff may have put the same new lines a little way off, if it matched blanks otherwise.
            margin = 0 if new_on_both.isdisjoint(edit.lines) else len(edit.lines) - 1
            spans.append((max(start - margin, 0), end + margin, edit, side))
    spans.sort()
    index = 0
    while index < len(spans):
        start, end = spans[index][:2]
        sides: tuple[list[Edit], list[Edit]] = ([], [])
        while index < len(spans) and spans[index][0] <= end:
            _, span_end, edit, side = spans[index]
            sides[side].append(edit.moved(-start))
            end = max(end, span_end)
            index += 1
        yield _Region(start, base[start:end], sorted(sides[0]), sorted(sides[1]))


def _slide_spans(base: Lines, edits: list[Edit]) -> Iterator[tuple[int, int, Edit]]:
    """Each edit, after the start and end of the lines over which its surplus of added or removed lines can slide."""
    for index, edit in enumerate(edits):
        up = down = 0
        if count := abs(edit.growth):
            block = edit.lines if edit.growth > 0 else base[edit.start : edit.end]
            room_above = edit.start - (edits[index - 1].end if index else 0)
            room_below = (edits[index + 1].start if index + 1 < len(edits) else len(base)) - edit.end
            up = equal_before(base, edit.start, block, count, min(count, room_above))
            if up == count:
                up += equal_before(base, edit.start - count, base, edit.start, room_above - count)
            down = equal_after(base, edit.end, block, len(block) - count, min(count, room_below))
            if down == count:
                down += equal_after(base, edit.end + count, base, edit.end, room_below - count)
        yield edit.start - up, edit.end + down, edit


def _merged(region: _Region, new_on_both: set[str]) -> list[Edit]:
    """The edits that make our change in their version of a region."""
    _, base, ours, theirs = region
    if not ours or not theirs:
        return natural_edits(base, ours)
    our_text, their_text = apply(base, ours), apply(base, theirs)
    if our_text == their_text:
        return []
    separate = without_common_edits(Sides(base, ours, theirs), new_on_both)
    if separate is None:
        start, below = min(ours[0].start, theirs[0].start), len(base) - max(ours[-1].end, theirs[-1].end)
        lines, expected = our_text[start : len(our_text) - below], base[start : len(base) - below]
        return [Edit(start, len(their_text) - below, lines, expected)]
    base, ours, theirs = separate
    if any(touching(ours, theirs)):
        # Which neighbour a line belongs to now matters, and the natural places are the best guess at it.
        ours, theirs = natural_edits(base, ours), natural_edits(base, theirs)
    return list(_carried_over(base, line_by_line(base, ours), line_by_line(base, theirs)))


def _carried_over(base: Lines, ours: list[Edit], theirs: list[Edit]) -> Iterator[Edit]:
    """Our edits, at their places in their text. Those that overlap edits of theirs become conflicts."""
    tagged = sorted((edit.start, edit.end, side, edit) for side, edits in enumerate((ours, theirs)) for edit in edits)
    index = shift = 0
    while index < len(tagged):
        start, end = tagged[index][:2]
        sides: tuple[list[Edit], list[Edit]] = ([], [])
        while index < len(tagged) and (tagged[index][0] < end or tagged[index][:2] == (start, end)):
            _, edit_end, side, edit = tagged[index]
            sides[side].append(edit.moved(-start))
            end = max(end, edit_end)
            index += 1
        original = base[start:end]
        our_lines, their_lines = apply(original, sides[0]), apply(original, sides[1])
        if sides[0] and our_lines != their_lines:
            yield Edit(start + shift, start + shift + len(their_lines), our_lines, original if sides[1] else None)
        shift += _growth(sides[1])


def _growth(edits: list[Edit]) -> int:
    return sum(edit.growth for edit in edits)


def _with_line_breaks(edit: Edit, onto: Lines) -> Edit:
    """The edit, with a line break wherever two lines would run together. Only a text's last line may lack one."""
    if edit.lines and not edit.lines[-1].endswith("\n") and edit.end < len(onto):
        return edit._replace(lines=[*edit.lines[:-1], edit.lines[-1] + "\n"])
    if onto and edit.start == len(onto) and not onto[-1].endswith("\n"):
        expected = [onto[-1] + "\n", *(edit.expected or [])]
        return Edit(edit.start - 1, edit.end, [expected[0], *edit.lines], expected)
    return edit


def _joined(edits: list[Edit], lines: Lines) -> list[Edit]:
    """Makes one edit of those that touch, which is a conflict if any of them is. A person sees them as one hunk."""
    runs: list[list[Edit]] = []
    for edit in edits:
        if runs and edit.start <= runs[-1][-1].end:
            runs[-1].append(edit)
        else:
            runs.append([edit])
    joined = []
    for run in runs:
        expected = None
        if any(edit.is_conflict for edit in run):
            parts = (lines[e.start : e.end] if e.expected is None else e.expected for e in run)
            expected = [line for part in parts for line in part]
        joined.append(Edit(run[0].start, run[-1].end, [line for e in run for line in e.lines], expected))
    return joined
