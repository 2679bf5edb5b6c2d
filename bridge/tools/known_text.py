"""Telling text that the model can know anyway from a secret, though it stands in a file for credentials. It blocks."""

import contextlib
import os
from collections import deque
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.credentials import EXAMPLES, with_credentials
from bridge.workspace import disk
from bridge.workspace.git import git

_MOST_TEXTS = 50


class KnownText:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._of_the_model: deque[bytes] = deque(maxlen=_MOST_TEXTS)

    def add(self, text: str) -> None:
        """The model has written this into a file for credentials, or in a command that writes one."""
        self._of_the_model.append(text.encode(errors="replace"))

    def has_all(self, file: Path, content: bytes) -> bool:
        """Whether each line is the model's own, or is in an example beside the file."""
        known = b"\n".join([*self._of_the_model, *_examples(file)])
        return all(line.strip() in known for line in content.splitlines())

    def has(self, file: Path, value: str) -> bool:
        """Like `has_all` for one value, which may also be in any ordinary file of the workspace's last commit."""
        if self.has_all(file, value.encode()):
            return True
        with contextlib.suppress(Refusal):
            found = git(self._workspace, "grep", "-lzF", "-f", "-", "HEAD", given=value.encode())
            names = [name.removeprefix("HEAD:") for name in os.fsdecode(found).split("\0") if name]
            return len(with_credentials(names, self._workspace)) < len(names)
        return False


def _examples(file: Path) -> list[bytes]:
    found = []
    for name in (stem + suffix for stem in {file.name, ".env"} for suffix in EXAMPLES):
        with contextlib.suppress(Refusal):
            if not (example := file.with_name(name)).is_symlink():
                found.append(disk.read(example).data or b"")
    return found
