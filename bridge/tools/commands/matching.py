"""Whether rules allow or forbid a command, and which rules to offer for it.

A command is allowed only by what `parse` is certain of, and is forbidden by whatever `outline` can guess. It blocks.
"""

import itertools
import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.limits import FILE_BYTES
from bridge.base.spelling import plain_name, real_path
from bridge.base.state_dir import state_path
from bridge.changes.credentials import with_credentials
from bridge.pi.config import agent_dir
from bridge.shell.curl import local_server_of, site_fetched_by
from bridge.shell.file_commands import changed_by
from bridge.shell.looking import looked_at_by
from bridge.shell.outline import Call
from bridge.shell.parse import parse
from bridge.shell.programs import command_only_reads
from bridge.shell.reading import HARMLESS_ASSIGNMENTS, writes_nothing
from bridge.shell.subcommands import is_covered, rule_for, without_global_options
from bridge.shell.words import Word
from bridge.tools.rules import Kind, Rule, for_path
from bridge.tools.writing_risk import WritingRisk, is_workspace, runs_programs, top_of
from bridge.workspace import uris

# In the home folder. Programs run what is in these, or start up from it.
_RUNNING_FOLDERS = (
    ".config",
    ".local/bin",
    ".local/share/applications",
    "bin",
    "Library/LaunchAgents",
    ".vim",
    ".emacs.d",
)
# What a program does can depend on its folder. What curl does cannot.
_FOR_ANY_FOLDER = ("site", "server")
_FIRST_CD = re.compile(r"\s*cd [^;&|\n]+(?:&&|;|\n)")
_SAME_OPTIONS = {
    "--force": ["-f"],
    "--recursive": ["-r"],
    "-R": ["-r"],
    "--delete": ["-d"],
    "-D": ["-d", "-f"],
    "--all": ["-a"],
    "--global": ["-g"],
}
# The rules that are about what a command works on, in the order in which they are offered.
_SUBJECT_OF: dict[Kind, Callable[[Sequence[Word]], str | None]] = {
    "site": site_fetched_by,
    "server": local_server_of,
    "look": looked_at_by,
}


class _Changed(NamedTuple):
    path: Path
    is_folder: bool


def missing_rules(command: str, cwd: Path, allowed: Sequence[Rule], risk: WritingRisk) -> list[Rule]:
    """What would have to be allowed besides, for the command to pass. If that is nothing, it passes."""
    exact = Rule("exact", command)
    if exact in allowed:
        return []
    script = parse(command, str(Path.home()))
    if not script or script.has_expansions or not all(map(writes_nothing, script.redirections)):
        return [exact]
    if not HARMLESS_ASSIGNMENTS.issuperset(script.assignments):
        return [exact]
    missing, has_rule, folders, top = [], False, [cwd], top_of(cwd)
    for whole in script.commands:
        words = without_global_options(whole)
        if words[0] == Word("cd"):
            if len(words) != 2 or not words[1].is_exact or words[1].text.startswith("-") or len(folders) > 8:
                return [exact]
            # It may fail or be in a subshell, so what follows may be in any of these.
            is_certain = whole is script.commands[0] and _FIRST_CD.match(command) and (cwd / words[1].text).is_dir()
            folders = [*([] if is_certain else folders), *(folder / words[1].text for folder in folders)]
        places = _places(whole[: len(whole) - len(words) + 1], folders)
        is_here = bool(places) and all(place.is_relative_to(top) for place in places)
        if any(_allows(rule, words, places) for rule in allowed if is_here or rule.kind in _FOR_ANY_FOLDER):
            has_rule = True
        elif not command_only_reads(words):
            files = _changed_files(words, folders, cwd, risk)
            offer = [rule for rule in _offer(words, places) if is_here or rule.kind in _FOR_ANY_FOLDER]
            if files and all(_is_in_allowed_folder(file, cwd, allowed) for file in files):
                has_rule = True
            elif offer := offer or (_folder_rules(files, cwd) if words[0] != Word("rm") else []):
                missing += offer
            else:
                return [exact]
    return list(dict.fromkeys(missing)) or ([] if has_rule else [exact])


def forbidding(calls: Sequence[Call], denied: Sequence[Rule]) -> Rule | None:
    """The first rule for a command or a site that one of the calls falls under."""
    return next((rule for rule in denied for call in calls if _forbids(rule, call)), None)


def _forbids(rule: Rule, call: Call) -> bool:
    if rule.kind == "site":
        return any(f"{word}/".startswith(f"{rule.subject}/") for word in call.words)
    if rule.kind != "prefix" or not rule.words:
        return False
    wanted = Call(rule.words, "")
    given = Call([word.text for word in without_global_options([Word(call.program), *map(Word, call.words[1:])])], "")
    # An option's value looks like an operand, so the rule's operands may stand later if an option came first.
    starts = range(len(given.operands) if given.words[1:2] and given.words[1].startswith("-") else 0, -1, -1)
    has_operands = any(given.operands[start:][: len(wanted.operands)] == wanted.operands for start in starts)
    return given.program == wanted.program and has_operands and _options(wanted) <= _options(given)


def _options(call: Call) -> set[str]:
    """One spelling for each, so that `-rf` is found in `-f -R` and in `--recursive --force`."""
    found = set()
    for word in call.words[1:]:
        if word.startswith("--"):
            found.add(word.partition("=")[0])
        elif word.startswith("-"):
            found |= {f"-{letter}" for letter in word[1:]}
        elif word.startswith("+") and call.program == "git":  # That forces a push.
            found.add("--force")
    return {same for option in found for same in _SAME_OPTIONS.get(option, [option])}


def _places(start: list[Word], folders: list[Path]) -> list[Path]:
    """Where a command may work, or nothing if that is not known. `start` is its program, and git's own options."""
    moves = [word for before, word in itertools.pairwise(start) if before == Word("-C")]
    places = [real_path(folder.joinpath(*(word.text for word in moves))) for folder in folders]
    return places if all(word.is_exact for word in moves) else []


def _is_covered(words: list[Word], start: Sequence[str], folders: list[Path]) -> bool:
    """`git checkout` switches branches. Given files, it discards their changes, which is not what was allowed."""
    if words[:2] == [Word("git"), Word("checkout")] and Word("-b") not in words:
        names = [word for word in words[2:] if not word.may_be_option]
        is_path = [not one.is_exact or re.search(r"[*?\[]", one.text) for one in names]
        if len(names) > 1 or any(is_path) or any(os.path.lexists(to / one.text) for one in names for to in folders):
            return False
    return is_covered(words, start)


def _allows(rule: Rule, words: list[Word], folders: list[Path]) -> bool:
    if rule.kind in _SUBJECT_OF:
        return _SUBJECT_OF[rule.kind](words) == rule.subject
    if rule.kind not in ("command", "prefix") or not rule.words:
        return False
    if words == list(map(Word, rule.words)):
        return True
    return (rule.kind == "prefix" or rule_for(words) == tuple(rule.words)) and _is_covered(words, rule.words, folders)


def _offer(words: list[Word], folders: list[Path]) -> list[Rule]:
    for kind, subject_of in _SUBJECT_OF.items():
        if subject := subject_of(words):
            return [Rule(kind, subject)]
    if not (start := rule_for(words)):
        return []
    if _is_covered(words, start, folders):
        return [Rule("command", shlex.join(start))]
    # It has an option or an operand that is not known to be harmless, so the rule is for these very words.
    return [Rule("command", shlex.join(word.text for word in words))] if all(word.is_exact for word in words) else []


def _changed_files(words: list[Word], folders: list[Path], cwd: Path, risk: WritingRisk) -> list[_Changed]:
    """The files that a command changes. Nothing, unless that is certain and each is an ordinary file."""
    names = [os.path.join(folder, name) for name in changed_by(words) or [] for folder in folders]
    paths = [uris.resolve(name, cwd) for name in names]
    if with_credentials(names, cwd) or any(runs_programs(part) for name in names for part in Path(name).parts[-1:]):
        return []
    for path, name in zip(paths, names, strict=True):
        is_beyond_undo = os.path.isfile(path) and path.stat().st_size > FILE_BYTES
        if path.is_relative_to(cwd) and (is_beyond_undo or risk.of(path, [cwd], Path(name))):
            return []
    if words[0] == Word("mv") and any(os.path.isdir(folder / word.text) for word in words[1:-1] for folder in folders):
        return []
    # A copy goes into a folder if there is one, and otherwise gets that name.
    return [
        _Changed(path, name.endswith(("/", os.sep)) or path.is_dir())
        for path, name in zip(paths, names, strict=True)
        if path.parent not in paths or path.parent.is_dir()
    ]


def _folder_of(file: _Changed, cwd: Path) -> Path | None:
    """The folder for which a rule would cover a file: the workspace, or elsewhere just the file's own."""
    if file.path.is_relative_to(cwd):
        return cwd if is_workspace(cwd) else None
    folder, home = file.path if file.is_folder else file.path.parent, real_path(Path.home())
    running = [
        *(home / name for name in _RUNNING_FOLDERS),
        agent_dir() / "extensions",
        agent_dir() / "bin",
        state_path(),
    ]
    is_running = any(uris.is_within(folder, real_path(place)) for place in running) or folder == real_path(agent_dir())
    is_on_path = any(folder == real_path(entry) for entry in os.get_exec_path())
    is_special = is_running or is_on_path or ".git" in map(plain_name, folder.parts) or runs_programs(folder.name)
    return folder if is_workspace(folder) and not is_special else None


def _is_in_allowed_folder(file: _Changed, cwd: Path, allowed: Sequence[Rule]) -> bool:
    folders = filter(None, [_folder_of(file, cwd), _folder_of(file._replace(is_folder=False), cwd)])
    has_rule = any(Rule("folder", str(folder)) in allowed for folder in folders)
    return has_rule or bool(for_path(allowed, "write", file.path))


def _folder_rules(files: list[_Changed], cwd: Path) -> list[Rule]:
    folders = [_folder_of(file, cwd) for file in files]
    return [Rule("folder", str(folder)) for folder in folders] if all(folders) else []
