"""Asking git about a work tree, with no effect on its index, refs, stash or hooks."""

import os
import subprocess
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.programs import find_program, path_folders
from bridge.base.system import NO_WINDOW

_SECONDS = 30
# A repository's own configuration could name a program as its fsmonitor.
_OPTIONS = ["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run git and return its output. It blocks, and raises Refusal if there is no git or no repository."""
    if not (program := find_program("git", path_folders())):
        raise Refusal("git is not installed")
    try:
        done = subprocess.run(
            [str(program), *_OPTIONS, *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            timeout=_SECONDS,
            creationflags=NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"git failed: {error}") from error
    if done.returncode:
        raise Refusal(done.stderr.decode(errors="replace").strip().removeprefix("fatal: ").partition("\n")[0])
    return done.stdout


def work_tree(folder: Path) -> Path:
    return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n"))).resolve()
