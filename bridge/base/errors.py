"""The errors that are meant for people. Any other exception is a bug."""

from typing import Literal

# What pi needs, in the order in which a user has to provide it.
Requirement = Literal["node", "pi", "login"]


class Refusal(Exception):
    """Something cannot be done. The message names the cause and, where there is one, the fix."""

    # Set once a chat shows it as a notice.
    is_shown = False


class SetupProblem(Refusal):
    """pi is not ready for use.

    `missing` is the first thing that it lacks, and `command` is what to run in a terminal about it. `path_option` is
    the command-line option with which the user can give a program's path instead. It is kept apart, because an editor
    may have a setting for it.
    """

    def __init__(
        self,
        missing: Requirement,
        summary: str,
        command: str,
        detail: str | None = None,
        path_option: str | None = None,
    ) -> None:
        self.missing = missing
        other_fix = f"Or give its path as {path_option}." if path_option else None
        super().__init__(" ".join(filter(None, [summary, other_fix, detail])))
        self.summary, self.command, self.detail, self.path_option = summary, command, detail, path_option


class BadInput(Refusal):
    """The request itself is wrong, so that trying it again cannot help."""
