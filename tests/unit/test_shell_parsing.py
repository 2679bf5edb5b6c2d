"""A script's simple commands, compared with what bash runs."""

import random
import shutil
import subprocess
import sys

import pytest

from bridge.shell.parse import MOST_CHARACTERS, parse
from bridge.shell.reader import MOST_DEPTH
from bridge.shell.script import Assignment, Redirection
from bridge.shell.words import Word

# No program can be found, so bash runs nothing, and reports each command's words instead.
REPORTER = (
    r"""PATH=/nonexistent; exec 9>>"$1"; command_not_found_handle() { printf '%s\37' "$@" $'\36' >&9; }; eval "$2" """
)
PIECES = [
    "p", "q", "p ", "q ", " a", " -b", " ", " ", " ", "\t", "\n", "; ", " && ", " | ", "(", ")", "{ ", "; }", "{", "}",
    "'", '"', "'c d'", '"e f"', "''", "\\", "\\\n", " \\\n", "\\ ", '\\"', "\\'", "$", "#", " #", "=", ",", "é",
    "\xa0", "$v", '"$v"', "${v}", "$(q a)", '"$(q)"', "$(", "`", "*", "[", "]", "!", "! ", "1", "2", "..", "-", "==",
    "=~", "%", " 2>&1", " >&2", " <<<", "v=", "if p; then ", "; fi", "for w in a; do ", "; done", "[ -f ", " ]", "?",
    ":", "@",
]  # fmt: skip


def test_a_script_is_its_commands_assignments_and_redirections():
    script = parse("""cd "a b" && X=1 grep -e c\\ 'd' src/*.py "$(pwd)/e" $f 2>/dev/null""")
    assert script.commands == [
        [Word("cd"), Word("a b")],
        [Word("pwd")],
        [
            *map(Word, ["grep", "-e", "c d"]),
            Word("src/", is_exact=False, is_single=False),
            Word("", is_exact=False),
            Word("", is_exact=False, is_single=False),
        ],
    ]
    assert script.assignments == [Assignment("X", Word("1"))]
    assert script.redirections == [Redirection(">", Word("/dev/null"))]


def could_be(words, ran):
    """Whether bash could have made these arguments of the words."""
    if not words:
        return not ran
    first, *rest = words
    if first.is_exact:
        return ran[:1] == [first.text] and could_be(rest, ran[1:])
    counts = [1] if first.is_single else range(len(ran) + 1)
    return any(
        all(r.startswith(first.text) for r in ran[:n]) and could_be(rest, ran[n:]) for n in counts if n <= len(ran)
    )


def test_bash_runs_no_command_but_those_of_the_parse(tmp_path, long):
    dice, compared, log = random.Random(0), 0, tmp_path / "log"
    while compared < (5000 if long else 400):
        text = dice.choice(["p ", "p ", ""]) + "".join(dice.choices(PIECES, k=dice.randint(2, 8)))
        if (script := parse(text)) is None:
            continue
        log.write_text("")
        bash = [shutil.which("bash"), "-c", REPORTER, "bash", log, text]
        subprocess.run(bash, cwd=tmp_path, env={"v": "x -y"}, stdin=subprocess.DEVNULL, capture_output=True)
        for record in log.read_text().split("\36\37")[:-1]:
            ran = record.split("\37")[:-1]
            assert any(could_be(words, ran) for words in script.commands), (text, ran)
            compared += 1


@pytest.mark.parametrize(
    "text",
    [
        "ls " + "a" * MOST_CHARACTERS,
        "ls " * 10_000_000,
        "echo $(" * MOST_DEPTH + "ls" + ")" * MOST_DEPTH,
        "( " * 1900 + "ls" + " )" * 1900,
        "ls&&" * 1900 + "ls",
        "ls \ud800",
        "ls \0",
    ],
    ids=["long", "huge", "substitutions", "subshells", "list", "surrogate", "nul"],
)
def test_what_is_too_long_too_deep_or_not_text_is_not_parsed(text):
    assert parse(text) is None


def test_tree_sitter_is_not_loaded_at_start_up():
    script = "import sys, bridge.shell.reading; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
