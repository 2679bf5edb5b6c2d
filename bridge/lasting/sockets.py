"""The sockets of the servers that have no editor, and what is said on them.

A visitor sends a line of JSON with its `wish`, and gets one back. Every version has to understand `status` and `stop`.
"""

import contextlib
import hashlib
import json
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bridge import PROTOCOL_VERSION, __version__
from bridge.base.state_dir import sockets_path

VERSION = f"{__version__} (protocol {PROTOCOL_VERSION})"
SECONDS = 5
_MOST_BYTES = 1 << 24


def folder() -> Path:
    """A home folder can be shared by several machines, and a socket cannot."""
    return sockets_path() / socket.gethostname()


def waiting() -> list[Path]:
    return sorted(folder().glob("*.sock"))


def key_of(workspace: Path, flags: Sequence[str | None]) -> str:
    """The start of a socket's name. An editor takes over only from a server that starts pi as its own would."""
    facts = [str(workspace), *flags, os.environ.get("PI_CODING_AGENT_DIR")]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


@contextlib.contextmanager
def short_name(path: Path) -> Iterator[str]:
    """A socket's address may have only about 100 bytes, and the state folder can be anywhere."""
    with tempfile.TemporaryDirectory(dir="/tmp") as temp:
        os.symlink(path.parent, f"{temp}/to")
        yield f"{temp}/to/{path.name}"


def send(connection: socket.socket, **message: object) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def receive(connection: socket.socket) -> dict[str, Any]:
    """Raises OSError or ValueError. The other side sends nothing more before it has an answer."""
    with connection.makefile("rb") as stream:
        return dict(json.loads(stream.readline(_MOST_BYTES)))
