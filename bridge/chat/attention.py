"""Whether a chat has something that the user has not seen, and telling them of it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from bridge.base.naming import shortened
from bridge.panel.extension_ui import Level

Standing = Literal["idle", "working", "waiting", "failed", "unread"]
STANDING_TEXTS: dict[Standing, str] = {
    "idle": "",
    "working": "working",
    "waiting": "needs an answer",
    "failed": "failed",
    "unread": "done, not read yet",
}
# A longer message would wrap, which in some editors stops the user's typing.
_TITLE_LENGTH = 24


class News(NamedTuple):
    chat: str
    message: str
    level: Level


class Attention:
    def __init__(self, chat_id: str, is_in_view: Callable[[], bool], tell: Callable[[News], None]) -> None:
        # Of the last run. A failure shows until the next.
        self.has_failed = False
        self.is_unread = False
        self._chat_id = chat_id
        self._is_in_view = is_in_view
        self._tell = tell

    def standing(self, *, is_working: bool, needs_answer: bool) -> Standing:
        if needs_answer or is_working:
            return "waiting" if needs_answer else "working"
        return "failed" if self.has_failed else "unread" if self.is_unread else "idle"

    def run_started(self) -> None:
        self.has_failed = self.is_unread = False

    def run_ended(self, outcome: str, title: str) -> None:
        self.has_failed = outcome == "failed"
        self.is_unread = outcome != "aborted" and not self._is_in_view()
        if self.is_unread:
            self._say(
                title, "has failed" if self.has_failed else "has finished", "error" if self.has_failed else "info"
            )

    def question_asked(self, title: str) -> None:
        if not self._is_in_view():
            self._say(title, "needs an answer", "warning")

    def _say(self, title: str, what: str, level: Level) -> None:
        self._tell(News(self._chat_id, f"“{shortened(title, _TITLE_LENGTH)}” {what}", level))
