"""All that differs between POSIX systems and Windows."""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

_IS_WINDOWS = os.name == "nt"

PROGRAM_SUFFIXES = (".exe", ".cmd") if _IS_WINDOWS else ("",)
# For `creationflags`: a child would otherwise open a console window.
NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def split_command(command: str) -> list[str]:
    """Split a command line into words, or raise ValueError. On Windows, a backslash is part of a path."""
    return [word.strip('"') for word in shlex.split(command, posix=not _IS_WINDOWS)]


def native_path(uri_path: str) -> str:
    """The path of a `file:` URI as this system spells it: on Windows, without the slash before the drive."""
    return re.sub(r"^/(?=[A-Za-z]:)", "", uri_path) if _IS_WINDOWS else uri_path


def ask_to_exit(child: subprocess.Popen[bytes]) -> None:
    """Signal a child to exit. Windows has no such signal, only a kill, so there closing its stdin has to do."""
    if not _IS_WINDOWS:
        child.terminate()


def copy_ownership(source: Path, target: Path) -> None:
    if hasattr(os, "chown"):
        status = source.stat()
        with contextlib.suppress(PermissionError):
            os.chown(target, status.st_uid, status.st_gid)
