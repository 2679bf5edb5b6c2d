"""The errors that are meant for people. Any other exception is a bug."""


class Refusal(Exception):
    """Something cannot be done. The message names the cause and, where there is one, the fix."""


class SetupProblem(Refusal):
    """pi is not ready for use. `command` is what to run in a terminal about it."""

    def __init__(self, summary: str, command: str, detail: str | None = None) -> None:
        super().__init__(f"{summary} {detail}" if detail else summary)
        self.summary, self.command, self.detail = summary, command, detail


class BadInput(Refusal):
    """The request itself is wrong, so that trying it again cannot help."""
