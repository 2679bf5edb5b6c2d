"""Asking git about a repository, with no effect on it, and without running any program that it configures."""

import os
import subprocess
from pathlib import Path
from typing import Literal

from bridge.base.errors import Refusal
from bridge.base.programs import find_program, path_folders
from bridge.base.system import NO_WINDOW

# These only list what git has stored. A command that compares the work tree with the index, as `status`, `diff`
# and `ls-files --modified` do, passes files through the repository's filters. So do `cat-file --filters`, and
# `diff-index` without `--cached`.
Command = Literal["cat-file", "config", "diff-index", "diff-tree", "grep", "log", "ls-files", "rev-parse"]

_SECONDS = 30
_SETTINGS = ["core.fsmonitor=", f"core.hooksPath={os.devnull}", "log.showSignature=false"]
# A partial clone would fetch a missing object, through a transport of its own choice.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# An editor that git has started inherits these, and they would point every question at that repository.
_LOCATIONS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}


def git(folder: Path, command: Command, *arguments: str, given: bytes = b"") -> bytes:
    """The output of a git command that reads `given`. Blocks. Raises Refusal if it fails, or there is no git."""
    if not (program := find_program("git", path_folders())):
        raise Refusal("git is not installed")
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            [str(program), "--no-optional-locks", *settings, command, *arguments],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name not in _LOCATIONS} | _NO_FETCH,
            input=given,
            capture_output=True,
            timeout=_SECONDS,
            creationflags=NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"git failed: {error}") from error
    if done.returncode:
        raise Refusal(done.stderr.decode(errors="replace").strip().removeprefix("fatal: ").partition("\n")[0])
    return done.stdout
