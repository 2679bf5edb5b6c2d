"""A tool call that the model is still writing. Its arguments come as pieces of one JSON text."""

import contextlib
import json
import re
from typing import NamedTuple

from bridge.base import jsontext
from bridge.base.limits import KIB
from bridge.pi.tools import ToolCall
from bridge.transcript.tools import Bound

SHOWN = Bound(12, 2 * KIB)
# The arguments that are lines of a file, with their sign in a diff.
_SIGNS = {"oldText": "-", "newText": "+", "content": "+"}
# As much of a string as is whole. The first half of a surrogate pair is not.
_IN_STRING = re.compile(r'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]\w\w(?=.{6}|[^\\])|\\u(?![dD][89abAB])\w{4})*+', re.DOTALL)
_LONGEST_ESCAPE = 12
_MOST_KEPT = 16 * KIB


class EditPlace(NamedTuple):
    """Where the model is about to change a file."""

    path: str
    # What it is replacing, once that is known.
    old_text: str
    is_whole_file: bool


class GrowingCall:
    """Each piece is looked at once, so the cost of one does not grow with the call."""

    def __init__(self, tool: str) -> None:
        # The end of the diff so far.
        self.diff = ""
        self._tool = tool
        # The strings that are complete, by their key.
        self._arguments: dict[str, str] = {}
        self._unread = ""
        # The key whose value comes next, if one does.
        self._key: str | None = None
        self._last_string = ""
        # What there is of the string that is open, if one is.
        self._string: str | None = None

    @property
    def call(self) -> ToolCall:
        return ToolCall(self._tool, {key: self._arguments[key] for key in self._arguments.keys() & {"path", "command"}})

    @property
    def place(self) -> EditPlace | None:
        path = self.call.path if self._tool in ("edit", "write") else ""
        return EditPlace(path, self._arguments.get("oldText", ""), self._tool == "write") if path else None

    def feed(self, piece: str) -> None:
        text, at = self._unread + piece, 0
        while at < len(text):
            if self._string is None:
                at = self._between_strings(text, at)
                continue
            found = _IN_STRING.match(text, at)
            assert found
            self._add(found[0])
            if not text.startswith('"', at := found.end()):
                break
            self._last_string, self._string, at = self._string, None, at + 1
            if self._key:
                self._arguments[self._key], self._key = self._last_string, None
        self._unread = text[at:] if len(text) - at <= _LONGEST_ESCAPE else ""  # More is no JSON.

    def _between_strings(self, text: str, at: int) -> int:
        between, quote, _ = text[at : (end := text.find('"', at) + 1 or len(text))].partition('"')
        if between := between.strip():
            self._key = self._last_string if between == ":" else None
        if quote:
            self._string = ""
            if self._sign:
                self.diff = SHOWN.tail(self.diff.removesuffix("\n+").removesuffix("\n-") + f"\n{self._sign}").lstrip()
        return end

    def _add(self, escaped: str) -> None:
        with contextlib.suppress(ValueError):
            text = jsontext.whole(json.loads(f'"{escaped}"', strict=False))
            if self._string is not None and len(self._string) < _MOST_KEPT:
                self._string += text
            if self._sign:
                self.diff = SHOWN.tail(self.diff + text.replace("\n", f"\n{self._sign}"))

    @property
    def _sign(self) -> str:
        return _SIGNS.get(self._key or "", "") if self._tool in ("edit", "write") else ""
