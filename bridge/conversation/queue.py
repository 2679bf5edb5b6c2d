"""Our copy of pi's queue: the messages that it has accepted during a run, and not yet given to the model.

pi knows only their expanded texts. Each is matched here with the draft that it came from, so that the user gets back
what they typed, with its attachments.
"""

from pathlib import Path
from typing import NamedTuple

from bridge.panel.drafts import Draft
from bridge.pi import commands, events, replies
from bridge.pi.commands import Delivery
from bridge.pi.process import PiProcess
from bridge.transcript import attachments


class QueuedDraft(NamedTuple):
    draft: Draft
    delivery: Delivery
    # As pi reports it: with context added and templates expanded.
    text: str = ""


class PiQueue:
    def __init__(self, cwd: Path) -> None:
        self.messages: list[QueuedDraft] = []
        self._cwd = cwd
        # How many requests to empty the queue pi has yet to answer.
        self._clear_requests = 0

    def follow(self, update: events.QueueUpdate) -> None:
        # pi announces an emptied queue before it answers. If it exits in between, the drafts must still be here.
        if update.steering or update.follow_up or not self._clear_requests:
            self._match(update.steering, update.follow_up)

    def set_newest_draft(self, draft: Draft, delivery: Delivery) -> None:
        """Note that the message which pi queued last came from this draft."""
        places = [index for index, queued in enumerate(self.messages) if queued.delivery == delivery]
        if places:
            self.messages[places[-1]] = self.messages[places[-1]]._replace(draft=draft)

    async def take_from_pi(self, process: PiProcess) -> list[QueuedDraft]:
        """Have pi empty its queue, and return what was in it. There is no deadline: a late answer would lose that."""
        taken: list[QueuedDraft] = []

        def on_reply(data: replies.Data) -> None:
            cleared = replies.read(data, replies.Queue)
            self._match(cleared.steering, cleared.follow_up)
            taken.extend(self.messages)
            self.messages = []

        self._clear_requests += 1
        try:
            await process.request(commands.ClearQueue(), on_reply=on_reply, has_deadline=False)
        except BaseException:
            self.messages[:0] = taken  # The caller gets nothing, so the drafts stay here for `take_lost`.
            raise
        finally:
            self._clear_requests -= 1
        return taken

    def take_lost(self) -> list[Draft]:
        """Empty the copy, when pi has exited or has dropped its queue without a word."""
        lost, self.messages = self.messages, []
        return [queued.draft for queued in lost]

    def _match(self, steering: list[str], follow_up: list[str]) -> None:
        known, self.messages = self.messages, []
        queues: dict[Delivery, list[str]] = {"steer": steering, "followUp": follow_up}
        for delivery, texts in queues.items():
            for text in texts:
                same = next((one for one in known if (one.delivery, one.text) == (delivery, text)), None)
                if same:
                    known.remove(same)
                self.messages.append(same or QueuedDraft(Draft(attachments.parse(text, self._cwd)[0]), delivery, text))
