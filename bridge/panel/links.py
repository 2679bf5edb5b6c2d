"""The URIs and buttons by which an editor refers back to one chat."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote, urlsplit

from bridge.transcript.blocks import Action

SCHEME = "pi-bridge"
COMPOSER_SCHEME = "pi-composer"


class Links(NamedTuple):
    chat_id: str

    @property
    def transcript_uri(self) -> str:
        return self.document_uri("transcript", 0, "pi-chat.md")

    @property
    def composer_uri(self) -> str:
        return f"{COMPOSER_SCHEME}:///{self.chat_id}"

    @property
    def retry_button(self) -> Action:
        return self.button("Retry", "/retry")

    def base_uri(self, number: int, path: Path) -> str:
        """It has the path of the file itself, or a diff would be shown as a rename."""
        own = urlsplit(path.as_uri()).path if path.is_absolute() else f"/{quote(path.name)}"
        return f"{SCHEME}://{self.chat_id}.base.{number}{own}"

    def document_uri(self, kind: Literal["transcript", "output"], number: int, name: str) -> str:
        """The URI of a virtual document. `name` is only for editors to show, and to choose a language by."""
        return f"{SCHEME}:/{self.chat_id}/{kind}/{number}/{quote(os.fsencode(name))}"

    def button(self, title: str, message: str, kind: Literal["rewind", "fork"] | None = None) -> Action:
        """A button that sends a message to the chat, as if the user had typed it."""
        return Action(title, "pi.send", [{"chat": self.chat_id, "message": message}], kind)

    def answer_button(self, question_id: str, option: str) -> Action:
        return Action(option, "pi.answer", [{"chat": self.chat_id, "question": question_id, "answer": option}])


def document_of(uri: str) -> tuple[str, str, int] | None:
    """The chat, the kind and the number of a virtual document, however an editor spells its URI."""
    found = re.match(rf"{SCHEME}:/+(\w+)[/.](transcript|output|base)[/.](\d{{1,9}})/", uri)
    return (found[1], found[2], int(found[3])) if found else None
