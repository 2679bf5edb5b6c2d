"""Line diffs, and carrying a change over to a text that has moved on. Merge, undo and review all use it."""

import bisect
import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Lines = list[str]

# difflib is quadratic at best. Regions with more pairs of lines are first cut at lines that occur once.
_DIFFLIB_PAIRS = 40_000
_ANCHOR_WIDTHS = (1, 4, 16)
_STRIDES = (4096, 256, 16, 1)


class Edit(NamedTuple):
    """Replace the lines from `start` up to `end`."""

    start: int
    end: int
    lines: Lines
    # Set when the edit would overwrite someone else's change: the lines that it expected to find.
    expected: Lines | None = None

    @property
    def is_conflict(self) -> bool:
        return self.expected is not None

    @property
    def growth(self) -> int:
        return len(self.lines) - (self.end - self.start)

    def moved(self, lines: int) -> "Edit":
        return self._replace(start=self.start + lines, end=self.end + lines)


def diff(old: Lines, new: Lines) -> list[Edit]:
    edits = []
    regions = [(0, old, new)]
    while regions:
        offset, before, after = regions.pop()
        head, tail = common_ends(before, after)
        before, after = before[head : len(before) - tail], after[head : len(after) - tail]
        offset += head
        if len(before) * len(after) <= _DIFFLIB_PAIRS:
            opcodes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
            edits += [Edit(offset + a, offset + b, after[c:d]) for op, a, b, c, d in opcodes if op != "equal"]
        elif anchors := next(filter(None, (_anchors(before, after, width) for width in _ANCHOR_WIDTHS)), None):
            a = c = 0
            for b, d in [*anchors, (len(before), len(after))]:
                if b > a or d > c:
                    regions.append((offset + a, before[a:b], after[c:d]))
                a, c = b + 1, d + 1
        else:
            whole = Edit(offset, offset + len(before), after)
            edits += _line_by_line([whole], old)
    return _joined(sorted(edits), old)


def apply(lines: Lines, edits: Sequence[Edit]) -> Lines:
    result: Lines = []
    position = 0
    for edit in edits:
        result += lines[position : edit.start]
        result += edit.lines
        position = edit.end
    return result + lines[position:]


def three_way_edits(base: Lines, changed: Lines, onto: Lines) -> list[Edit]:
    """The edits that make in `onto` the change from `base` to `changed`. What it has is left out."""
    ours = diff(base, changed)
    if onto == base:
        return ours
    edits = []
    shift = 0
    for start, end, wanted, theirs in _groups(_line_by_line(ours, base), _line_by_line(diff(base, onto), base)):
        growth = sum(edit.growth for edit in theirs)
        if wanted:
            lines = apply(base[start:end], [edit.moved(-start) for edit in wanted])
            edit = Edit(start + shift, end + shift + growth, lines, base[start:end] if theirs else None)
            if onto[edit.start : edit.end] != lines:
                edits.append(edit)
        shift += growth
    return _joined([_terminated(edit, onto) for edit in edits], onto)


def unified(lines: Lines, edits: Sequence[Edit], context: int = 3) -> str:
    """The hunks of a unified diff, with no file header."""
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    rows = []
    shift = 0
    for group in groups:
        start, end = max(group[0].start - context, 0), min(group[-1].end + context, len(lines))
        growth = sum(edit.growth for edit in group)
        rows.append(f"@@ -{start + 1},{end - start} +{start + shift + 1},{end - start + growth} @@")
        for edit in group:
            rows += [f" {line}" for line in lines[start : edit.start]]
            rows += [f"-{line}" for line in lines[edit.start : edit.end]]
            rows += [f"+{line}" for line in edit.lines]
            start = edit.end
        rows += [f" {line}" for line in lines[start:end]]
        shift += growth
    return "\n".join(row.removesuffix("\n") for row in rows)


def common_ends(a: Sequence[object], b: Sequence[object]) -> tuple[int, int]:
    """How many items two sequences share at the start, and how many more at the end."""
    most = min(len(a), len(b))
    head = _shared(most, lambda start, end: a[start:end] == b[start:end])
    return head, _shared(most - head, lambda n, m: a[len(a) - m : len(a) - n] == b[len(b) - m : len(b) - n])


def _shared(most: int, is_same: Callable[[int, int], bool]) -> int:
    """Slices are compared far faster than items."""
    count = 0
    for stride in _STRIDES:
        while count + stride <= most and is_same(count, count + stride):
            count += stride
    return count


def _anchors(old: Lines, new: Lines, width: int) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of lines that start `width` lines found once in each."""
    old_keys, new_keys = (list(zip(*(side[n:] for n in range(width)), strict=False)) for side in (old, new))
    in_old, in_new = Counter(old_keys), Counter(new_keys)
    place = {key: index for index, key in enumerate(new_keys) if in_new[key] == 1 and in_old[key] == 1}
    pairs = [(index, place[key]) for index, key in enumerate(old_keys) if key in place]
    ends: list[int] = []
    lengths = []
    for _, position in pairs:
        length = bisect.bisect_left(ends, position)
        ends[length : length + 1] = [position]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _line_by_line(edits: list[Edit], base: Lines) -> list[Edit]:
    """Split replacements of equal length, so that neighbouring lines do not clash with each other."""
    split = []
    for edit in edits:
        if edit.growth:
            split.append(edit)
        else:
            split += [Edit(n, n + 1, [line]) for n, line in enumerate(edit.lines, edit.start) if line != base[n]]
    return split


def _groups(ours: list[Edit], theirs: list[Edit]) -> Iterator[tuple[int, int, list[Edit], list[Edit]]]:
    """Regions of the base, each with the edits of both sides that overlap in it."""
    tagged = sorted((edit.start, edit.end, side, edit) for side in (0, 1) for edit in (ours, theirs)[side])
    index = 0
    while index < len(tagged):
        start, end = tagged[index][:2]
        sides: tuple[list[Edit], list[Edit]] = ([], [])
        while index < len(tagged) and (tagged[index][0] < end or tagged[index][:2] == (start, end)):
            _, edit_end, side, edit = tagged[index]
            sides[side].append(edit)
            end = max(end, edit_end)
            index += 1
        yield start, end, *sides


def _terminated(edit: Edit, onto: Lines) -> Edit:
    """Only the last line of a text may lack its line break, or two lines would run together."""
    if edit.lines and not edit.lines[-1].endswith("\n") and edit.end < len(onto):
        return edit._replace(lines=[*edit.lines[:-1], edit.lines[-1] + "\n"])
    if onto and edit.start == len(onto) and not onto[-1].endswith("\n"):
        expected = [onto[-1] + "\n", *(edit.expected or [])]
        return Edit(edit.start - 1, edit.end, [expected[0], *edit.lines], expected)
    return edit


def _joined(edits: list[Edit], lines: Lines) -> list[Edit]:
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
