"""Diffs, merges and pending hunks."""

import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.changes.pending import Pending, reverted
from bridge.workspace.diff import Edit, apply, diff, three_way_edits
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


@given(lines, lines)
def test_a_diff_changes_as_few_lines_as_can_be(old, new):
    common = [0] * (len(new) + 1)
    for line in old:
        above = list(common)
        for n, other in enumerate(new):
            common[n + 1] = above[n] + 1 if line == other else max(common[n], above[n + 1])
    assert sum(edit.size for edit in diff(old, new)) == len(old) + len(new) - 2 * common[-1]


@pytest.mark.parametrize("kinds", [3, 100_000])
def test_a_block_that_moves_far_in_a_long_file_is_all_that_changes(kinds):
    dice = random.Random(kinds)
    old = [f"{dice.randrange(kinds)}\n" for _ in range(60_000)]
    new = old[10_000:] + old[:10_000]
    edits = diff(old, new)
    assert apply(old, edits) == new
    assert sum(edit.size for edit in edits) <= 20_000


def test_scattered_changes_to_a_long_repetitive_file_stay_small():
    dice = random.Random(0)
    old = [f"{dice.randrange(3)}\n" for _ in range(40_000)]
    new = [line for number, line in enumerate(old) if number % 100]
    edits = diff(old, new)
    assert apply(old, edits) == new
    assert sum(edit.size for edit in edits) == 400


def test_two_lines_inserted_into_repeated_records_are_a_diff_of_two_lines():
    old = ["{\n", '  "ok": true\n', "},\n"] * 300
    new = [*old[:4], old[1], *old[4:892], old[1], *old[892:]]
    assert diff(old, new) == [Edit(5, 5, [old[1]]), Edit(893, 893, [old[1]])]


@pytest.mark.parametrize(
    "block",
    [
        "@cached\ndef NAME():\n    return None\n\n\n",
        "/**\n * NAME\n */\nfunction NAME() {\n}\n\n",
        '  {\n    "id": "NAME",\n    "ok": true\n  },\n',
    ],
)
def test_an_inserted_or_deleted_block_is_shown_whole(block):
    a, b, c = (to_lines(block.replace("NAME", name).encode()) for name in "abc")
    assert diff(a + c, a + b + c) == [Edit(len(a), len(a), b)]
    assert diff(a + b + c, a + c) == [Edit(len(a), len(a + b), [])]
    assert merge_edits(*map(to_bytes, (a + b + c, a + c, a + b + c))) == [Edit(len(a), len(a + b), [])]


def test_a_one_line_edit_does_not_load_rapidfuzz():
    script = """if True:
        import sys
        from bridge.workspace.text import merge
        assert merge(b"a\\nb\\nc\\n", b"A\\nb\\nc\\n", b"a\\nb\\nC\\n") == b"A\\nb\\nC\\n"
        print("rapidfuzz" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(("pis", "users"), [(b"a\nB\nc\n", b"a\nc\n"), (b"a\nc\n", b"a\nb and c\n")])
def test_a_line_that_one_side_deletes_and_the_other_rewrites_is_a_conflict(pis, users):
    with pytest.raises(MergeConflict):
        merge(b"a\nb\nc\n", pis, users)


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
    above, below = (b"".join(b"%d %s\n" % (n, filler * 1000) for n in range(20)) for filler in (b".", b"-"))
    versions = [above + to_bytes(head) + middle + tail + below for middle in (base, ours, theirs)]
    assert merge_edits(*versions) == three_way_edits(*map(to_lines, versions))


@given(*[st.lists(st.sampled_from(["a\n", "a\r\n", "b\r", "\n", "é"]), max_size=6).map(to_bytes)] * 4)
def test_edits_count_lines_however_they_end(head, old, new, tail):
    far = (b"." * 1000 + b"\r\n" + head) * 20
    old, new = far + old + tail + far, far + new + tail + far
    assert apply(to_lines(old), merge_edits(old, new, old)) == to_lines(new)
