"""The names and arguments of pi's own tools."""

from typing import Any, NamedTuple

SHELLS = ("bash", "powershell")
WRITING = ("edit", "write", "rename_symbol")
# codemode does nothing by itself: each call that its script makes is reported on its own.
READ_ONLY = ("read", "grep", "find", "ls", "codemode", "tool_search")


class ToolCall(NamedTuple):
    """One call of a tool. Its arguments are the model's, so any may be missing or of the wrong type."""

    name: str
    arguments: Any

    @property
    def command(self) -> str | None:
        return self._text("command") if self.name in SHELLS else None

    @property
    def reason_to_leave_sandbox(self) -> str:
        return " ".join((self._text("outsideSandbox") or "").split())[:500]

    @property
    def pattern(self) -> str | None:
        return self._text("pattern") if self.name in ("grep", "find") else None

    @property
    def symbol(self) -> str | None:
        """What a call of one of the companion's language tools does."""
        if self.name == "rename_symbol":
            return f"rename {self._text('name')} to {self._text('newName')}"
        return f"{self._text('action')} {self._text('name') or ''}" if self.name == "symbol" else None

    @property
    def written(self) -> str | None:
        return self._text("content") if self.name == "write" else None

    @property
    def path(self) -> str:
        return (self._text("path") or "").removeprefix("@")

    @property
    def line(self) -> int | None:
        """Where a read starts, from zero."""
        offset = self._argument("offset") if self.name == "read" else None
        return offset - 1 if isinstance(offset, int) and offset > 0 else None

    def _text(self, name: str) -> str | None:
        value = self._argument(name)
        return value if isinstance(value, str) else None

    def _argument(self, name: str) -> object:
        return self.arguments.get(name) if isinstance(self.arguments, dict) else None
