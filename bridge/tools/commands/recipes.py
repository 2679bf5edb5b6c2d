"""A recipe is a file that says what a command such as `make test` runs. A rule holds while that stays the same."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import real_path
from bridge.shell.outline import SHELLS, Call
from bridge.workspace import disk

_NAMES = {
    **dict.fromkeys(["make", "gmake"], ("GNUmakefile", "makefile", "Makefile", "*.mk")),
    **dict.fromkeys(["npm", "pnpm", "yarn", "bun"], ("package.json",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "docker-compose": ("*compose*.yml", "*compose*.yaml"),
    "composer": ("composer.json",),
}
_INTERPRETERS = (*SHELLS, "python", "node", "ruby", "perl", "source")


def digests(calls: Iterable[Call], workspace: Path) -> dict[str, str]:
    """Of each recipe in the workspace that these calls may run, by its path. It blocks."""
    paths = {path for call in calls for path in _recipes(call, workspace) if path.is_relative_to(workspace)}
    return {str(path): _digest(path) for path in sorted(paths) if path.is_file()}


def _recipes(call: Call, workspace: Path) -> Iterable[Path]:
    if "/" in call.words[0]:
        yield Path(call.path(call.words[0]))
    if call.program.startswith(_INTERPRETERS):
        yield from (Path(call.path(word)) for word in call.operands[:1])
    program = "docker-compose" if (call.program, *call.operands[:1]) == ("docker", "compose") else call.program
    if program not in _NAMES:
        return
    # These programs look upwards too, and options such as `-C` and `-f` name other places.
    here = Path(call.folder)
    named = [Path(call.path(word.rpartition("=")[2])) for word in call.words[1:]]
    yield from (path for path in named if call.program in ("make", "gmake", "just") and path.suffix in (".mk", ".just"))
    for folder in (here, *here.parents, *named):
        if folder.is_relative_to(workspace) and os.path.isdir(folder):
            yield from (path for name in _NAMES[program] for path in folder.glob(name))


def _digest(path: Path) -> str:
    """Of a package.json only the scripts count, so that a new version or dependency asks nothing."""
    try:
        data = disk.read(real_path(path)).data or b""
    except Refusal:  # It is too large, as a compiled program can be.
        data = repr(disk.stamp(real_path(path))).encode()
    if path.name == "package.json":
        with contextlib.suppress(ValueError, AttributeError):
            data = json.dumps(json.loads(data).get("scripts")).encode()
    return hashlib.sha256(data).hexdigest()
