"""The pipes to one editor, and leaving that editor's process tree."""

import contextlib
import os
import socket
from collections.abc import Mapping
from typing import NamedTuple

from bridge.base.system import CAN_OUTLIVE_EDITOR

# It exits once the server has let the editor go, with the code that the server has told it.
_STAND_IN = "read -r code; read -r _; exit ${code:-1}"


class Link(NamedTuple):
    input: int
    output: int
    errors: int
    # A socket to the stand-in: the small process that the editor takes for the server. It ends if that is killed.
    lifeline: int | None
    # The process that has started the stand-in.
    parent: int
    # What has been read from `input` already.
    first_message: bytes = b""
    # Those that the editor has started its server with, unless that is this one.
    variables: Mapping[str, str] | None = None

    def take_errors(self) -> None:
        """Send the log, and any stray print, to this editor."""
        for standard in (1, 2):
            os.dup2(self.errors, standard)
        os.close(self.errors)

    def tell_exit_code(self, code: int) -> None:
        if self.lifeline is not None:
            with contextlib.suppress(OSError):
                os.write(self.lifeline, b"%d\n" % code)


def detach() -> Link:
    """Go on as a process that is no descendant of the editor. In the one that it started, this never returns."""
    parent, lifeline = os.getppid(), None
    if CAN_OUTLIVE_EDITOR:
        lifeline, of_stand_in = (end.detach() for end in socket.socketpair())
        if child := os.fork():
            os.waitpid(child, 0)
            os.dup2(of_stand_in, 0)
            to_nowhere(1, 2)
            os.execv("/bin/sh", ["pi-bridge", "-c", _STAND_IN])
        os.setsid()
        if os.fork():
            os._exit(0)
        os.close(of_stand_in)
    link = Link(os.dup(0), os.dup(1), os.dup(2), lifeline, parent)
    to_nowhere(0, 1)
    return link


def to_nowhere(*descriptors: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
