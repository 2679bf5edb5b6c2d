"""The notices of requests to the model that have failed.

Only what a session stores decides how they end up: a failure that another answer follows was retried. So a reopened
chat shows them as the live one did.
"""

from collections.abc import Callable

from bridge.pi import events
from bridge.pi.messages import plain
from bridge.transcript.blocks import Action, Block
from bridge.transcript.failures import explain
from bridge.transcript.tools import OUTPUT
from bridge.transcript.transcript import Transcript, new_id


class Attempts:
    def __init__(self, transcript: Transcript, keep_output: Callable[[str, None], str | None], retry: Action) -> None:
        self._transcript = transcript
        self._keep_output = keep_output
        self._retry = retry
        # The notice of the last answer and its error, if that failed, and how many have failed in a row.
        self._latest: tuple[Block, str] | None = None
        self._count = 0

    @property
    def offer(self) -> list[Block]:
        """The notice with the Retry button, if there is one."""
        for block in reversed(self._transcript.blocks.values()):
            if block.kind == "user":
                break
            if self._retry in block.actions:
                return [block]
        return []

    def failed(self, error: str) -> None:
        block = Block(new_id(), "notice")
        if whole := explain(error).whole:
            block.more = self._keep_output(whole, None)
        self._latest, self._count = (block, error), self._count + 1
        self._show_as_last()

    def will_retry(self, event: events.RetryStart) -> None:
        if self._latest:
            wait = f"{event.delay_ms / 1000:.2g}" if event.delay_ms < 10_000 else round(event.delay_ms / 1000)
            self._show(f". Retry {event.attempt} of {event.max_attempts} in {wait} s", is_last=False)

    def next_began(self) -> None:
        if self._latest:
            self._show(". pi tried again", is_last=False)
            self._latest = None

    def succeeded(self) -> None:
        self._count = 0

    def ended(self, *, offers_retry: bool) -> None:
        """No further attempt follows."""
        if self._latest:
            self._latest[0].actions = [self._retry] if offers_retry else []
            self._show_as_last()
        self._latest, self._count = None, 0

    def withdraw_offer(self) -> None:
        for block in self.offer:
            block.actions = []
            self._transcript.put(block)

    def _show_as_last(self) -> None:
        self._show(f". pi gave up after {self._count} attempts" if self._count > 1 else "", is_last=True)

    def _show(self, outcome: str, *, is_last: bool) -> None:
        assert self._latest
        block, failure = self._latest[0], explain(self._latest[1])
        lines = [OUTPUT.head(plain(failure.message)), failure.fix if is_last else ""]
        block.title, block.body = failure.title + outcome, "\n".join(filter(None, lines))
        block.status = "failed" if is_last else "done"
        self._transcript.put(block)
