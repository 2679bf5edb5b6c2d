"""The commands of pi's terminal, which RPC mode lacks, and the bridge's own."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast, get_args

from bridge.base.errors import BadInput, Refusal
from bridge.chat import calls, rewind, trust
from bridge.chat.choices import Topic, choices
from bridge.chat.typed import Slash
from bridge.panel.drafts import joined
from bridge.panel.questions import Question
from bridge.pi import channel, commands, replies
from bridge.tools.policy import ApprovalLevel
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

T = TypeVar("T")
Handler = Callable[["Chat", str], Awaitable[object]]

TERMINAL_ONLY = (
    "bug",
    "changelog",
    "copy",
    "hotkeys",
    "import",
    "login",
    "logout",
    "quit",
    "scoped-models",
    "settings",
    "share",
)
_SETTING = ("model", "thinking", "resume", "fork", "tree")
_MOST_OPTIONS = 30
# A command that takes longer has started something, and the composer is wanted back.
_PROMPT_SECONDS = 0.25


class Command(NamedTuple):
    handler: Handler
    description: str
    argument: str


COMMANDS: dict[str, Command] = {}


def jumps_the_line(typed: Slash) -> bool:
    """Only a command that changes what the next prompt runs on is waited for. Others may be ending a wait."""
    changes_the_session = typed.name in ("new", "clone", "reload") or (typed.name in _SETTING and typed.argument)
    return typed.name in COMMANDS and not changes_the_session


async def run(chat: "Chat", typed: Slash, accepted: Callable[[], None]) -> None:
    """A command that is refused at once stays in the composer."""
    work = asyncio.ensure_future(_run(chat, typed))
    try:
        await asyncio.wait([work], timeout=_PROMPT_SECONDS)
        if not work.done() or not work.exception():
            accepted()
        await work
    finally:
        work.cancel()


async def _run(chat: "Chat", typed: Slash) -> None:
    name, argument = typed
    if not argument and name in get_args(Topic) and not (argument := await _pick(chat, cast(Topic, name))):
        return
    await COMMANDS[name].handler(chat, argument)


async def _pick(chat: "Chat", topic: Topic) -> str:
    """The argument that the user chose, or "" if the editor's own picker takes it from here."""
    if chat.editor.pick(chat, topic):
        return ""
    found = await choices(chat, topic)
    shown = found.choices[-_MOST_OPTIONS:] if topic == "tree" else found.choices[:_MOST_OPTIONS]
    if not shown:
        raise Refusal(f"{found.title}: there is nothing to choose from.")
    options: dict[str, str] = {}
    for choice in shown:
        label = choice.label.strip() + f" ({choice.detail})" * (topic == "resume")
        options[f"{label} ({len(options) + 1})" if label in options else label] = choice.message
    rest = f"Completion after /{topic} offers all {len(found.choices)}." * (len(shown) < len(found.choices))
    answer = await chat.questions.ask(Question(found.title, rest, list(options)))
    return options[answer.value].partition(" ")[2] if answer.value else ""


def _command(description: str, argument: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[handler.__name__.removeprefix("_")] = Command(handler, description, argument)
        return handler

    return register


def _one_of(value: str, options: tuple[T, ...]) -> T:
    if value not in options:
        raise BadInput(f"{value!r} is not one of: {', '.join(map(str, options))}.")
    return cast(T, value)


def _file(chat: "Chat", typed: str) -> Path | None:
    return uris.resolve(typed.removeprefix("@").strip('"'), chat.cwd) if typed else None


@_command("Switch the model", "[provider/model]")
async def _model(chat: "Chat", name: str) -> None:
    known = [choice.label for choice in (await choices(chat, "model")).choices]
    exact = [key for key in known if name in (key, key.partition("/")[2])]
    matches = exact or [key for key in known if name.lower() in key.lower()]
    if len(matches) != 1:
        cause = f"{name} could be {', '.join(matches[:8])}" if matches else f"pi has no model {name}"
        raise BadInput(f"{cause}. /model alone lists the models that pi has a login for.")
    await calls.call(chat, commands.SetModel(*matches[0].split("/", 1)))


@_command("Set the thinking level", "[level]")
async def _thinking(chat: "Chat", level: str) -> None:
    await calls.call(chat, commands.SetThinkingLevel(_one_of(level, get_args(commands.ThinkingLevel))))


@_command("Set what pi must ask for in this chat", "[commands|all|none]")
async def _approval(chat: "Chat", level: str) -> None:
    chat.approvals.set_level(_one_of(level, get_args(ApprovalLevel)))


@_command("List the remembered approvals, and revoke one")
async def _revoke(chat: "Chat", grant: str) -> None:
    chat.fold.notice(f"Revoked: {(await chat.approvals.revoke(grant)).label}")


@_command("Summarise the older context", "[instructions]")
async def _compact(chat: "Chat", instructions: str) -> None:
    await calls.call(chat, commands.Compact(instructions or None))


@_command("Start a new session")
async def _new(chat: "Chat", _: str) -> None:
    await _replace(chat, commands.NewSession())


@_command("Resume another session", "[file]")
async def _resume(chat: "Chat", file: str) -> None:
    await _replace(chat, commands.SwitchSession(os.path.expanduser(file)))


@_command("Continue in a copy of this session")
async def _clone(chat: "Chat", _: str) -> None:
    await _replace(chat, commands.Clone())
    chat.fold.notice("Now in a copy of the session")


@_command("Continue in a new session from before a prompt")
async def _fork(chat: "Chat", prompt: str) -> None:
    entry = await rewind.find_prompt(chat, prompt)
    await _replace(chat, commands.Fork(entry.id or ""))
    chat.panel.composer.add(rewind.draft_of(chat, entry))


@_command("Go to another point in the session's tree")
async def _tree(chat: "Chat", entry: str) -> None:
    await rewind.go_to(chat, entry)


@_command("Go back to before a prompt: the conversation, the files or both")
async def _rewind(chat: "Chat", argument: str) -> None:
    prompt, _, scope = argument.partition(" ")
    await rewind.rewind(chat, prompt, _one_of(scope, get_args(rewind.Scope)) if scope else None)


@_command("Undo the last run or reject; again, to go further back")
async def _undo(chat: "Chat", _: str) -> None:
    await chat.undo()


@_command("Redo what was undone last")
async def _redo(chat: "Chat", _: str) -> None:
    await chat.redo()


@_command("Keep pi's changes", "[file]")
async def _keep(chat: "Chat", file: str) -> None:
    await chat.changes.keep(_file(chat, file))


@_command("Reject pi's changes", "[file]")
async def _reject(chat: "Chat", file: str) -> None:
    await chat.changes.reject(_file(chat, file))


@_command("Name the session, or show its name", "[name]")
async def _name(chat: "Chat", name: str) -> None:
    if name:
        await calls.call(chat, commands.SetSessionName(name))
    chat.fold.notice(f"The session is named {chat.session.name}" if chat.session.name else "The session has no name")


@_command("Show the session's file, size and cost")
async def _session(chat: "Chat", _: str) -> None:
    stats = replies.read(await calls.call(chat, commands.GetSessionStats()), replies.Stats)
    counts = f"Prompts: {stats.user_messages}, answers: {stats.assistant_messages}, tool calls: {stats.tool_calls}"
    totals = f"{stats.tokens.total:,.0f} tokens, ${stats.cost:.2f}"
    chat.fold.notice("Session", f"{chat.session.file or 'Not stored'}\n{counts}\n{totals}")


@_command("Write the session as a web page", "[file]")
async def _export(chat: "Chat", file: str) -> None:
    target = _file(chat, file)
    if target and target.exists():
        raise Refusal(f"{target} exists. Choose another name.")
    data = await calls.call(chat, commands.ExportHtml(str(target) if target else None))
    path = chat.cwd / replies.read(data, replies.Exported).path
    chat.fold.notice(f"Exported to {uris.display(path, chat.cwd)}").uri = uris.to_uri(path)


@_command("Load pi's extensions, skills and templates again")
async def _reload(chat: "Chat", _: str) -> None:
    await calls.order(chat, "reload", channel.Reload())
    chat.fold.notice("Reloaded extensions, skills and templates")


@_command("Decide whether to load this project's own pi resources")
async def _trust(chat: "Chat", _: str) -> None:
    chat.runs.require_idle("change trust")
    await trust.settle(chat, await chat.agent.ready())
    await _restart(chat, "")


@_command("Start pi again on this session", "[without-extensions]")
async def _restart(chat: "Chat", how: str) -> None:
    chat.agent.without_extensions = bool(how and _one_of(how, ("without-extensions",)))
    chat.agent.release()
    await chat.agent.ready()


@_command("Stop the run")
async def _stop(chat: "Chat", _: str) -> None:
    await chat.stopping.stop()


@_command("Take the queued messages back into the composer")
async def _dequeue(chat: "Chat", _: str) -> None:
    chat.panel.composer.add(joined(await chat.runs.take_queue(await chat.agent.ready())))


@_command("List the commands")
async def _help(chat: "Chat", _: str) -> None:
    rows = [f"/{name} {command.argument}".strip() + f": {command.description}" for name, command in COMMANDS.items()]
    rows += ["!command: Run it, and show pi the output", "!!command: Run it", "@file, @file:10-20: Attach it"]
    chat.fold.notice("Commands", "\n".join(rows))


async def _replace(chat: "Chat", command: commands.Command) -> None:
    if replies.read(await calls.call(chat, command), replies.Replaced).cancelled:
        raise Refusal("An extension cancelled it.")
