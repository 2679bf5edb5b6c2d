"""Recognizing keys and passwords: in variables, and in the output of a command that nobody was asked about.

The sandbox hides the files that hold them. This is for where there is none, and for copies in other files. It blocks.
"""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bridge.base.limits import KIB
from bridge.changes.credentials import is_settings, logins_in, places_of_credentials
from bridge.pi.config import agent_dir
from bridge.tools.known_text import KnownText
from bridge.workspace import disk

_SECRET_NAME = re.compile(
    r"(?!GIT_CONFIG_KEY_).*(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|_PASS|_PWD|_PAT|_AUTH)S?(?:_.*)?",
    re.I,
)
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_NAMED_VALUE = re.compile(
    r"""(?:key|token|secret|password|passwd|auth|access|refresh)(?:_id)?["']? *[=: ] *["']?([^\s"',]{8,})""", re.I
)
# A variable's name, a command, a path or a plain word stands for a secret, and is none.
_PLACEHOLDER = re.compile(r"[$!~/].*|[A-Z][A-Z0-9]*_[A-Z0-9_]*|[a-z]{1,11}|https?:.*")
_LINE_OF_KEY = re.compile(r"^[A-Za-z0-9+/]{60,}$", re.MULTILINE)
_LARGEST_FILE = 64 * KIB
_MOST_IN_A_FOLDER = 50


def secret_variables(variables: Mapping[str, str]) -> list[str]:
    """The names of those that hold secrets: by their name, by their value, or because pi takes a key from them."""
    of_pi = set()
    for name in ("models.json", "auth.json"):
        text = _text(agent_dir() / name)
        of_pi |= {*re.findall(r"\$\{?(\w+)", text), *re.findall(r'"(?:apiKey|key)"\s*:\s*"(\w+)"', text)}
    return [
        name
        for name, value in variables.items()
        if _SECRET_NAME.fullmatch(name) or _PASSWORD_IN_URL.search(value) or name in of_pi - {"HOME", "USER", "PATH"}
    ]


def seems_to_hold_secret(file: Path) -> bool:
    text = _text(file)
    names = re.findall(r"(\w+)[\"']?\s*[=:]", text)
    return (
        not text
        or "PRIVATE KEY" in text
        or bool(_PASSWORD_IN_URL.search(text))
        or any(map(_SECRET_NAME.fullmatch, names))
    )


class Secrets:
    def __init__(self, known_text: KnownText) -> None:
        self._known_text = known_text
        # By file: the secrets in it, and how it was when they were read.
        self._known: dict[Path, tuple[disk.Stamp | None, set[str]]] = {}

    def shown_in(self, output: str, nearby: Iterable[Path]) -> list[Path]:
        """The files of which a secret is in the output. `nearby` are those in and around the workspace."""
        files = itertools.chain(nearby, *map(_files_at, places_of_credentials()))
        return [
            file
            for file in files
            if any(secret in output and not self._known_text.has(file, secret) for secret in self._secrets_of(file))
        ]

    def _secrets_of(self, file: Path) -> set[str]:
        stamp = disk.stamp(file)
        if file not in self._known or self._known[file][0] != stamp:
            if is_settings(file):
                values = [re.split(r"[\s=:'\"]", login.rstrip("@='\""))[-1] for login in logins_in(file)]
            else:
                text = _text(file)
                values = [*_NAMED_VALUE.findall(text), *_PASSWORD_IN_URL.findall(text)]
                # All private keys of a kind have the same first line.
                values += _LINE_OF_KEY.findall(text)[1:] if "PRIVATE KEY" in text else []
            self._known[file] = stamp, {one for one in values if len(one) >= 8 and not _PLACEHOLDER.fullmatch(one)}
        return self._known[file][1]


def _files_at(place: Path) -> Iterator[Path]:
    if os.path.isfile(place) and not place.name.endswith("history"):  # In those, ordinary words follow "token".
        yield place
    with contextlib.suppress(OSError), os.scandir(place) as entries:
        yield from (Path(entry) for entry in itertools.islice(entries, _MOST_IN_A_FOLDER) if entry.is_file())


def _text(file: Path) -> str:
    """Nothing, for what is not a small file of text."""
    try:
        return file.read_text("utf-8") if file.is_file() and file.stat().st_size <= _LARGEST_FILE else ""
    except (OSError, ValueError):
        return ""
