"""Whether a bash command only reads."""

import re

from bridge.shell.parse import parse
from bridge.shell.programs import command_only_reads
from bridge.shell.script import Assignment, Redirection
from bridge.shell.words import Word

# The variables that steer bash and the listed programs, such as PATH and GIT_PAGER, are all in capitals.
_OWN_VARIABLE = re.compile(r"[a-z][a-z0-9_]*")
HARMLESS_ASSIGNMENTS = {
    *(Assignment(name, Word("C")) for name in ("LANG", "LC_ALL", "LC_COLLATE")),
    *(Assignment(name, Word(value)) for name in ("NO_COLOR", "CI") for value in ("1", "true")),
}
_NULL = Word("/dev/null")


def only_reads(command: str) -> bool:
    """Whether each part, option, redirection and substitution of a command is known to change nothing.

    False means only that this is not known. A name is taken for the usual program of that name.
    """
    script = parse(command)
    return (
        script is not None
        and all(map(command_only_reads, script.commands))
        and all(map(_is_harmless_assignment, script.assignments))
        and all(map(writes_nothing, script.redirections))
    )


def _is_harmless_assignment(assignment: Assignment) -> bool:
    return assignment in HARMLESS_ASSIGNMENTS or _OWN_VARIABLE.fullmatch(assignment.name) is not None


def writes_nothing(redirection: Redirection) -> bool:
    operator, target = redirection
    if operator == "<<<" or target == _NULL:
        return True
    if operator == "<":
        # To bash, a file in /dev/tcp or /dev/udp is a network connection.
        return not target.text.startswith("/dev/") and (target.is_exact or not "/dev/".startswith(target.text))
    return operator == ">&" and target in (Word("1"), Word("2"))
