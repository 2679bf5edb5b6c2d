"""Going to the servers that have no editor: to give one a new editor, to ask what they do, or to stop them."""

import contextlib
import json
import os
import re
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from bridge.base.spelling import real_path
from bridge.base.system import native_path
from bridge.lasting import sockets
from bridge.lasting.link import Link

_LONGEST_HEADER = 2048
_LARGEST_INITIALIZE = 1 << 20
_NONE_RUNNING = "Nothing is running with no editor."


def hand_over(link: Link, flags: Sequence[str | None]) -> Link | None:
    """Give the editor to a server that waits for it, and return None. Otherwise returns the link to serve it on."""
    if link.lifeline is None or not (waiting := sockets.waiting()):
        return link
    link = link._replace(first_message=_read_message(link.input))
    key = sockets.key_of(_workspace_in(link.first_message), flags)
    for path in (path for path in waiting if path.name.startswith(key)):
        with _visit(path) as connection:
            if connection and _offer(connection, link):
                return None
    return link


def print_status() -> None:
    lines = []
    for path in sockets.waiting():
        with _visit(path) as connection:
            if connection:
                sockets.send(connection, wish="status")
                found = sockets.receive(connection)
                minutes = int(time.time() - found["since"]) // 60
                lines.append(f"{found['workspace']}: no editor for {minutes} min (process {found['pid']})")
                lines += [f"  {chat}" for chat in found["chats"]]
    print("\n".join(lines) or _NONE_RUNNING)


def stop(workspace: Path | None) -> None:
    """End those of a workspace, or all, and wait until they have gone."""
    lines = []
    for path in sockets.waiting():
        with _visit(path) as connection:
            if connection:
                sockets.send(connection, wish="stop", workspace=workspace and str(workspace))
                if stopped := sockets.receive(connection).get("workspace"):
                    lines.append(f"Stopped the runs in {stopped}. Their chats are there for the next editor.")
                    connection.settimeout(60)
                    connection.recv(1)
    print("\n".join(lines) or _NONE_RUNNING)


@contextlib.contextmanager
def _visit(path: Path) -> Iterator[socket.socket | None]:
    """None if nobody listens there. A server that goes or hangs in the middle is passed over too."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(sockets.SECONDS)
        try:
            with sockets.short_name(path) as name:
                connection.connect(name)
        except OSError as error:
            if isinstance(error, ConnectionRefusedError):  # Its server was killed.
                path.unlink(missing_ok=True)
            yield None
            return
        with contextlib.suppress(OSError, ValueError, KeyError):
            yield connection


def _offer(connection: socket.socket, link: Link) -> bool:
    """The pipes go only after a yes. Otherwise a server that had hung could wake up, and read them beside us."""
    assert link.lifeline is not None
    first = link.first_message.decode("latin-1")
    sockets.send(
        connection,
        wish="take over",
        version=sockets.VERSION,
        first=first,
        parent=link.parent,
        variables=dict(os.environ),
    )
    if not sockets.receive(connection).get("accepted"):
        return False
    socket.send_fds(connection, [b"."], [link.input, link.output, link.errors, link.lifeline])
    return True


def _read_message(descriptor: int) -> bytes:
    """One message with its header, and not a byte more. If it is odd, as much of it as it took to see that."""
    data = b""
    while not data.endswith(b"\r\n\r\n") and len(data) < _LONGEST_HEADER and (byte := os.read(descriptor, 1)):
        data += byte
    length = re.search(rb"(?i)content-length: *(\d+)", data)
    end = len(data) + min(int(length[1]) if length else 0, _LARGEST_INITIALIZE)
    while len(data) < end and (more := os.read(descriptor, end - len(data))):
        data += more
    return data


def _workspace_in(message: bytes) -> Path:
    try:
        return workspace_of(json.loads(message.partition(b"\r\n\r\n")[2])["params"])
    except (ValueError, LookupError, TypeError):
        return Path()


def workspace_of(params: object) -> Path:
    """The folder that stands for an editor's workspace, from the params of `initialize`."""
    match params:
        case {"workspaceFolders": [{"uri": str(uri)}, *_]} | {"rootUri": str(uri)} if uri.startswith("file:"):
            name = native_path(os.fsdecode(unquote_to_bytes(urlsplit(uri, allow_fragments=False).path)))
        case {"rootPath": str(name)}:
            pass
        case _:
            name = os.curdir
    return real_path(name.replace("\0", ""))
