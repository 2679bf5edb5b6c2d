"""What pi's extensions show and ask: dialogs, messages, status texts, widgets and a title."""

from collections.abc import Callable
from typing import Literal

from attrs import frozen

from bridge.base.naming import shortened
from bridge.panel.composer import Composer
from bridge.panel.drafts import Draft
from bridge.panel.questions import Answer, Question, Questions
from bridge.pi.events import UiMethod, UiRequest
from bridge.pi.messages import plain
from bridge.transcript.blocks import TextInput

Level = Literal["info", "warning", "error"]
# Shows a message in the editor, outside the chat.
Notify = Callable[[Level, str], None]
# Gives pi the answer to the dialog with that id. None cancels the dialog.
AnswerDialog = Callable[[str, str | bool | None], None]

_LEVELS: dict[str | None, Level] = {"warning": "warning", "error": "error"}
# The title and the body of a notice.
TERMINAL_SCREEN = (
    "An extension has a screen that only pi's terminal can show",
    "It was closed with no answer. To use it, run `pi` in a terminal.",
)


@frozen
class Widget:
    """Lines that an extension wants shown next to the composer."""

    key: str
    lines: list[str]
    placement: Literal["aboveEditor", "belowEditor"]


class ExtensionUi:
    def __init__(self, questions: Questions, composer: Composer, notify: Notify) -> None:
        self.statuses: dict[str, str] = {}
        self.widgets: dict[str, Widget] = {}
        self.title: str | None = None
        self._questions = questions
        self._composer = composer
        self._notify = notify
        # The companion's key for the next dialog, and the open question for each earlier key.
        self._next_key: str | None = None
        self._abortable: dict[str, str] = {}

    def expect_abortable(self, key: str) -> None:
        self._next_key = key

    def abort(self, key: str) -> None:
        self._questions.withdraw(self._abortable.get(key, ""))

    def widget_failed(self, key: str, error: str) -> None:
        line = shortened(plain(f"The widget {key} can be shown only in pi's terminal: {error}"), 200)
        self.widgets[key] = Widget(key, [line], "aboveEditor")

    def clear(self) -> None:
        self.statuses, self.widgets, self.title = {}, {}, None

    def handle(self, request: UiRequest, answer_dialog: AnswerDialog) -> None:
        match request.method:
            case _ if request.is_dialog:
                self._ask(request, answer_dialog)
            case UiMethod.NOTIFY:
                self._notify(_LEVELS.get(request.notify_type, "info"), plain(request.message or ""))
            case UiMethod.STATUS if request.status_text:
                self.statuses[request.status_key] = " ".join(plain(request.status_text).split())
            case UiMethod.STATUS:
                self.statuses.pop(request.status_key, None)
            case UiMethod.WIDGET:
                self._set_widget(request)
            case UiMethod.TITLE:
                self.title = plain(request.title or "")
            case UiMethod.COMPOSER_TEXT:
                self._composer.add(Draft(request.text))

    def _set_widget(self, request: UiRequest) -> None:
        from bridge.panel.widgets import readable  # Start-up does not pay for it.

        key, below = request.widget_key, request.widget_placement == "belowEditor"
        if lines := readable(request.widget_lines or []):
            self.widgets[key] = Widget(key, lines, "belowEditor" if below else "aboveEditor")
        else:
            self.widgets.pop(key, None)

    def _ask(self, request: UiRequest, answer_dialog: AnswerDialog) -> None:
        title, _, rest = plain(request.title or "").strip().partition("\n")
        body = "\n".join(filter(None, [rest.strip("\n"), plain(request.message or "")]))
        # From each option as it is shown to the value that the extension expects back.
        values: dict[str, str | bool] = {"Yes": True, "No": False} if request.method == UiMethod.CONFIRM else {}
        for option in request.options:
            values[" ".join(plain(option).split())] = option
        text_input = None
        if request.method in (UiMethod.INPUT, UiMethod.EDITOR):
            text_input = TextInput(request.method == UiMethod.EDITOR, request.placeholder or "", request.prefill or "")

        key, self._next_key = self._next_key or request.id, None

        def on_answer(answer: Answer) -> None:
            self._abortable.pop(key, None)
            answer_dialog(request.id, answer.value if text_input or answer.value is None else values[answer.value])

        seconds = request.timeout / 1000 if request.timeout else None
        question = Question(title, body, list(values), text_input, timeout_seconds=seconds)
        self._abortable[key] = self._questions.ask_with_callback(question, on_answer)
