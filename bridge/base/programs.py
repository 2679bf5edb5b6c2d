"""Looking for a program, but never in the working directory, where a project could plant one."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from bridge.base.system import PROGRAM_SUFFIXES


def path_folders() -> list[str]:
    return list(filter(os.path.isabs, os.get_exec_path()))


def find_program(name: str, folders: Iterable[str | Path]) -> Path | None:
    for folder in folders:
        for suffix in PROGRAM_SUFFIXES:
            # On Windows, `which` tries the working directory first, unless the name has a folder in it.
            if found := shutil.which(os.path.join(folder, name.removesuffix(suffix) + suffix)):
                return Path(found)
    return None
