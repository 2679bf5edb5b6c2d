"""`/login` and `/logout`, through pi's own login. pi stores the result where its terminal would."""

import contextlib
from collections.abc import Callable

import msgspec

from bridge.base.errors import Refusal
from bridge.chat.login_card import CANNOT_MASK, LoginCard, LoginEditor
from bridge.conversation.conversation import Conversation
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi import commands, operations, replies
from bridge.pi.operations import Method, Provider
from bridge.pi.process import CommandFailed, PiGone

METHODS: dict[Method, str] = {"oauth": "Account", "api_key": "API key"}
_LEFT_OUT = (
    "/login takes only a provider's name, and asks for a key separately, so that it is masked and never stored with "
    "the chat. To send a message that begins with /login, put a space before it."
)


async def providers(conversation: Conversation) -> list[Provider]:
    """All that pi knows, by name."""
    found = await conversation.commands.operate(operations.ListProviders())
    return sorted(msgspec.convert(found, list[Provider]), key=lambda provider: provider.name.lower())


class Login:
    def __init__(self, conversation: Conversation, panel: Panel, editor: Callable[[], LoginEditor | None]) -> None:
        self._conversation = conversation
        self._panel = panel
        self._editor = editor
        self._card: LoginCard | None = None

    def require_no_secret_awaited(self) -> None:
        """A message that is sent while a login asks for a key or a code may well be that, typed in the wrong place."""
        if self._card and self._card.takes_secret:
            raise Refusal("Not sent, as a login is waiting for a key or a code. Use its button for that, or cancel it.")

    async def log_in(self, argument: str) -> None:
        """No message quotes the argument, which may be a key."""
        name, *rest = argument.lower().split()
        provider = next((one for one in await providers(self._conversation) if one.id.lower() == name), None)
        if not provider:
            choose = self._panel.links.button("Choose a provider", "/login")
            self._panel.notice("pi has no such provider", _LEFT_OUT, "failed", [choose])
            return
        if rest:
            self._panel.notice("What followed the provider's name was left out", _LEFT_OUT)
        if (method := await self._method_for(provider)) and await self._follow(provider, method):
            await self._begin_to_use(provider)

    async def log_out(self, name: str) -> None:
        provider = next((one for one in await providers(self._conversation) if one.id == name and one.stored), None)
        if not provider:
            raise Refusal("pi has stored no such login. /logout alone lists those that it has.")
        await self._conversation.commands.operate(operations.LogOut(provider.id))
        usable, now = await self._providers_with_models(), self._conversation.facts.model
        if provider.id in usable:
            self._panel.notice(f"Logged out of {provider.name}", "It still has a key, in a variable or in models.json.")
        elif usable and now and now.provider == provider.id:
            choose = self._panel.links.button("Choose another model", "/model")
            self._panel.notice(f"Logged out of {provider.name}", actions=[choose])
        else:
            self._panel.notice(f"Logged out of {provider.name}")
        if not usable and not self._conversation.status.activity:  # Only a new pi gives up the model that it has.
            await self._restart()

    async def _method_for(self, provider: Provider) -> Method | None:
        if not provider.methods:
            raise Refusal(
                f"{provider.name} has no login. It is set up outside pi: see pi's documentation of providers."
            )
        method: Method | None = provider.methods[0]
        if len(provider.methods) > 1:
            methods = {METHODS[one]: one for one in provider.methods}
            question = Question(f"Log in to {provider.name} with", options=list(methods), goes_when_closed=True)
            method = methods.get((await self._panel.questions.ask(question)).value or "")
        if method == "api_key" and not ((editor := self._editor()) and editor.can_mask):
            raise Refusal(CANNOT_MASK)
        return method

    async def _follow(self, provider: Provider, method: Method) -> bool:
        """Show a login until it ends. False if the user has cancelled it."""
        process, login = await self._conversation.agent.ready(), operations.LogIn(provider.id, method)
        if self._card:
            raise Refusal("A login is under way. Finish it or cancel it first.")

        async def answer(option: str | None) -> None:
            with contextlib.suppress(PiGone):
                await process.operate(operations.AnswerLogin(login.key, option))

        def answer_soon(option: str | None) -> None:
            self._panel.tasks.spawn(answer(option))

        card = self._card = LoginCard(f"Log in to {provider.name}", self._panel, self._editor, answer_soon)
        try:
            is_logged_in = await process.operate(login, card.follow)
        except CommandFailed as error:
            raise Refusal(f"Could not log in to {provider.name}: {error}") from error
        finally:
            card.cancel()  # If our wait was cancelled, pi would otherwise go on with it unseen.
            self._card = None
        if card.refusal:
            raise card.refusal
        return bool(is_logged_in)

    async def _begin_to_use(self, provider: Provider) -> None:
        facts, title = self._conversation.facts, f"Logged in to {provider.name}"
        if not facts.model:  # A new pi chooses the provider's default model, which no extension can ask for.
            await self._restart()
        if not facts.model:
            self._panel.notice(title, "It has no model that pi can use.", "failed")
        else:
            choose = self._panel.links.button("Choose another model", "/model")
            self._panel.notice(title, f"The model is {facts.model.name}.", actions=[choose])

    async def _providers_with_models(self) -> set[str]:
        data = await self._conversation.commands.send(commands.GetAvailableModels())
        return {model.provider for model in replies.read(data, replies.Models).models}

    async def _restart(self) -> None:
        agent = self._conversation.agent
        await agent.restart(has_extensions=agent.has_extensions)
