"""The socket on which a server with no editor can be reached. Only its user can open the folder that it is in."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir
from bridge.base.system import is_peer_the_same_user
from bridge.lasting import sockets
from bridge.lasting.link import Link


class Listener:
    def __init__(self, workspace: Path, key: str, describe_chats: Callable[[], list[str]]) -> None:
        """Raises Refusal."""
        self._workspace = workspace
        self._describe_chats = describe_chats
        self._since = time.time()
        self._path = sockets.folder() / f"{key}-{os.getpid()}.sock"
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            state_dir()
            for folder in (self._path.parent.parent, self._path.parent):
                folder.mkdir(exist_ok=True)
                folder.chmod(0o700)
            # Under its real name, a socket that does not listen yet would be taken for a stale one.
            with sockets.short_name(self._path.with_suffix(".new")) as name:
                self._socket.bind(name)
                self._socket.listen()
                os.replace(name, self._path)
        except OSError as error:
            self._socket.close()
            raise Refusal(f"Cannot listen for the next editor in {self._path.parent}: {error}.") from error
        self._socket.setblocking(False)

    async def next_visitor(self, seconds: float) -> Link | Literal["stop"] | None:
        """Serve one visitor, if one comes in that time. Returns the new editor that it has brought, or its order."""
        loop = asyncio.get_running_loop()
        has_visitor = asyncio.Event()
        loop.add_reader(self._socket, has_visitor.set)
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(has_visitor.wait(), seconds)
        finally:
            loop.remove_reader(self._socket)
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            connection, _ = self._socket.accept()
            return await asyncio.to_thread(self._serve, connection, self._describe_chats())
        return None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
        self._socket.close()

    def _serve(self, connection: socket.socket, chats: list[str]) -> Link | Literal["stop"] | None:
        with connection:
            connection.settimeout(sockets.SECONDS)
            message = sockets.receive(connection) if is_peer_the_same_user(connection) else {}
            match message.get("wish"):
                case "status":
                    workspace = str(self._workspace)
                    sockets.send(connection, workspace=workspace, since=self._since, pid=os.getpid(), chats=chats)
                case "stop" if message["workspace"] in (None, str(self._workspace)):
                    sockets.send(connection, workspace=str(self._workspace))
                    connection.detach()  # It closes as we exit, which the visitor waits for.
                    return "stop"
                case "take over" if message["version"] == sockets.VERSION:
                    return _take_pipes(connection, message)
                case str():
                    sockets.send(connection)
        return None


def _take_pipes(connection: socket.socket, message: dict[str, Any]) -> Link:
    sockets.send(connection, accepted=True)
    reading, writing, errors, lifeline = descriptors = socket.recv_fds(connection, 1, 4)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    first_message = message["first"].encode("latin-1")
    return Link(reading, writing, errors, lifeline, message["parent"], first_message, message["variables"])
