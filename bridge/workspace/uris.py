"""Between the editor's URIs and paths."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from bridge.base.spelling import folded, real_path
from bridge.base.system import native_path

# A buffer that has no file yet goes by its URI, which stands in for a path.
_UNTITLED = "untitled:"


def to_path(uri: str) -> Path | None:
    """The real path, or None for a document that is not a file."""
    if uri.startswith(_UNTITLED) and not uri.startswith(f"{_UNTITLED}/"):
        return Path(uri)
    return real_path(path) if (path := as_named(uri)) else None


def as_named(uri: str) -> str:
    """The path as the editor spells it, or nothing. A new file that has a path and was never saved has one too."""
    parts = urlsplit(uri, allow_fragments=False)
    if parts.scheme not in ("file", "untitled"):
        return ""
    path = os.fsdecode(unquote_to_bytes(parts.path))
    path = native_path(path) if parts.netloc in ("", "localhost") else f"//{parts.netloc}{path}"
    return "" if "\0" in path else path


def notebook_of(uri: str) -> Path | None:
    """The notebook's file, if this is one of its cells."""
    scheme, _, rest = uri.partition(":")
    if not scheme.endswith("notebook-cell"):
        return None
    # In a remote window, a cell's URI names the machine that we are on. Otherwise a host is that of a network share.
    here = to_path(f"file:{urlsplit(uri).path}")
    return here if here and here.exists() else to_path(f"file:{rest.partition('#')[0]}")


def to_uri(path: Path) -> str:
    return str(path) if is_untitled(path) else path.as_uri()


def resolve(name: str, cwd: Path) -> Path:
    """The file that a name from the user or the model means."""
    if untitled := re.search(rf"(?:^|[/\\])({_UNTITLED}[^/\\]+)$", name):
        return Path(untitled[1])
    return real_path(cwd / os.path.expanduser(name.replace("\0", "")))


def is_untitled(path: Path) -> bool:
    return not path.is_absolute()


def is_within(path: Path, place: Path) -> bool:
    """For guards: however either is spelled, on any file system."""
    return folded(f"{path.as_posix()}/").startswith(folded(f"{place.as_posix().rstrip('/')}/"))


def display(path: Path, cwd: Path) -> str:
    name = path.relative_to(cwd).as_posix() if path.is_relative_to(cwd) else str(path)
    return os.fsencode(name).decode(errors="replace")
