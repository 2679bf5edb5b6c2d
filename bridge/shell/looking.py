"""Commands that look at something outside the workspace, and change nothing there.

They cannot run in the sandbox, and what they show is private, so they need a rule. But one rule covers all ways of
looking at the same thing: the user who lets pi list a repository's issues is not asked again when it views one.
"""

import itertools
import re
from collections.abc import Sequence

from bridge.shell.options import Options
from bridge.shell.words import Word

_GITHUB, _CONTAINERS, _PROGRAMS = (
    "GitHub, through gh",
    "Docker's containers and their logs",
    "running programs and ports",
)

# No short options but these, as most letters mean `--web` or something else in one of the subcommands.
_OF_GH = Options(
    "L:R:q:",
    "all archived assignee= attempt= author= base= branch= comments commit= compact draft event= exit-status "
    "fail-fast failed head= interval= job= jq= json= label= language= limit= log log-failed mention= milestone= "
    "name-only no-archived order= owner= patch repo= required search= sort= source state= status= user= verbose "
    "visibility= watch workflow= yaml",
)
# With a field or an input, `gh api` would post.
_OF_GH_API = Options("iq:", "include jq= paginate silent slurp")
_GH_SUBCOMMANDS = {
    "issue": "list status view",
    "label": "list",
    "pr": "checks diff list status view",
    "release": "list view",
    "repo": "list view",
    "run": "list view watch",
    "search": "code commits issues prs repos",
    "workflow": "list view",
}
_REPOSITORY = re.compile(r"(?:https://github\.com/)?[\w-]+/[\w.-]+")
# gh takes an address, or `HOST/OWNER/NAME`, as the server to ask.
_OTHER_HOST = re.compile(r"(?!https://github\.com/)(?:.*://|[^/\s]*@|[^/\s]*/[^/\s]*/)", re.DOTALL)
_VARIABLES = re.compile(r"\benv\b|ENV")

# `inspect`, `top` and `compose config` are left out, since they show a container's variables or arguments.
_LISTING = Options("aqf:", "all filter= format= no-trunc quiet services status=")
_LOGS = Options("ftn:", "follow no-color since= tail= timestamps until=")
_DOCKER_SUBCOMMANDS = {
    **dict.fromkeys(["ps", "images", "container ls", "image ls", "network ls", "volume ls", "compose ps"], _LISTING),
    **dict.fromkeys(["logs", "compose logs"], _LOGS),
    **dict.fromkeys(["info", "version", "compose version"], Options()),
}

_OF_PROGRAMS = {
    "lsof": Options("nPt"),
    "netstat": Options("alnptuv"),
    "pgrep": Options("aflnoxu:"),
    "ss": Options("alnptuH"),
}
_LSOF_SELECTION = re.compile(r"-[nPt]*i(?:(?:TCP|UDP|tcp|udp)?(?::[\d,-]+)?)|-sTCP:LISTEN")
_PORTS = re.compile(r"(?:TCP|UDP|tcp|udp)?:[\d,-]+")
# Without a dash, and on a Mac with one as `-E`, the letter `e` shows each program's variables.
_PS_COLUMNS = r"(?:pp?id|command|comm|args|etime|stat|user|%?cpu|%?mem|rss|[,=])+"
_PS_ARGUMENTS = re.compile(rf"(?:(?:[auxw]+|-[aAefxw]+|-aux|-p [\d,]+|-[aAex]*o {_PS_COLUMNS}|--sort=-?%?\w+) )*")


def looked_at_by(words: Sequence[Word]) -> str | None:
    """What a simple command only looks at, in words for the user. None if it may do more."""
    if not all(word.is_exact for word in words):
        return None
    program, arguments = words[0].text, list(words[1:])
    if program == "gh":
        return _GITHUB if _gh_only_looks(arguments) else None
    if program in ("docker", "docker-compose"):
        return _CONTAINERS if _docker_only_looks([*map(Word, program.split("-")[1:]), *arguments]) else None
    return _PROGRAMS if _only_lists_programs(program, arguments) else None


def stays_on_github(words: Sequence[Word]) -> bool:
    """Whether the `--repo` of a gh command, if it has one, is on GitHub."""
    texts = [word.text for word in words]
    named = [value for name, value in itertools.pairwise(texts) if name in ("-R", "--repo")]
    named += [found[1] for text in texts if (found := re.match(r"(?:-R|--repo=)(.+)", text, re.DOTALL))]
    return all(map(_REPOSITORY.fullmatch, named))


def _gh_only_looks(arguments: list[Word]) -> bool:
    kind, action, *_ = [*(word.text for word in arguments), "", ""]
    if kind == "api":
        found = _OF_GH_API.split(arguments[1:])
        is_on_github = found is not None and all("//" not in word.text for word in found.operands)
    else:
        found = _OF_GH.split(arguments[2:]) if action in _GH_SUBCOMMANDS.get(kind, "").split() else None
        is_on_github = found is not None and not any(_OTHER_HOST.match(word.text) for word in found.operands)
    if not found or not is_on_github or not stays_on_github(arguments):
        return False
    # A filter can print the variables, and in a form in which a secret would not be noticed.
    return not any(value and _VARIABLES.search(value.text) for name, value in found.options if name in ("-q", "--jq"))


def _docker_only_looks(arguments: list[Word]) -> bool:
    for name, options in _DOCKER_SUBCOMMANDS.items():
        start = list(map(Word, name.split()))
        if arguments[: len(start)] == start:
            return options.split(arguments[len(start) :]) is not None
    return False


def _only_lists_programs(program: str, arguments: list[Word]) -> bool:
    if program == "ps":
        return _PS_ARGUMENTS.fullmatch("".join(f"{word.text} " for word in arguments)) is not None
    if program == "lsof":
        rest = [word for word in arguments if not _LSOF_SELECTION.fullmatch(word.text)]
        found = _OF_PROGRAMS[program].split(rest)
        return found is not None and all(_PORTS.fullmatch(word.text) for word in found.operands)
    return program in _OF_PROGRAMS and _OF_PROGRAMS[program].split(arguments) is not None
