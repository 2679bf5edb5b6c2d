"""What pi's extensions show and ask."""

from typing import TYPE_CHECKING

from bridge.chat.drafts import Draft
from bridge.chat.editor import Level
from bridge.chat.questions import Answer, Question
from bridge.chat.state import Widget
from bridge.pi.events import UiMethod, UiRequest
from bridge.pi.messages import plain
from bridge.pi.process import PiProcess
from bridge.transcript.blocks import TextInput

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_LEVELS: dict[str | None, Level] = {"warning": "warning", "error": "error"}


class ExtensionUi:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.statuses: dict[str, str] = {}
        self.widgets: dict[str, Widget] = {}
        self.title: str | None = None

    def clear(self) -> None:
        self.statuses, self.widgets, self.title = {}, {}, None

    def handle(self, request: UiRequest, process: PiProcess) -> None:
        match request.method:
            case _ if request.is_dialog:
                self._dialog(request, process)
            case UiMethod.NOTIFY:
                self._chat.editor.notify(_LEVELS.get(request.notify_type, "info"), plain(request.message or ""))
            case UiMethod.STATUS if request.status_text:
                self.statuses[request.status_key] = " ".join(plain(request.status_text).split())
            case UiMethod.STATUS:
                self.statuses.pop(request.status_key, None)
            case UiMethod.WIDGET if request.widget_lines:
                lines = plain("\n".join(request.widget_lines)).split("\n")
                below = request.widget_placement == "belowEditor"
                widget = Widget(request.widget_key, lines, "belowEditor" if below else "aboveEditor")
                self.widgets[widget.key] = widget
            case UiMethod.WIDGET:
                self.widgets.pop(request.widget_key, None)
            case UiMethod.TITLE:
                self.title = plain(request.title or "")
            case UiMethod.COMPOSER_TEXT:
                self._chat.offer(Draft(request.text))

    def _dialog(self, request: UiRequest, process: PiProcess) -> None:
        title, _, rest = plain(request.title or "").strip().partition("\n")
        body = "\n".join(filter(None, [rest.strip("\n"), plain(request.message or "")]))
        values: dict[str, str | bool] = {"Yes": True, "No": False} if request.method == UiMethod.CONFIRM else {}
        for option in request.options:
            values[" ".join(plain(option).split())] = option
        typed = None
        if request.method in (UiMethod.INPUT, UiMethod.EDITOR):
            typed = TextInput(request.method == UiMethod.EDITOR, request.placeholder or "", request.prefill or "")

        def reply(answer: Answer) -> None:
            process.answer(request.id, answer.value if typed or answer.value is None else values[answer.value])

        seconds = request.timeout / 1000 if request.timeout else None
        self._chat.questions.pose(Question(title, body, list(values), typed, seconds=seconds), reply)
