"""How long the server waits for other programs. It is one value, so that a test can shorten what it has to sit out."""

from typing import NamedTuple


class Deadlines(NamedTuple):
    """The longest waits, in seconds."""

    # For pi to answer a command that waits for no model, program or person.
    quick_command: float = 20.0
    # For pi to start, before the chat says that it is slow.
    slow_start: float = 4.0
    # For pi to stop its work, before it is ended.
    stop: float = 5.0
    # For pi to exit when it is asked to, before it is killed.
    exit: float = 2.0
    # For the change that shows that the editor has applied an edit.
    edit: float = 5.0
    # For a change that the editor has already made to reach us.
    in_flight: float = 0.5
    # For the editor to read a changed file again.
    reload: float = 2.0
    # For a file to stay unchanged, before its writer counts as finished.
    quiet: float = 0.1
    # For the editor to tell its environment, before a command gets the one that it told last.
    environment: float = 0.5
    # For a command to print something, before its row says that it is silent.
    silence: float = 20.0
    # For the language servers to check a batch of edits, while pi waits, and then while it goes on.
    check: float = 2.0
    late_check: float = 30.0
    # For an editor to come back, before the runs that go on without one are stopped.
    unattended: float = 3600.0
    # Between two looks at whether such runs have ended.
    unattended_poll: float = 0.2
    # Between two looks at whether a background job is still running.
    job_poll: float = 0.5
    # Between two looks at whether the user has mended what keeps pi from working.
    setup_poll: float = 1.0


DEFAULT_DEADLINES = Deadlines()
