"""How long the write path waits for the editor and for other programs."""

from typing import NamedTuple


class Deadlines(NamedTuple):
    """In seconds."""

    edit: float = 5.0
    """For the change that shows that the editor has applied an edit."""
    in_flight: float = 0.5
    """For a change that the editor has already made to reach us."""
    reload: float = 2.0
    """For the editor to read a changed file again."""
    quiet: float = 0.1
    """How long a file must stay unchanged before its writer counts as finished."""
