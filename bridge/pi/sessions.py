"""pi's session files, read without pi and never written. All of this blocks: call it off the event loop."""

import contextlib
import mmap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from bridge.base import jsontext
from bridge.base.errors import Refusal
from bridge.base.limits import KIB
from bridge.base.spelling import real_path
from bridge.pi.messages import Entry, EntryType, Role, Wire

_CHUNK_BYTES = 256 * KIB
# JSON escapes the quotes inside strings, so text in a message cannot match this.
_NAME_ENTRY = b'"session_info"'


class Header(Wire):
    type: str
    id: str
    cwd: str = ""
    version: int = 1
    timestamp: str = ""
    # Set in a fork or a copy.
    parent_session: str | None = None


class _Link(Wire):
    id: str
    parent_id: str | None = None


class Summary(NamedTuple):
    file: Path
    name: str | None
    first_message: str
    modified: float
    size: int
    header: Header


_HEADER = msgspec.json.Decoder(Header)
_ENTRY = msgspec.json.Decoder(Entry)
_LINK = msgspec.json.Decoder(_Link)


def read_header(file: Path) -> Header:
    try:
        with file.open("rb") as lines:
            return _header(lines.readline(64 * KIB))
    except OSError as error:
        raise Refusal(f"Cannot open the session {file}: {error.strerror}.") from error
    except ValueError:
        raise Refusal(f"{file} is not a pi session: its first line is not a session header.") from None


def read_branch(file: Path, leaf: str | None = None) -> Iterator[Entry]:
    """The entries from `leaf` (by default the last) back to the root, read only as far as they are used."""
    if read_header(file).version < 3:  # pi rewrites such a file on opening it, which moves every line.
        entries = list(read_backwards(file))
        return branch(entries, leaf) if any(entry.id for entry in entries) else iter(entries)
    return branch(read_backwards(file), leaf)


def newest_message(file: Path) -> Entry | None:
    """The last message on the session's current branch."""
    return next((entry for entry in read_branch(file) if entry.message), None)


def branch(newest_first: Iterable[Entry], leaf: str | None) -> Iterator[Entry]:
    wanted = leaf
    for entry in newest_first:
        if entry.id and wanted in (None, entry.id):
            yield entry
            if not (wanted := entry.parent_id):
                return


def read_backwards(file: Path) -> Iterator[Entry]:
    """The entries of all branches, newest first. Like pi, this passes over lines that are damaged or half written."""
    for line in _lines_backwards(file):
        if (entry := parse_entry(line)) and entry.type != EntryType.HEADER:
            yield entry


def mentions(file: Path, size: int, text: str) -> bool:
    """Whether a text occurs anywhere in the first `size` bytes of a session."""
    with contextlib.suppress(OSError, ValueError), _mapped(file) as data:
        return data.find(jsontext.encode(text)[1:-1], 0, size) >= 0
    return False


def list_sessions(folder: Path, cwd: Path | None) -> list[Summary]:
    """Those in a folder of sessions. With `cwd` only its own: the folder's name is a lossy encoding of that."""
    return list(filter(None, (summarize(file, cwd) for file in folder.glob("*.jsonl"))))


def summarize(file: Path, cwd: Path | None) -> Summary | None:
    """A session's name and first prompt, or None if the file is no session, or one of another folder."""
    with contextlib.suppress(OSError, ValueError):
        return _summarize(file, cwd)
    return None


def prompts(file: Path) -> Iterator[str]:
    """Those of all branches, oldest first. Only their own lines are parsed."""
    with contextlib.suppress(OSError, ValueError), _mapped(file) as data:
        yield from _prompts(data)


def last_prompt(file: Path) -> str:
    with contextlib.suppress(OSError, ValueError), _mapped(file) as data:
        return next((one.message.text for one in _with(b'"user"', data) if one.message and one.role == Role.USER), "")
    return ""


def _prompts(data: mmap.mmap) -> Iterator[str]:
    while (found := data.find(b'"user"')) >= 0:
        data.seek(data.rfind(b"\n", 0, found) + 1)
        if (entry := parse_entry(data.readline())) and entry.message and entry.role == Role.USER:
            yield entry.message.text


def _summarize(file: Path, cwd: Path | None) -> Summary | None:
    with _mapped(file) as data:
        header = _header(data.readline())
        if cwd and header.cwd != str(cwd) and real_path(header.cwd) != cwd:
            return None
        first = next(_prompts(data), "")
        return Summary(file, _name(data), first, file.stat().st_mtime, len(data), header)


def _name(data: mmap.mmap) -> str | None:
    return next((entry.name or None for entry in _with(_NAME_ENTRY, data) if entry.type == EntryType.NAME), None)


def _with(text: bytes, data: mmap.mmap) -> Iterator[Entry]:
    """The entries whose line has a text, newest first."""
    end = len(data)
    while (found := data.rfind(text, 0, end)) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        data.seek(end)
        if entry := parse_entry(data.readline()):
            yield entry


@contextlib.contextmanager
def _mapped(file: Path) -> Iterator[mmap.mmap]:
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _header(line: bytes) -> Header:
    header = jsontext.decode(line, _HEADER)
    if header.type != EntryType.HEADER:
        raise ValueError(header.type)
    return header


def parse_entry(line: bytes) -> Entry | None:
    with contextlib.suppress(ValueError):
        return jsontext.decode(line, _ENTRY)
    with contextlib.suppress(ValueError):  # An entry of a shape unknown to us still links its neighbours.
        link = jsontext.decode(line, _LINK)
        return Entry(type="unknown", id=link.id, parent_id=link.parent_id)
    return None


def _lines_backwards(file: Path) -> Iterator[bytes]:
    """A file's lines, last first. It is open only while a chunk is read: a paused reader may live very long."""
    try:
        position = file.stat().st_size
        later: list[bytes] = []
        while position:
            size = min(position, _CHUNK_BYTES)
            position -= size
            with file.open("rb") as opened:
                opened.seek(position)
                first, *lines = opened.read(size).split(b"\n")
            if lines:
                lines[-1] += b"".join(reversed(later))
                later = []
                yield from filter(None, reversed(lines))
            later.append(first)
        yield b"".join(reversed(later))
    except OSError as error:
        raise Refusal(f"Cannot read the session {file}: {error.strerror}.") from error
