"""How long the server waits for other programs. It is one value, so that a test can shorten what it has to sit out."""

from typing import NamedTuple


class Deadlines(NamedTuple):
    """All in seconds."""

    # For pi to answer a command that waits for no model, program or person.
    quick_command: float = 20.0
    # For pi to start, before the chat says that it is slow.
    slow_start: float = 4.0
    # For pi to stop its work, before it is ended.
    stop: float = 5.0
    # For pi to exit when it is asked to, before it is killed.
    exit: float = 2.0


DEFAULT_DEADLINES = Deadlines()
