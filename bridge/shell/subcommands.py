"""What a rule such as `git commit` or `npm run build` stands for.

A rule is the start of a simple command. The rest of the command may have operands, and the options that are listed
here for that program and subcommand. None of those names a program to run or a file to write, or destroys anything.
"""

import os
import re
from collections.abc import Sequence

from bridge.shell.git import from_subcommand
from bridge.shell.looking import stays_on_github
from bridge.shell.options import Options
from bridge.shell.outline import SHELLS, WRAPPERS
from bridge.shell.words import Word

# The operands of these say what runs or what is destroyed, so a rule would allow anything.
_NO_RULE = {
    *SHELLS,
    *WRAPPERS,
    *("fish", "ksh", "csh", "pwsh", "powershell", "cmd", "eval", "source", ".", "builtin", "trap", "alias", "busybox"),
    *("node", "deno", "tsx", "ts-node", "ruby", "perl", "php", "lua", "java", "Rscript", "osascript", "awk", "sed"),
    *("doas", "su", "ssh", "scp", "rsync", "watch", "parallel", "find", "flock", "chroot", "strace", "vim", "nvim"),
    *("rm", "rmdir", "mv", "cp", "ln", "dd", "tee", "shred", "truncate", "install", "chmod", "chown", "tar", "unzip"),
    *("mkdir", "touch", "sort", "uniq", "kill", "killall", "pkill", "curl", "wget", "nc", "psql", "mysql", "sqlite3"),
    *("git rm", "git clean", "git config", "git restore", "git reset", "git bisect", "git submodule"),
    *("docker run", "docker exec", "docker compose run", "docker compose exec", "podman run", "kubectl exec"),
}
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*")
# What follows these is another command, and the rule goes on with that command's.
_RUNNERS = {
    *("npx", "bunx", "uvx", "pnpx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bundle exec"),
    *("uv run", "poetry run", "pdm run", "pipenv run", "pixi run", "hatch run"),
}
# What follows these names one of the project's scripts, and is part of the rule.
_SCRIPT_RUNNERS = {"npm run", "pnpm run", "yarn run", "bun run"}

_NONE = Options()
_OF_NPM = Options(
    "sDEPw:",
    "dev dry-run filter= frozen-lockfile if-present ignore-scripts json legacy-peer-deps no-audit no-fund save "
    "save-dev save-exact silent workspace= workspaces",
)
_NPM_ACTIONS = ("add", "ci", "i", "info", "install", "run", "test", "view")
_OF_CARGO = Options(
    "qvrp:", "all all-features all-targets check features= lib locked offline package= quiet release test= workspace"
)
_OF_GH = Options("R:", "add-label= assignee= base= body= comment= draft fill head= label= reason= repo= title=")
_OF_COMPOSE = Options("d", "build detach force-recreate no-cache no-deps wait")
_COMPOSE_ACTIONS = ("build", "down", "restart", "start", "stop", "up")
# Programs and subcommands whose operands are only what they work on.
_OPTIONS = {
    "git add": Options("Anuv", "all dry-run intent-to-add update verbose", honours_double_dash=True),
    "git branch": Options("dmrv"),
    "git checkout": Options("qb:", "detach quiet track"),
    "git cherry-pick": Options("nx", "abort continue no-commit"),
    "git commit": Options("aqsvm:", "all allow-empty message= no-edit quiet signoff"),
    "git fetch": Options("pqtv", "all prune quiet tags"),
    "git ls-remote": Options("q", "branches heads tags"),
    "git merge": Options("qm:", "abort continue ff-only no-edit no-ff"),
    "git mv": _NONE,
    "git pull": Options("qr", "ff-only no-edit no-rebase quiet rebase"),
    "git push": Options("nquv", "dry-run follow-tags quiet set-upstream tags"),
    "git rebase": Options("q", "abort continue"),
    **{f"git stash {what}": Options("qum:", "include-untracked index message=") for what in ("apply", "pop", "push")},
    "git switch": Options("qc:", "create= detach quiet"),
    "git tag": Options("am:", "annotate message="),
    **{f"{name} {what}": _OF_NPM for name in ("npm", "pnpm", "yarn", "bun") for what in _NPM_ACTIONS},
    **{f"cargo {what}": _OF_CARGO for what in ("add", "build", "check", "clippy", "doc", "fetch", "fmt", "test")},
    **{f"go {what}": Options("v") for what in ("build", "fmt", "get", "test", "vet")},
    **{f"{name} install": Options("qUe:r:", "quiet upgrade") for name in ("pip", "pip3", "uv pip")},
    **{f"uv {what}": Options("q", "all-extras dev extra= group= locked") for what in ("add", "lock", "sync")},
    **{f"gh {kind} {what}": _OF_GH for kind in ("issue", "pr") for what in ("close", "comment", "create", "edit")},
    **dict.fromkeys(["gh run cancel", "gh run rerun"], Options("R:", "failed repo=")),
    **{f"{name} {what}": _OF_COMPOSE for name in ("docker compose", "docker-compose") for what in _COMPOSE_ACTIONS},
    "pytest": Options("lqsvxk:m:n:r:", "collect-only co durations= ff lf maxfail= no-header quiet tb= verbose"),
    "mypy": Options("", "ignore-missing-imports pretty strict"),
    "ruff check": Options("q", "diff fix ignore= output-format= select= statistics"),
    "ruff format": Options("q", "check diff"),
    **dict.fromkeys(["tsc", "tsgo"], Options("bp:", "build noEmit pretty project= skipLibCheck strict")),
    "eslint": Options("", "ext= fix max-warnings= quiet"),
    "prettier": Options("clw", "check list-different write"),
    **dict.fromkeys(["jest", "vitest", "vitest run"], Options("t:", "bail coverage run runInBand silent verbose")),
    **dict.fromkeys(["code", "cursor"], Options("gr", "diff goto reuse-window")),
}  # fmt: skip
_SUBCOMMAND = re.compile(r"[A-Za-z][\w-]*")
_MOST_SUBCOMMANDS = 2
# An operand that sets a variable, names another machine or a transport, or forces or deletes in a push.
_ODD_OPERAND = re.compile(r"\A[+:]|\A\w+=|\A[^/.]*:|\A[\w.@-]+:(?!:)")
_PACKAGE_VERSION = re.compile(r"[\w.\[\],-]+[<>=~!]=[\w.*]+")


def without_global_options(words: Sequence[Word]) -> list[Word]:
    """A command as rules see it, so that `git -C app commit` is a `git commit`."""
    return [words[0], *from_subcommand(words[1:])] if words[0] == Word("git") else list(words)


def rule_for(words: Sequence[Word]) -> tuple[str, ...] | None:
    """The program and subcommand of a command, or None if no rule is to be offered for it."""
    found = _split(words)
    return found and tuple(word.text for word in words[: found[0]])


def is_covered(words: Sequence[Word], rule: Sequence[str]) -> bool:
    """Whether a simple command starts with a rule, and adds only operands and listed options to it."""
    if list(words[: len(rule)]) != list(map(Word, rule)):
        return False
    length, options = _split(words) or (0, None)
    if not length and len(words) > len(rule) == 1:  # Even the user's own rule `git` or `env` opens no such door.
        return False
    if words[0].text == "gh" and not stays_on_github(words):
        return False
    rest = (options or _NONE).split(words[max(length, len(rule)) :])
    if rest is None or (rest.operands and options is None and length >= len(rule)):
        return False
    return all(_PACKAGE_VERSION.fullmatch(word.text) or not _ODD_OPERAND.search(word.text) for word in rest.operands)


def _split(words: Sequence[Word]) -> tuple[int, Options | None] | None:
    """How many words name what is done, and the options that are listed for it. None if nothing can name that."""
    program = os.path.basename(words[0].text)
    if not words[0].is_exact or words[0].may_be_option or _INTERPRETER.fullmatch(program):
        return None
    name, length, known = program, 1, None
    while True:
        if name in _NO_RULE:
            return None
        if name in _RUNNERS:
            inner = _split(words[length:]) if words[length:] else None
            return inner and (length + inner[0], inner[1])
        if name in _SCRIPT_RUNNERS:
            has_script = words[length:] and words[length].is_exact and not words[length].may_be_option
            return (length + 1, _OPTIONS[name]) if has_script else None
        if name in _OPTIONS:
            known = length, _OPTIONS[name]
        following = words[length] if length < len(words) and length <= _MOST_SUBCOMMANDS else Word("")
        if not following.is_exact or not _SUBCOMMAND.fullmatch(following.text):
            # An option that comes first may hide the subcommand.
            is_hidden = length == 1 and following.may_be_option and _has_subcommands(name)
            return known or (None if is_hidden else (length, None))
        name, length = f"{name} {following.text}", length + 1


def _has_subcommands(program: str) -> bool:
    return any(name.startswith(f"{program} ") for name in (*_OPTIONS, *_NO_RULE, *_RUNNERS))
