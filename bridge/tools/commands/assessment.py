"""What a command's text says about the files that it touches. It blocks."""

import glob
import itertools
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from bridge.changes.credentials import with_credentials
from bridge.shell.outline import Call, Outline, outline
from bridge.shell.outside import copied_by, removed_by, written_by
from bridge.shell.reading import only_reads
from bridge.workspace import uris

_MOST_NAMES = 2000
_LONGEST_NAME = 1000
_PATTERN = re.compile(r"[*?\[]")
_BRACES = re.compile(r"(.*?)\{([^{}]*,[^{}]*)\}(.*)", re.DOTALL)
# These show nothing of what is in the files that they are given.
_SHOW_NO_CONTENT = {
    *("ls", "stat", "test", "[", "du", "wc", "echo", "printf", "basename", "dirname", "realpath", "cd", "touch"),
    *("git check-ignore", "git ls-files", "git status", "git rm", "chmod", "rm"),
}
# The first operand of these is a pattern or a program, unless an option has given that.
_TAKE_A_PATTERN = {"grep", "egrep", "fgrep", "rg", "sed", "awk", "jq", "fd"}
# After these, a secret could not be recognized in the output.
_REWRITING = {"od", "tr", "cut", "sed", "awk", "jq", "paste", "column", "printf", "cmp", "diff"}


class Assessment(NamedTuple):
    outline: Outline
    only_reads: bool
    # The paths that it names, with patterns expanded and links not resolved.
    named: list[str]
    written: list[str]
    # Those that it moves or removes, and that it copies, each with all that is in it.
    removed: list[str]
    copied: list[str]
    # The existing files and folders with credentials whose content it plainly reads.
    credentials: list[Path]

    @property
    def prints_variables(self) -> bool:
        """Whether it may show any of them, and not just those that it expands."""
        return any(
            call.program in ("env", "printenv")
            or (call.program in ("jq", "awk") and re.search(r"\benv\b|ENV", " ".join(call.words)))
            for call in self.outline.calls
        )

    @property
    def may_disguise_credentials(self) -> bool:
        """Whether it reads files that it does not name, and passes their text on in another form."""
        calls = self.outline.calls
        options = "".join(word for call in calls if "grep" in call.program for word in call.words if word[:1] == "-")
        reads_unnamed = re.search("[rR]", options) or any(
            call.program == "xargs" or "-exec" in call.words or "$" in "".join(_files_read_by(call)) for call in calls
        )
        return bool(reads_unnamed) and ("o" in options or any(call.program in _REWRITING for call in calls))


def assess(command: str, cwd: Path) -> Assessment:
    found = outline(command, str(cwd), {"HOME": str(Path.home()), "TMPDIR": tempfile.gettempdir(), "PWD": str(cwd)})
    arrivals = [path for call in found.calls for path in _arrivals(call)]
    written = _expanded([*found.outputs, *arrivals, *(path for call in found.calls for path in written_by(call))])
    read = _expanded([*found.inputs, *(call.path(word) for call in found.calls for word in _files_read_by(call))])
    others = _expanded([call.path(word) for call in found.calls for word in [call.words[0], *_values(call.words[1:])]])
    credentials = [path for path in with_credentials(filter(os.path.exists, read), cwd) if not uris.is_untitled(path)]
    named = list(dict.fromkeys([*written, *read, *others]))
    removed = _expanded([path for call in found.calls for path in removed_by(call)])
    copied = _expanded([path for call in found.calls for path in copied_by(call)])
    return Assessment(found, only_reads(command), named, written, removed, copied, list(dict.fromkeys(credentials)))


def _arrivals(call: Call) -> list[str]:
    """What a copy or a move into a folder writes there."""
    if call.program not in ("cp", "mv") or len(call.operands) < 2 or not os.path.isdir(call.path(call.operands[-1])):
        return []
    sources = _expanded(list(map(call.path, call.operands[:-1])))
    return [os.path.join(call.path(call.operands[-1]), os.path.basename(source)) for source in sources]


def _files_read_by(call: Call) -> list[str]:
    names = {call.program, " ".join([call.program, *call.operands[:1]])}
    if names & _SHOW_NO_CONTENT or (call.program == "find" and "-exec" not in call.words):
        return []
    words = [word for word in call.words[1:] if not word.startswith(("--exclude", "--include"))]
    has_pattern_option = any(re.match("-[a-zA-Z]*[ef]|--(regexp|expression|file)", word) for word in words)
    if call.program in _TAKE_A_PATTERN and call.operands and not has_pattern_option:
        words.remove(call.operands[0])
    return _values(words)


def _values(words: list[str]) -> list[str]:
    """The words, and what follows the `=` of an option or the `@` with which some programs name a file."""
    values = [word.rpartition("=")[2].removeprefix("@") if word.startswith(("-", "@")) else word for word in words]
    return [value for value in values if value and not value.startswith("-")]


def _expanded(paths: list[str]) -> list[str]:
    found: list[str] = []
    pending = [path for path in dict.fromkeys(reversed(paths)) if len(path) < _LONGEST_NAME and "\0" not in path]
    for _ in range(_MOST_NAMES):
        if not pending:
            break
        path = pending.pop()
        if braces := _BRACES.fullmatch(path):
            pending += [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
        elif _PATTERN.search(path):
            found += list(itertools.islice(glob.iglob(path), _MOST_NAMES)) or [path]
        else:
            found.append(path)
    return found
