"""Having the user choose the argument of a command that was typed without one."""

from collections.abc import Callable
from typing import cast

from bridge.base.errors import Refusal
from bridge.chat.choices import ChoiceLists, Topic, newest
from bridge.chat.draft_syntax import Slash
from bridge.panel.questions import Question, Questions

_MOST_OPTIONS = 30


class Picker:
    def __init__(self, choices: ChoiceLists, questions: Questions, open_editor_picker: Callable[[Topic], bool]) -> None:
        self._choices = choices
        self._questions = questions
        self._open_editor_picker = open_editor_picker

    async def pick(self, topic: Topic) -> Slash | None:
        """The command that the user chose. None if they chose none, or if the editor's own picker has taken over."""
        if self._open_editor_picker(topic):
            return None
        found = await self._choices.of(topic)
        shown = newest(topic, found.choices, _MOST_OPTIONS)
        if not shown:
            raise Refusal(f"{found.title}: there is nothing to choose from.")
        messages: dict[str, str] = {}
        for choice in shown:
            label = f"{choice.label.strip()} ({choice.detail})" if topic == "resume" else choice.label.strip()
            label = f"{label} (scoped)" if topic == "scoped-models" and choice.current else label
            messages[f"{label} ({len(messages) + 1})" if label in messages else label] = choice.message
        hint = f"Completion after /{topic} offers all {len(found.choices)}." if len(shown) < len(found.choices) else ""
        answer = await self._questions.ask(Question(found.title, hint, list(messages)))
        if not answer.value:
            return None
        name, _, argument = messages[answer.value].removeprefix("/").partition(" ")
        return Slash(name, argument) if argument else await self.pick(cast(Topic, name))
