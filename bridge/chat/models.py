"""The models that a chat can switch to, and which of them are scoped: picked out by the user as those that they use."""

import time

from bridge.base.errors import BadInput
from bridge.conversation.conversation import Conversation
from bridge.pi import commands, config, operations, replies


class Models:
    """A model goes by `provider/id`."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._logins_read_at = time.time()

    async def names(self) -> dict[str, str]:
        """The name of each model that pi has a login for, by provider. Another chat may have made that login."""
        pi = self._conversation.commands
        if config.logins_changed_at() > self._logins_read_at:
            now = time.time() - 1  # A file's times lag a little behind the clock.
            await pi.operate(operations.ReadLogins())
            self._logins_read_at = now
        models = replies.read(await pi.send(commands.GetAvailableModels()), replies.Models).models
        return {f"{model.provider}/{model.id}": model.name for model in sorted(models, key=lambda one: one.provider)}

    @property
    def current(self) -> str | None:
        now = self._conversation.facts.model
        return f"{now.provider}/{now.id}" if now else None

    def scoped_among(self, models: dict[str, str]) -> list[str]:
        hello = self._conversation.agent.hello
        return [model for model in (hello.scoped_models if hello else []) if model in models]

    async def find(self, name: str, *, prefers_scoped: bool) -> str:
        """The model that a whole name or a part of one means."""
        known = await self.names()
        exact = [model for model in known if name in (model, model.partition("/")[2])]
        matches = exact or [model for model in known if name.lower() in model.lower()]
        if prefers_scoped and name not in known:
            matches = [model for model in self.scoped_among(known) if model in matches] or matches
        matches = [name] if name in known else matches
        if len(matches) != 1:
            cause = f"{name} could be {', '.join(matches[:8])}" if matches else f"pi has no model {name}"
            raise BadInput(f"{cause}. /model alone lists the models that pi has a login for.")
        return matches[0]

    async def toggle_scoped(self, model: str | None) -> list[str]:
        """Add a model to the scoped ones or take it out, or with None, clear them. pi saves that in its settings."""
        scoped: list[str] = await self._conversation.commands.operate(operations.ScopeModel(model))
        if hello := self._conversation.agent.hello:
            hello.scoped_models = scoped
        return scoped
