"""Messages that wait: in pi's queue, or held here while pi could not take them."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from bridge.chat.state import Queued
from bridge.panel.drafts import Draft
from bridge.pi.commands import Delivery
from bridge.transcript import attachments


class Waiting(NamedTuple):
    draft: Draft
    delivery: Delivery
    # As pi reports it: with context added and templates expanded.
    text: str = ""
    # For one that is held: sends it, with its context as it was gathered.
    resume: Callable[[], Awaitable[object]] | None = None


class Queue:
    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self.in_pi: list[Waiting] = []
        self.held: list[Waiting] = []

    @property
    def shown(self) -> list[Queued]:
        return [Queued(waiting.draft.message, waiting.delivery) for waiting in self.in_pi + self.held]

    def update(self, steering: list[str], follow_up: list[str]) -> None:
        known, self.in_pi = self.in_pi, []
        queues: dict[Delivery, list[str]] = {"steer": steering, "followUp": follow_up}
        for delivery, texts in queues.items():
            for text in texts:
                same = next((w for w in known if (w.delivery, w.text) == (delivery, text)), None)
                if same:
                    known.remove(same)
                self.in_pi.append(same or Waiting(Draft(attachments.parse(text, self._cwd)[0]), delivery, text))

    def identify(self, draft: Draft, delivery: Delivery) -> None:
        """The message that pi queued last came from this draft, which is what to give back."""
        places = [index for index, waiting in enumerate(self.in_pi) if waiting.delivery == delivery]
        if places:
            self.in_pi[places[-1]] = self.in_pi[places[-1]]._replace(draft=draft)

    def take_held(self) -> list[Draft]:
        held, self.held = self.held, []
        return [waiting.draft for waiting in held]

    def take_all(self) -> list[Draft]:
        in_pi, self.in_pi = self.in_pi, []
        return [waiting.draft for waiting in in_pi] + self.take_held()
