"""Diffs, merges and pending hunks."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.changes.pending import Pending, reverted
from bridge.workspace.diff import apply, diff, three_way_edits
from bridge.workspace.text import MergeConflict, merge, merge_edits, splice, to_bytes, to_lines

lines = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n"]), max_size=10)
files = st.tuples(lines, st.sampled_from(["", "end"])).map(lambda parts: ("".join(parts[0]) + parts[1]).encode())
BASE = [f"line {number}\n" for number in range(12)]
changes = st.dictionaries(st.integers(0, 11), st.sampled_from(["replace", "insert", "delete"]), max_size=4)


def changed(*sides):
    result = []
    for number, line in enumerate(BASE):
        owner, how = next(((owner, side[number]) for owner, side in sides if number in side), (None, None))
        new = f"{owner} {number}\n"
        result += {None: [line], "replace": [new], "insert": [line, new], "delete": []}[how]
    return to_bytes(result)


@given(lines, lines)
def test_a_diff_applies(old, new):
    assert apply(old, diff(old, new)) == new


@pytest.mark.parametrize("kinds", [3, 100_000])
def test_a_large_diff_applies(kinds):
    dice = random.Random(kinds)
    old = [f"{dice.randrange(kinds)}\n" for _ in range(5000)]
    new = [line for line in old for line in dice.choices([[line], [], ["new\n", line]], [98, 1, 1])[0]]
    edits = diff(old, new)
    assert apply(old, edits) == new
    assert sum(edit.end - edit.start + len(edit.lines) for edit in edits) < 1000


@given(files, files)
def test_a_change_to_an_unchanged_file_is_that_change(base, new):
    assert merge(base, new, base) == merge(base, new, new) == merge(base, base, new) == new


@given(files, files, files)
def test_a_merge_never_runs_two_lines_together(base, ours, theirs):
    try:
        merged = merge(base, ours, theirs)
    except MergeConflict:
        return
    assert {line.strip() for line in to_lines(merged)} <= {"a", "b", "c", "", "end"}


@given(changes, changes)
def test_a_merge_keeps_all_of_the_user_s_lines_or_refuses(pis, users):
    apart = all(abs(a - b) > 1 for a in pis for b in users)
    try:
        merged = merge(to_bytes(BASE), changed(("pi", pis)), changed(("user", users)))
    except MergeConflict:
        assert not apart
        return
    assert {line for line in to_lines(changed(("user", users))) if "user" in line} <= set(to_lines(merged))
    assert not apart or merged == changed(("pi", pis), ("user", users))


@given(changes, changes)
def test_undo_and_rejection_leave_exactly_the_user_s_changes(pis, users):
    users = {number: how for number, how in users.items() if all(abs(number - other) > 1 for other in pis)}
    pending, now = Pending(to_bytes(BASE), changed(("pi", pis))), changed(("pi", pis), ("user", users))
    assert reverted(*pending, now) == splice(now, list(pending.hunks(now).values())) == changed(("user", users))
    assert pending.hunks(now).keys() == pending.hunks(pending.last).keys()


@given(changes, st.sampled_from([b"\n", b"\r\n", b"\r"]), st.sampled_from([b"", b"\xef\xbb\xbf"]))
def test_a_merge_keeps_the_file_s_form(pis, ending, bom):
    def saved(data):
        return bom + data.replace(b"\n", ending)

    assert merge(to_bytes(BASE), changed(("pi", pis)), saved(to_bytes(BASE))) == saved(changed(("pi", pis)))


@given(lines, files, files, files, files)
def test_passing_over_shared_ends_changes_no_edit(head, base, ours, theirs, tail):
    versions = [to_bytes(head) + middle + tail for middle in (base, ours, theirs)]
    assert merge_edits(*versions) == three_way_edits(*map(to_lines, versions))


@given(*[st.lists(st.sampled_from(["a\n", "a\r\n", "b\r", "\n", "é"]), max_size=6).map(to_bytes)] * 4)
def test_edits_count_lines_however_they_end(head, old, new, tail):
    old, new = head + old + tail, head + new + tail
    assert apply(to_lines(old), merge_edits(old, new, old)) == to_lines(new)
