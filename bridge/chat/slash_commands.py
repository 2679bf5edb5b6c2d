"""What each `/command` does: those of pi's terminal, which RPC mode lacks, and the bridge's own."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast, get_args

from bridge.base.errors import BadInput, Refusal
from bridge.changes.changes import Changes
from bridge.chat.choices import ChoiceLists
from bridge.chat.context.context import Context
from bridge.chat.going_back import GoingBack, Scope
from bridge.chat.leaving import Leaving
from bridge.chat.login import Login
from bridge.chat.pi_settings import PiSettings
from bridge.conversation.conversation import Conversation
from bridge.conversation.facts import Usage
from bridge.conversation.outbox import Ticket
from bridge.panel.drafts import Draft, joined
from bridge.panel.panel import Panel
from bridge.pi import channel, commands, operations, replies, sessions
from bridge.tools.permissions import Permissions
from bridge.tools.policy import ApprovalLevel
from bridge.tools.tools import Tools
from bridge.workspace import uris

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Coroutine[Any, Any, None]])

TERMINAL_ONLY = ("bug", "changelog", "copy", "hotkeys", "quit", "share")

_LEAVE_THE_SESSION = ("new", "resume", "import", "clone", "fork")


class BuiltinCommand(NamedTuple):
    handler: Callable[..., Coroutine[Any, Any, None]]
    description: str
    argument: str
    # It changes what the next prompt runs on, so it has a place in the outbox, and its handler is given the ticket.
    is_in_line: bool


COMMANDS: dict[str, BuiltinCommand] = {}


def _command(description: str, argument: str = "", *, is_in_line: bool = False) -> Callable[[Handler], Handler]:
    """Register a method of `SlashCommands` as the command of the same name."""

    def register(handler: Handler) -> Handler:
        name = handler.__name__.removeprefix("_").replace("_", "-")
        COMMANDS[name] = BuiltinCommand(handler, description, argument, is_in_line)
        return handler

    return register


class SlashCommands:
    def __init__(
        self,
        cwd: Path,
        conversation: Conversation,
        changes: Changes,
        permissions: Permissions,
        tools: Tools,
        context: Context,
        panel: Panel,
        choices: ChoiceLists,
        going_back: GoingBack,
        leaving: Leaving,
        login: Login,
    ) -> None:
        self._leaving = leaving
        self._cwd = cwd
        self._conversation = conversation
        self._pi = conversation.commands
        self._changes = changes
        self._permissions = permissions
        self._tools = tools
        self._context = context
        self._panel = panel
        self._models = choices.models
        self._logins = login
        self._pi_settings = PiSettings(conversation, choices.models, panel)
        self._going_back = going_back

    async def run(self, name: str, argument: str) -> None:
        command = COMMANDS[name]
        outbox = self._conversation.outbox
        if name == "resume" and self._leaving.show_chat_on(self._cwd / os.path.expanduser(argument)):
            return
        if name in _LEAVE_THE_SESSION and self._leaving.would_end_run and not await self._leaving.may_end_run(name):
            return

        async def run_in_line(ticket: Ticket) -> None:
            await outbox.wait(ticket)
            await command.handler(self, argument, ticket)

        await (outbox.run(run_in_line) if command.is_in_line else command.handler(self, argument))

    @_command("Switch the model", "[provider/model]", is_in_line=True)
    async def _model(self, name: str, ticket: Ticket) -> None:
        model = await self._models.find(name, prefers_scoped=True)
        await self._pi.send(commands.SetModel(*model.split("/", 1)), ticket)

    @_command("Switch the model, scoped or not", "[provider/model]", is_in_line=True)
    async def _all_models(self, name: str, ticket: Ticket) -> None:
        model = await self._models.find(name, prefers_scoped=False)
        await self._pi.send(commands.SetModel(*model.split("/", 1)), ticket)

    @_command("Add a model to those that /model lists, or take it out", "[provider/model|clear]")
    async def _scoped_models(self, name: str) -> None:
        model = None if name == "clear" else await self._models.find(name, prefers_scoped=False)
        scoped = await self._models.toggle_scoped(model)
        another = self._panel.links.button("Add or take out another", "/scoped-models")
        self._panel.notice("Scoped models", "\n".join(scoped) or "None, so /model lists all.", actions=[another])

    @_command("Log in to a provider, with an account or an API key", "[provider]")
    async def _login(self, provider: str) -> None:
        await self._logins.log_in(provider)

    @_command("Remove a login that pi has stored", "[provider]")
    async def _logout(self, provider: str) -> None:
        await self._logins.log_out(provider)

    @_command("Change one of pi's common settings", "[name [value]]")
    async def _settings(self, argument: str) -> None:
        name, _, value = argument.partition(" ")
        await self._pi_settings.change(name, value.strip())

    @_command("Set the thinking level", "[level]", is_in_line=True)
    async def _thinking(self, level: str, ticket: Ticket) -> None:
        await self._pi.send(commands.SetThinkingLevel(_one_of(level, get_args(commands.ThinkingLevel))), ticket)

    @_command("Set what pi must ask for in this chat", "[plan|auto|commands|all|none]")
    async def _approval(self, level: str) -> None:
        self._permissions.set_level(_one_of(level, get_args(ApprovalLevel)))

    @_command("Switch plan mode on or off. With a message, switch it on and send that", "[message]")
    async def _plan(self, _: str) -> None:
        if self._permissions.level == "plan":
            self._permissions.leave_plan()
        else:
            self._permissions.set_level("plan")

    @_command("Leave plan mode, and have pi carry the plan out", "[message]")
    async def _do(self, _: str) -> None:
        raise Refusal("The chat is not in plan mode. /plan switches that on.")

    @_command("Go on after a run has failed")
    async def _retry(self, _: str) -> None:
        raise Refusal("The last run has not failed.")

    @_command("List the running commands and background jobs, and stop one")
    async def _jobs(self, call_id: str) -> None:
        await self._tools.stop(call_id)

    @_command("Say where you are with each prompt of this chat, with none, or with all but the next", "on|off|remove")
    async def _active(self, how: str) -> None:
        if _one_of(how, ("on", "off", "remove")) == "remove":
            self._context.active.remove()
        else:
            self._context.active.switch(how == "on")
        self._panel.changed()

    @_command("Attach the image on the clipboard")
    async def _paste(self, _: str) -> None:
        self._panel.composer.add(Draft("", [], [await self._context.clipboard_image()]))

    @_command("List the remembered approvals, and revoke one")
    async def _revoke(self, grant_id: str) -> None:
        self._panel.notice(f"Revoked: {(await self._permissions.revoke(grant_id)).label}")

    @_command("Summarise the older context", "[instructions]", is_in_line=True)
    async def _compact(self, instructions: str, ticket: Ticket) -> None:
        try:
            await self._pi.send(commands.Compact(instructions or None), ticket)
        except Refusal as error:
            if ticket.was_stopped or not error.is_shown:
                raise

    @_command("Start a new session", is_in_line=True)
    async def _new(self, _: str, ticket: Ticket) -> None:
        await self._pi.switch_session(commands.NewSession(), ticket)

    @_command("Resume another session", "[file]", is_in_line=True)
    async def _resume(self, file: str, ticket: Ticket) -> None:
        await self._leaving.resume(self._cwd / os.path.expanduser(file), ticket)

    @_command("Continue in a copy of a session that was exported as JSONL", "file", is_in_line=True)
    async def _import(self, file: str, ticket: Ticket) -> None:
        if not (source := self._path(file)):
            raise BadInput("Name the file: /import session.jsonl.")
        await asyncio.to_thread(sessions.read_header, source)  # It refuses what is not a session.
        copy = await self._pi.operate(operations.ImportJsonl(str(source)))
        await self._pi.switch_session(commands.SwitchSession(copy), ticket)
        self._panel.notice(f"Imported {uris.display(source, self._cwd)}")

    @_command("Continue in a copy of this session", is_in_line=True)
    async def _clone(self, _: str, ticket: Ticket) -> None:
        await self._pi.switch_session(commands.Clone(), ticket)
        self._panel.notice("Now in a copy of the session")

    @_command("Continue in a new session from before a prompt", is_in_line=True)
    async def _fork(self, prompt_id: str, ticket: Ticket) -> None:
        await self._going_back.fork(prompt_id, ticket)

    @_command("Go to another point in the session's tree", is_in_line=True)
    async def _tree(self, entry_id: str, ticket: Ticket) -> None:
        await self._going_back.go_to(entry_id, ticket)

    @_command("Go back to before a prompt: the conversation, the files or both")
    async def _rewind(self, argument: str) -> None:
        prompt_id, _, scope = argument.partition(" ")
        await self._going_back.rewind(prompt_id, _one_of(scope, get_args(Scope)) if scope else None)

    @_command("Undo the last run or reject; again, to go further back")
    async def _undo(self, _: str) -> None:
        await self._going_back.undo("undo")

    @_command("Redo what was undone last")
    async def _redo(self, _: str) -> None:
        await self._going_back.undo("redo")

    @_command("Keep pi's changes", "[file]")
    async def _keep(self, file: str) -> None:
        await self._changes.keep(self._path(file))

    @_command("Reject pi's changes", "[file]")
    async def _reject(self, file: str) -> None:
        await self._changes.reject(self._path(file))

    @_command("Name the session, or show its name", "[name]")
    async def _name(self, new_name: str) -> None:
        if new_name:
            await self._pi.send(commands.SetSessionName(new_name))
        name = self._conversation.facts.session_name
        self._panel.notice(f"The session is named {name}" if name else "The session has no name")

    @_command("Show the session's file, size and cost")
    async def _session(self, _: str) -> None:
        stats = replies.read(await self._pi.send(commands.GetSessionStats()), replies.Stats)
        counts = f"Prompts: {stats.user_messages}, answers: {stats.assistant_messages}, tool calls: {stats.tool_calls}"
        totals = "\n".join(f"{row.label}: {row.text}" for row in Usage.of(stats).rows)
        self._panel.notice("Session", f"{self._conversation.session.file or 'Not stored'}\n{counts}\n{totals}")

    @_command("Write the session as a web page, or to a .jsonl file for /import", "[file]")
    async def _export(self, file: str) -> None:
        target = self._path(file)
        if target and target.exists():
            raise Refusal(f"{target} exists. Choose another name.")
        if target and target.suffix == ".jsonl":
            path = Path(await self._pi.operate(operations.ExportJsonl(str(target))))
        else:
            data = await self._pi.send(commands.ExportHtml(str(target) if target else None))
            path = self._cwd / replies.read(data, replies.Exported).path
        self._panel.notice(f"Exported to {uris.display(path, self._cwd)}").uri = uris.to_uri(path)

    @_command("Load pi's extensions, skills and templates again", is_in_line=True)
    async def _reload(self, _: str, ticket: Ticket) -> None:
        if self._conversation.agent.has_extensions:
            await self._pi.send_to_companion(channel.Reload(), "reload", ticket)
            await self._conversation.ask_for_trust_if_new()
        else:  # That flag of pi's holds for the whole process.
            self._conversation.status.require_not_working("reload")
            await self._conversation.agent.restart()
        self._panel.notice("Reloaded extensions, skills and templates")

    @_command("Decide whether to load this project's own pi resources")
    async def _trust(self, _: str) -> None:
        await self._conversation.ask_for_trust()

    @_command("Start pi again on this session", "[without-extensions]")
    async def _restart(self, how: str) -> None:
        if how:
            _one_of(how, ("without-extensions",))
        await self._conversation.agent.restart(has_extensions=not how)

    @_command("Stop the run")
    async def _stop(self, _: str) -> None:
        await self._conversation.stopping.stop()

    @_command("Take the queued messages back into the composer")
    async def _dequeue(self, _: str) -> None:
        async def take_back() -> None:
            self._panel.composer.add(joined([queued.draft for queued in await self._conversation.take_queue()]))

        await self._panel.tasks.complete(take_back())

    @_command("List the commands")
    async def _help(self, _: str) -> None:
        rows = [f"/{name} {one.argument}".strip() + f": {one.description}" for name, one in COMMANDS.items()]
        rows += ["/pi:name: An extension's command or a template that has one of these names"]
        rows += ["!command: Run it, and show pi the output", "!!command: Run it", "@file, @file:10-20: Attach it"]
        self._panel.notice("Commands", "\n".join(rows))

    def _path(self, argument: str) -> Path | None:
        """The file that an argument names, also if completion has made a mention of it."""
        return uris.resolve(argument.removeprefix("@").strip('"'), self._cwd) if argument else None


def _one_of(value: str, options: tuple[T, ...]) -> T:
    if value not in options:
        raise BadInput(f"{value!r} is not one of: {', '.join(map(str, options))}.")
    return cast(T, value)
