"""One chat's panel: its parts put together, and the notices that every layer above shows in it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal, SetupProblem
from bridge.base.tasks import Tasks
from bridge.panel.asides import Asides
from bridge.panel.composer import Composer
from bridge.panel.drafts import Draft
from bridge.panel.extension_ui import ExtensionUi, Notify
from bridge.panel.history import History, Source
from bridge.panel.links import Links
from bridge.panel.outputs import Outputs
from bridge.panel.questions import Questions, ShowDialog
from bridge.transcript.asides import Notice
from bridge.transcript.blocks import Action, Block, Status
from bridge.transcript.fold import Fold
from bridge.transcript.transcript import Transcript


class _Surroundings(NamedTuple):
    """What a fold needs from its chat."""

    cwd: Path
    links: Links
    outputs: Outputs
    asides: Asides

    @property
    def retry_button(self) -> Action:
        return self.links.retry_button

    def keep_output(self, text: str, file: str | None) -> str | None:
        number = self.outputs.keep(text, file)
        return None if number is None else self.links.document_uri("output", number, "output.txt")

    def keep_notice(self, block: Block) -> None:
        self.asides.keep(Notice.of(block))

    def prompt_actions(self, block_id: str) -> list[Action]:
        rewind = self.links.button("Rewind", f"/rewind {block_id}", "rewind")
        return [rewind, self.links.button("Fork", f"/fork {block_id}", "fork")]


class Panel:
    def __init__(
        self, chat_id: str, cwd: Path, show_dialog: ShowDialog, notify: Notify, on_change: Callable[[], None]
    ) -> None:
        self.links = Links(chat_id)
        self.notify = notify
        # Call this when anything that the editor shows of the chat may have changed.
        self.changed = on_change
        # The chat's background work. A refusal in it becomes a notice, and it is cancelled when the panel closes.
        self.tasks = Tasks(self.report)
        self.outputs = Outputs()
        self.transcript = Transcript(on_change)
        self.asides = Asides()
        surroundings = _Surroundings(cwd, self.links, self.outputs, self.asides)
        self.fold = Fold(self.transcript, surroundings)
        self.history = History(self.transcript, surroundings, self.asides)
        self.composer = composer = Composer(cwd, on_change)
        self.questions = Questions(
            self.links,
            self.transcript,
            show_dialog,
            self.tasks,
            lambda text: composer.add(Draft(text)),
            surroundings.keep_notice,
        )
        self.extension_ui = ExtensionUi(self.questions, self.composer, notify)
        # The notices that say why pi cannot work.
        self._problems: list[Block] = []

    def notice(self, title: str, body: str = "", status: Status = "done", actions: Iterable[Action] = ()) -> Block:
        return self.fold.notice(title, body, status, actions)

    def lasting_notice(
        self, title: str, body: str = "", status: Status = "done", actions: Iterable[Action] = ()
    ) -> None:
        """Tell of something that has happened to the work or to a run. A reopened chat shows it too."""
        self.asides.keep(Notice.of(self.notice(title, body, status, actions)))

    def report(self, error: Refusal, title: str = "That did not work", actions: Iterable[Action] = ()) -> None:
        """Show a refusal as a notice. One that reaches several tasks, as a failed start does, is shown only once."""
        if not error.is_shown:
            error.is_shown = True
            notice = self.notice(title, str(error), "failed", actions)
            if isinstance(error, SetupProblem):
                self._problems.append(notice)

    def report_failed_start(self, error: Refusal, actions: Iterable[Action]) -> None:
        """It takes the place of what earlier starts have reported."""
        self.remove_problems()
        if not isinstance(error, SetupProblem):  # The set-up card says all of that.
            error.is_shown = True
            self._problems.append(self.notice("pi could not start", str(error), "failed", actions))

    def remove_problems(self) -> None:
        """Take away the notices that say why pi cannot work, as they are no longer true."""
        while self._problems:
            self.transcript.remove(self._problems.pop())

    def replace_transcript(self, source: Source | None) -> None:
        """Show another session, or another branch. The open questions stay, as they still wait for an answer."""
        self.history.restart(source)
        for question in self.questions.open:
            self.transcript.put(question)
        self.changed()

    def close(self) -> None:
        self.tasks.cancel()
        self.outputs.close()
