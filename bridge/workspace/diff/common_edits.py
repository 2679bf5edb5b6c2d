"""Finds the edits that both sides of a merge have, so that they are made once.

Equal edits are easy. But a user who pastes pi's function and changes the line above has one larger edit, which
holds pi's. Such an edit is made in the base before the merge, where it is then no side's change.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from bridge.workspace.diff.edits import Edit, Lines, apply, line_by_line, touching
from bridge.workspace.diff.two_way import lowest_edits, shortest_diffs

# Each trial takes two diffs. Lines that need more than so many are a conflict.
_MOST_TRIALS = 32


class Sides(NamedTuple):
    """A base, and each side's edits to it."""

    base: Lines
    ours: list[Edit]
    theirs: list[Edit]


def most_alike(base: Lines, our_text: Lines, their_text: Lines) -> Sides:
    """Each side's edits. Where a side has several shortest diffs, the pair with the fewest unequal edits is taken."""
    pairs = product(shortest_diffs(base, our_text), shortest_diffs(base, their_text))
    return min((Sides(base, *pair) for pair in pairs), key=lambda sides: sum(map(len, _unequal(sides))))


def lines_new_on_both(sides: Sides) -> set[str]:
    """The lines with words that both sides add and the base lacks. They are the sign of an edit in common."""
    lines = _added(sides.ours).keys() & _added(sides.theirs).keys()
    if lines:
        lines -= {line for line in sides.base if line in lines}
    return {line for line in lines if _has_words(line)}


def without_common_edits(sides: Sides, new_on_both: set[str]) -> Sides | None:
    """The same two texts, from a base that has their common edits. None if something might still be made twice."""
    our_text, their_text = apply(sides.base, sides.ours), apply(sides.base, sides.theirs)
    trials_left = _MOST_TRIALS
    while True:
        candidates = list(islice(_candidates(sides, new_on_both), trials_left + 1))
        trials_left -= len(candidates)
        if trials_left < 0:
            return None
        trials = ((edit, most_alike(apply(sides.base, [edit]), our_text, their_text)) for edit in candidates)
        nearer = [trial for edit, trial in trials if _both_have(edit, sides, trial, new_on_both)]
        if not nearer:
            return None if _might_double(sides, new_on_both) else sides
        sides = min(nearer, key=lambda trial: _size(trial.ours + trial.theirs))


def _candidates(sides: Sides, new_on_both: set[str]) -> Iterator[Edit]:
    """Each side's edits, and parts of them, that the other side may have too."""
    base, (ours, theirs) = sides.base, _unequal(sides)
    for edits, others in ((ours, theirs), (theirs, ours)):
        added, removed = _added(others), Counter(line for other in others for line in base[other.start : other.end])
        present = Counter(line for line in apply(base, others)) if new_on_both else added
        growths = {other.growth for other in others}
        shortens = any(growth < 0 for growth in growths)
        pairs = list(touching(edits, others))
        near = {edit.start for edit, _ in pairs}
        # To delete a line and to rewrite it are not the same change.
        rewritten = {a.start for a, b in pairs if (a.lines or b.lines) and a.start < b.end and b.start < a.end}
        for edit in edits:
            may_delete = shortens and edit.growth < 0 and edit.start not in rewritten
            if not may_delete and added.keys().isdisjoint(edit.lines):
                continue
            for part in _parts(base, edit):
                if not new_on_both.isdisjoint(part.lines):
                    is_candidate = _holds(present, part.lines)
                elif part.lines or may_delete:
                    # With no new words to go by, an edit that is apart from the others must be as long as one.
                    is_candidate = (edit.start in near or edit.growth in growths) and _holds(added, part.lines)
                else:
                    is_candidate = False
                if is_candidate and _holds(removed, base[part.start : part.end]):
                    yield part


def _holds(counts: Counter[str], lines: Lines) -> bool:
    return all(line in counts for line in lines) and all(n <= counts[line] for line, n in Counter(lines).items())


def _parts(base: Lines, edit: Edit) -> Iterator[Edit]:
    """An edit, and the smaller ones that it may be made of."""
    yield edit
    start, end, lines, _ = edit
    if edit.growth == 0 and len(lines) > 1:
        yield from line_by_line(base, [edit])
    elif edit.growth > 0 and end > start:
        yield Edit(start, start, lines[: edit.growth])
        yield Edit(end, end, lines[-edit.growth :])
    elif edit.growth < 0 and lines:
        yield Edit(start, start - edit.growth, [])
        yield Edit(end + edit.growth, end, [])


def _both_have(edit: Edit, before: Sides, after: Sides, new_on_both: set[str]) -> bool:
    """Whether making an edit in the base has brought it nearer to both texts.

    Each diff should shrink by the edit's size. It shrinks less if it had paired the edit's blanks and brackets with
    others, so it is enough that it does not grow, adds the new lines no more, and keeps all the others.
    """
    pairs = ((before.ours, after.ours), (before.theirs, after.theirs))
    least_gain = min(_size(old) - _size(new) for old, new in pairs)
    if least_gain >= edit.size:
        return True
    end = edit.start + len(edit.lines)
    if any(max(other.start, edit.start) < min(other.end, end) for other in after.ours + after.theirs):
        return False
    new_lines = Counter(line for line in edit.lines if line in new_on_both)
    return least_gain >= 0 and bool(new_lines) and all(new_lines <= _added(old) - _added(new) for old, new in pairs)


def _might_double(sides: Sides, new_on_both: set[str]) -> bool:
    """Whether unequal edits add the same words: next to each other, or where the two texts agree with each other."""
    ours, theirs = _unequal(sides)
    for one, other in touching(ours, theirs):
        if one.growth > 0 and other.growth > 0 and any(map(_has_words, set(one.lines).intersection(other.lines))):
            return True
    our_lines = _added(ours)
    suspects = new_on_both.intersection(our_lines, _added(theirs))
    if not suspects:
        return False
    only_ours = _added(lowest_edits(apply(sides.base, sides.theirs), apply(sides.base, sides.ours)))
    return any(only_ours[line] < our_lines[line] for line in suspects)


def _unequal(sides: Sides) -> tuple[list[Edit], list[Edit]]:
    """Each side's edits, without those that the other has exactly, which the merge makes once anyway."""
    ours, theirs = ({edit.start: edit for edit in edits} for edits in (sides.ours, sides.theirs))
    return [e for e in sides.ours if e != theirs.get(e.start)], [e for e in sides.theirs if e != ours.get(e.start)]


def _added(edits: list[Edit]) -> Counter[str]:
    return Counter(line for edit in edits for line in edit.lines)


def _size(edits: list[Edit]) -> int:
    return sum(edit.size for edit in edits)


def _has_words(line: str) -> bool:
    return any(character.isalnum() for character in line)
