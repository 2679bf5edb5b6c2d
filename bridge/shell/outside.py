"""What a command plainly needs beyond its workspace: the network, a repository's own data, other programs, or files.

It only decides whether to ask before a command starts, so that it does not half run. What is missed here fails in
the sandbox, and does no harm.
"""

import re

from bridge.shell.outline import Call

_NETWORK = "It uses the network."
_PACKAGES = "It installs or publishes packages."
_REPOSITORY = "It changes the repository."
_IGNORED = "It removes ignored files, of which undo covers only some."
_SYSTEM = "It works with other programs on your machine."

_PROGRAMS = {
    **dict.fromkeys(["ssh", "scp", "sftp", "ping", "dig", "nslookup", "gh", "glab", "aws", "gcloud", "az"], _NETWORK),
    **dict.fromkeys(["kubectl", "helm", "terraform", "vercel", "netlify", "fly", "heroku", "uvx", "pnpx"], _NETWORK),
    **dict.fromkeys(["apt", "apt-get", "dnf", "yum", "pacman", "apk", "brew", "snap", "pipx", "twine"], _PACKAGES),
    **dict.fromkeys(["sudo", "doas", "su", "systemctl", "service", "crontab", "docker", "docker-compose"], _SYSTEM),
    **dict.fromkeys(["podman", "code", "cursor", "open", "xdg-open", "pbcopy", "xclip", "wl-copy"], _SYSTEM),
    **dict.fromkeys(["gradle", "gradlew"], _SYSTEM),
}
_FETCHERS = {"curl", "wget", "http", "https"}
# What these find or reach is a job in the sandbox if there is one, and otherwise something of the user's.
_LOCAL_CLIENTS = {
    *("ps", "pgrep", "pkill", "kill", "killall", "lsof", "fuser", "ss", "netstat"),
    *("nc", "psql", "mysql", "redis-cli", "mongosh"),
}
_LOOPBACK = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?:[:/].*)?", re.DOTALL)

_OF_NODE = "add audit ci create dlx i info install link login outdated publish remove uninstall update upgrade view"
_OF_PIP = "download index install uninstall"
_PACKAGE_SUBCOMMANDS = {
    **dict.fromkeys(["npm", "pnpm", "yarn", "bun"], f"{_OF_NODE} version deploy release"),
    **dict.fromkeys(["pip", "pip3"], _OF_PIP),
    **dict.fromkeys(["uv", "poetry", "pdm", "pipenv", "pixi"], f"{_OF_PIP} add lock publish remove sync update"),
    **dict.fromkeys(["conda", "mamba", "micromamba"], "create install remove update"),
    **dict.fromkeys(["bundle", "gem", "composer"], "add install push require update"),
    "cargo": "add fetch install publish search update",
    "go": "download get install tidy",
    "rustup": "add install update",
    "make": "install deploy publish release",
}
# After these, the next word says what is done: `npm run publish`, `uv pip install`, `go mod tidy`.
_SUBCOMMAND_GROUPS = {
    *("npm run", "pnpm run", "yarn run", "bun run", "uv pip", "uv tool", "uv python", "go mod"),
    *("rustup component", "rustup target"),
}
_GIT_NETWORK = {"clone", "fetch", "ls-remote", "pull", "push"}
_GIT_WRITING = {
    *("add", "am", "bisect", "checkout", "cherry-pick", "commit", "gc", "init", "merge", "mv", "rebase", "reset"),
    *("restore", "revert", "rm", "switch", "update-index", "update-ref"),
}
# These write unless they have no operand, or one of these words.
_GIT_LISTING = {"branch", "config", "remote", "submodule", "tag", "worktree"}
_LISTING_WORDS = {
    *("list", "show", "status", "get", "get-url", "-l", "--list", "--get", "--get-all", "--get-regexp"),
    *("--contains", "--merged", "--no-merged", "--points-at"),
}
_WRITING_ALL = {"mkdir", "touch", "tee", "rm", "rmdir", "mv", "truncate"}
_WRITING_THE_LAST = {"cp", "ln", "install", "rsync"}


def need_of(call: Call, *, has_job: bool) -> str | None:
    """A sentence on why the call needs the outside, or None. `has_job` says whether one runs in the sandbox."""
    program, operands = call.program, call.operands
    if call.words[1:] in (["--version"], ["--help"]) or call.words == ["kill", "-l"]:
        return None
    if program in _PROGRAMS:
        return _PROGRAMS[program]
    if program == "git":
        return _need_of_git(call)
    if program in _FETCHERS and not any(map(_LOOPBACK.fullmatch, operands)):
        return _NETWORK
    if program in _FETCHERS or program in _LOCAL_CLIENTS:
        return None if has_job else _SYSTEM
    if re.fullmatch(r"python[\d.]*", program) and call.words[1:3] == ["-m", "pip"]:
        program, operands = "pip", operands[1:]
    action = operands[1:2] if operands and f"{program} {operands[0]}" in _SUBCOMMAND_GROUPS else operands[:1]
    if call.words == ["yarn"] or (action and action[0] in _PACKAGE_SUBCOMMANDS.get(program, "").split()):
        return _PACKAGES
    return None


def written_by(call: Call) -> list[str]:
    """The paths that the call plainly writes or removes."""
    names = []
    if call.program in _WRITING_ALL:
        names = call.operands
    elif call.program in _WRITING_THE_LAST:
        names = call.operands[-1:]
    elif call.program in ("chmod", "chown"):
        names = call.operands[1:]
    elif call.program == "sed" and _edits_in_place(call):
        names = _files_of_sed(call)
    return list(map(call.path, names))


def removed_by(call: Call) -> list[str]:
    """The paths that the call plainly moves or removes, with all that is in them."""
    names = {"rm": call.operands, "mv": call.operands[:-1]}.get(call.program, [])
    return list(map(call.path, names))


def copied_by(call: Call) -> list[str]:
    is_whole = call.program in ("cp", "rsync") and not any(word.startswith("--exclude") for word in call.words)
    return list(map(call.path, call.operands[:-1])) if is_whole else []


def _files_of_sed(call: Call) -> list[str]:
    """Its scripts follow `-e` or `-f`. If there is neither, the first operand is one."""
    follows_option = [re.fullmatch("-[a-hj-zA-Z]*[ef]|--expression|--file", word) is not None for word in call.words]
    pairs = zip(call.words[1:], follows_option, strict=False)
    names = [word for word, is_script in pairs if word and not is_script and not word.startswith("-")]
    return names if any(follows_option) or any(word.startswith("--expression=") for word in call.words) else names[1:]


def _edits_in_place(call: Call) -> bool:
    return any(re.match("-[a-zA-Z]*i|--in-place", word) for word in call.words)


def _need_of_git(call: Call) -> str | None:
    words = call.words[1:]
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-C", "-c") else 1]
    subcommand, *rest = words or [""]
    if subcommand in _GIT_NETWORK:
        return _NETWORK
    if subcommand == "clean":
        letters = {letter for word in rest if not word.startswith("--") and word.startswith("-") for letter in word}
        return _IGNORED if letters & {"x", "X"} and "n" not in letters and "--dry-run" not in rest else None
    if _LISTING_WORDS.intersection(rest) and subcommand not in _GIT_WRITING:
        return None
    operands = [word for word in rest if not word.startswith("-")]
    is_writing = len(operands) > (1 if subcommand == "config" else 0) and subcommand in _GIT_LISTING
    return _REPOSITORY if is_writing or subcommand in (*_GIT_WRITING, "stash") else None
