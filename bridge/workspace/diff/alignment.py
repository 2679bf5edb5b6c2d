"""Which lines two texts have in common: a longest common subsequence, by rapidfuzz.

rapidfuzz takes quadratic time and holds the GIL, which the event loop needs too. So it gets a long text one window
at a time. The result is then always a common subsequence, but may not be the longest.
"""

import bisect
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# Lines of each text in one call of rapidfuzz, which takes about 10 ms.
_WINDOW = 8192
# Where no line is unique, so many lines in a row often are.
_WIDE_ANCHOR = 16
_LONGEST_SLICE = 16384


class _Match(NamedTuple):
    old_start: int
    new_start: int
    length: int


def common_ends(a: Sequence[object], b: Sequence[object]) -> tuple[int, int]:
    """How many items two sequences share at the start, and how many more at the end."""
    most = min(len(a), len(b))
    head = equal_after(a, 0, b, 0, most)
    return head, equal_before(a, len(a), b, len(b), most - head)


def equal_after(a: Sequence[object], i: int, b: Sequence[object], j: int, most: int) -> int:
    """How many items in a row are equal from `a[i]` and `b[j]` on, up to `most`."""
    return _count_equal(most, lambda near, far: a[i + near : i + far] == b[j + near : j + far])


def equal_before(a: Sequence[object], i: int, b: Sequence[object], j: int, most: int) -> int:
    """How many items in a row are equal just before `a[i]` and `b[j]`, up to `most`."""
    return _count_equal(most, lambda near, far: a[i - far : i - near] == b[j - far : j - near])


def alignments(old: list[str], new: list[str]) -> Iterator[tuple[bytearray, bytearray]]:
    """One or a few equally short ways to change `old` into `new`. Each has a byte a line of each text: 1 if changed."""
    # Lines become numbers, because rapidfuzz would compare strings by their hashes alone.
    numbers: dict[str, int] = {}
    old_numbers = [numbers.setdefault(line, len(numbers)) for line in old]
    new_numbers = [numbers.get(line, -1) for line in new]
    # A line that only one text has cannot match. Without those, most edits leave nothing to search for.
    in_new = {number for number in new_numbers}  # noqa: C416 (set() would hold the GIL throughout)
    old_places = array("q", (place for place, number in enumerate(old_numbers) if number in in_new))
    new_places = array("q", (place for place, number in enumerate(new_numbers) if number >= 0))
    del numbers, in_new
    old_numbers = [old_numbers[place] for place in old_places]
    new_numbers = [new_numbers[place] for place in new_places]
    attempts = list(_attempts(old_numbers, new_numbers))
    longest = max(map(_length, attempts))
    for index, matches in enumerate(attempts):
        if _length(matches) == longest and matches not in attempts[:index]:
            removed, added = bytearray(b"\1") * len(old), bytearray(b"\1") * len(new)
            for old_start, new_start, length in matches:
                for offset in range(length):
                    removed[old_places[old_start + offset]] = added[new_places[new_start + offset]] = 0
            yield removed, added


def _count_equal(most: int, are_equal: Callable[[int, int], bool]) -> int:
    """Finds the first difference with slices that grow and then shrink, since they compare far faster than items."""
    count, step = 0, 1
    while count + step <= most and are_equal(count, count + step):
        count += step
        step = min(2 * step, _LONGEST_SLICE)
    while step := step // 2:
        if count + step <= most and are_equal(count, count + step):
            count += step
    return count


def _attempts(old: list[int], new: list[int]) -> Iterator[list[_Match]]:
    """Common subsequences, found in different ways.

    Patience diff comes first, because it keeps a function's name with its body, but a unique line that has moved
    misleads it. Of equally long ones, rapidfuzz finds another for each way round that it gets the texts.
    """
    possible = min(len(old), len(new))
    if old == new:
        yield [_Match(0, 0, possible)]
        return
    anchors = _anchors(old, new, 1)
    patience = _matches_around(old, new, anchors)
    yield patience
    is_long = len(old) * len(new) > _WINDOW**2
    if is_long and _length(patience) == possible:
        return
    plain = _matches_around(old, new, []) if anchors else patience
    yield plain
    if not is_long:
        yield _swapped(_matches_around(new, old, []))
        for matches in _matches_around(old[::-1], new[::-1], []), _swapped(_matches_around(new[::-1], old[::-1], [])):
            yield [_Match(len(old) - i - length, len(new) - j - length, length) for i, j, length in matches]
    elif possible - max(_length(patience), _length(plain)) > _WINDOW // 4:
        # Windows lose track of a block that has moved far.
        yield _matches_around(old, new, _anchors(old, new, _WIDE_ANCHOR))


def _swapped(matches: list[_Match]) -> list[_Match]:
    return [_Match(j, i, length) for i, j, length in matches]


def _matches_around(old: list[int], new: list[int], anchors: list[_Match]) -> list[_Match]:
    matches, previous = [], _Match(0, 0, 0)
    for anchor in [*anchors, _Match(len(old), len(new), 0)]:
        matches += [*_window_matches(old, new, previous, anchor), anchor]
        previous = anchor
    return matches


def _length(matches: list[_Match]) -> int:
    return sum(match.length for match in matches)


def _window_matches(old: list[int], new: list[int], after: _Match, before: _Match) -> Iterator[_Match]:
    """The matches between two others. Only a window's first half counts, as the rest depends on what follows it."""
    i, j = after.old_start + after.length, after.new_start + after.length
    while most := min(before.old_start - i, before.new_start - j):
        if length := equal_after(old, i, new, j, most):
            yield _Match(i, j, length)
            i, j = i + length, j + length
            continue
        # Imported here, so that start-up and simple edits are spared its 10 ms and 4 MB.
        from rapidfuzz.distance import Indel

        width = _WINDOW**2 // min(most, _WINDOW)
        old_end, new_end = min(i + width, before.old_start), min(j + width, before.new_start)
        is_last = (old_end, new_end) == (before.old_start, before.new_start)
        last = _Match((i + old_end + 1) // 2, (j + new_end + 1) // 2, 0)
        for block in Indel.editops(old[i:old_end], new[j:new_end]).as_matching_blocks():
            if block.size:
                last = _Match(i + block.a, j + block.b, block.size)
                yield last
                if not is_last and block.a + block.b + 2 * block.size >= width:
                    break
        if is_last:
            return
        i, j = last.old_start + last.length, last.new_start + last.length


def _anchors(old: list[int], new: list[int], width: int) -> list[_Match]:
    """Runs of `width` or more lines that occur once in each text: as many as are in the same order in both."""
    in_old, in_new = _unique_places(old, width), _unique_places(new, width)
    pairs = array("q")
    for key, i in in_old.items():
        if i >= 0 and i % width == 0 and (j := in_new.get(key, -1)) >= 0 and old[i : i + width] == new[j : j + width]:
            pairs.extend((i, j))
    old_starts, new_starts = pairs[::2], pairs[1::2]
    anchors: list[_Match] = []
    for index in _longest_rise(new_starts):
        i, j = old_starts[index], new_starts[index]
        last = anchors[-1] if anchors else _Match(-1, -1, 0)
        if (i, j) == (last.old_start + last.length, last.new_start + last.length):
            anchors[-1] = _Match(last.old_start, last.new_start, last.length + width)
        elif j >= last.new_start + last.length:
            anchors.append(_Match(i, j, width))
    return anchors


def _unique_places(lines: list[int], width: int) -> dict[int, int]:
    """Where each run of `width` lines starts, by its hash, or -1 if it occurs more than once."""
    places: dict[int, int] = {}
    for place in range(len(lines) - width + 1):
        key = lines[place] if width == 1 else hash(tuple(lines[place : place + width]))
        places[key] = -1 if key in places else place
    return places


def _longest_rise(numbers: Sequence[int]) -> Sequence[int]:
    """The indexes of a longest increasing subsequence."""
    lowest_ends: list[int] = []
    ranks = array("q")
    for number in numbers:
        rank = bisect.bisect_left(lowest_ends, number)
        lowest_ends[rank : rank + 1] = [number]
        ranks.append(rank)
    indexes = array("q")
    for index in reversed(range(len(numbers))):
        if ranks[index] == len(lowest_ends) - len(indexes) - 1:
            indexes.append(index)
    return indexes[::-1]
