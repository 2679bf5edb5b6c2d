"""Seeded three-way merges of code-like files, against the intended text and against `git merge-file`."""

import random
import subprocess

import pytest

from bridge.workspace.text import MergeConflict, merge, to_bytes, to_lines

OWNERS = ["pi user", "both user", "both pi user", "pi user pi user both"]


def function(dice, name):
    """Like real code, it has lines of its own among lines that every function has."""
    body = [
        dice.choice([f"    {name}_{n}()\n", f"    {name}_{n}()\n", "    log()\n"]) for n in range(dice.randint(0, 3))
    ]
    return dice.choice(
        [
            [f"def {name}():\n", *body, "    return None\n", "\n", "\n"],
            ["@cached\n", f"def {name}():\n", *body, "    return None\n", "\n"],
            [f"function {name}() {{\n", *body, "}\n", "\n"],
            ["{\n", f'  "id": "{name}",\n', '  "active": true\n', "},\n"],
        ]
    )


def random_case(dice, owners):
    """A base, and one change for each owner as (start, end, lines, owner). No two overlap or start at one line."""
    functions = [function(dice, f"f{n}") for n in range(dice.randint(2, 6))]
    base = [line for lines in functions for line in lines]
    starts = [sum(map(len, functions[:n])) for n in range(len(functions) + 1)]
    changes = []
    for number, owner in enumerate(owners):
        name, at, n = f"{owner}{number}", dice.randrange(len(base)), dice.randrange(len(functions))
        start, end, lines = dice.choice(
            [
                (starts[n + 1], starts[n + 1], function(dice, name)),
                (starts[n], starts[n], function(dice, name)),
                (starts[n], starts[n + 1], []),
                (at, at, [f"    {name}()\n"]),
                (at, at + 1, [f"    {name}()\n"]),
                (at, at + 1, [f"    {name}()\n", f"    {name}_more()\n"]),
                (at, at + 1, []),
            ]
        )
        if all(start != other[0] and (end <= other[0] or other[1] <= start) for other in changes):
            changes.append((start, end, lines, owner))
    return base, sorted(changes)


def versions(base, changes):
    """The base, pi's text, the user's text and the intended merge."""
    texts = []
    for owners in ([], ["pi", "both"], ["user", "both"], ["pi", "user", "both"]):
        lines = list(base)
        for start, end, new, owner in reversed(changes):
            if owner in owners:
                lines[start:end] = new
        texts.append(to_bytes(lines))
    return texts


def merged(base, pis, users):
    try:
        return merge(base, pis, users)
    except MergeConflict:
        return None


def merged_by_git(folder, base, pis, users):
    for name, text in (("base", base), ("pi", pis), ("user", users)):
        (folder / name).write_bytes(text)
    result = subprocess.run(["git", "merge-file", "-p", "user", "base", "pi"], cwd=folder, capture_output=True)
    assert result.stderr == b""
    return None if result.returncode else result.stdout


def cases(owners, count):
    return (random_case(random.Random(seed), owners.split()) for seed in range(count))


@pytest.mark.parametrize("owners", OWNERS)
def test_where_git_merges_to_the_intended_text_so_do_we(tmp_path, long, owners):
    count, compared = 3000 if long else 150, 0
    for case in cases(owners, count):
        *texts, intended = versions(*case)
        if merged_by_git(tmp_path, *texts) == intended:
            assert merged(*texts) == intended, case
            compared += 1
    assert compared > count / 2


@pytest.mark.parametrize("owners", OWNERS)
def test_no_new_line_is_doubled_or_lost_however_close_the_changes(long, owners):
    count, clean = 3000 if long else 300, 0
    for case in cases(owners, count):
        *texts, intended = versions(*case)
        if (result := merged(*texts)) is not None:
            new_lines = [line for line in to_lines(intended) if any(owner in line for owner in ("pi", "user", "both"))]
            assert [to_lines(result).count(line) for line in new_lines] == [1] * len(new_lines), case
            clean += 1
    assert clean > count * 0.9


def test_a_function_that_both_sides_add_is_there_once_whichever_other_line_is_changed(long):
    for seed in range(300 if long else 20):
        dice = random.Random(seed)
        above, pasted, below = (function(dice, name) for name in ("above", "pasted", "below"))
        for number, line in enumerate(above + below):
            if line in pasted:
                continue  # A change to it could as well be a change to the pasted function.
            for owner in ("pi", "user"):
                changes = [(len(above), len(above), pasted, "both"), (number, number + 1, ["    typed()\n"], owner)]
                *texts, intended = versions(above + below, sorted(changes))
                assert merged(*texts) == intended, (above, pasted, below, number)
