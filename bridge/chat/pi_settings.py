"""`/settings`: those of pi's own settings that matter outside its terminal. pi saves them for the user."""

from typing import NamedTuple, get_args

from bridge.base.errors import BadInput
from bridge.chat.models import Models
from bridge.conversation.conversation import Conversation
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi import operations
from bridge.pi.commands import QueueMode, ThinkingLevel

_SWITCH = ("true", "false")
_MOST_MODELS = 9


class PiSetting(NamedTuple):
    meaning: str
    # None for a model.
    values: tuple[str, ...] | None


# By their names in pi's settings.json.
PI_SETTINGS = {
    "defaultModel": PiSetting("The model of a new chat", None),
    "defaultThinkingLevel": PiSetting("The thinking level of a new chat", get_args(ThinkingLevel)),
    "compaction.enabled": PiSetting("Summarise the context when it gets too long", _SWITCH),
    "retry.enabled": PiSetting("Try again when the provider fails", _SWITCH),
    "steeringMode": PiSetting("How queued steering messages are delivered", get_args(QueueMode)),
    "followUpMode": PiSetting("How queued follow-ups are delivered", get_args(QueueMode)),
    "images.autoResize": PiSetting("Shrink large images for the model", _SWITCH),
    "images.blockImages": PiSetting("Keep all images from the model", _SWITCH),
    "cacheWarming": PiSetting("When to keep the provider's cache warm", ("off", "streaming", "idle")),
    "transport": PiSetting("How to reach a provider", ("auto", "sse", "websocket", "websocket-cached")),
}


class PiSettings:
    def __init__(self, conversation: Conversation, models: Models, panel: Panel) -> None:
        self._conversation = conversation
        self._models = models
        self._panel = panel

    async def change(self, name: str, value: str) -> None:
        """With no value, the user is asked for one. pi would save any value at all, so it is checked here."""
        if name not in PI_SETTINGS:
            raise BadInput(f"/settings has no {name}. It has: {', '.join(PI_SETTINGS)}.")
        values = PI_SETTINGS[name].values
        if not (value := value or await self._ask(name)):
            return
        if values is None:
            value = await self._models.find(value, prefers_scoped=True)
        elif value not in values:
            raise BadInput(f"{value!r} is not one of: {', '.join(values)}.")
        in_effect = (await self._conversation.commands.operate(operations.SetSetting(name, value)))[name]
        overridden = f"This project's .pi/settings.json overrides it with {in_effect}." if in_effect != value else ""
        self._panel.notice(f"Saved in pi's settings: {name} is {value}", overridden)

    async def _ask(self, name: str) -> str:
        meaning, values = PI_SETTINGS[name]
        now = (await self._conversation.commands.operate(operations.GetSettings()))[name]
        body = f"{name} is {now or 'not set'}."
        if values is None:
            known = await self._models.names()
            likely = dict.fromkeys([self._models.current or "", *self._models.scoped_among(known), *known])
            values = tuple(model for model in likely if model in known)[:_MOST_MODELS]
            body += f" For any other model, type /settings {name} provider/model."
        return (await self._panel.questions.ask(Question(meaning, body, values, goes_when_closed=True))).value or ""
