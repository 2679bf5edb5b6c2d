"""What pi says of itself when it is asked: its model, its usage and the session's name, and why it cannot work."""

import contextlib
from typing import Literal, cast

from attrs import Factory, frozen

from bridge.base.errors import Refusal, Requirement, SetupProblem
from bridge.pi import commands, diagnose, replies
from bridge.pi.process import PiProcess


@frozen
class Model:
    provider: str
    id: str
    name: str


@frozen
class UsageRow:
    label: str
    text: str


@frozen
class Usage:
    cost: float = 0.0
    """US dollars, for the whole session."""
    context_tokens: int | None = None
    context_window: int | None = None
    context_percent: float | None = None
    cost_text: str = "$0.00"
    """`cost`, for display."""
    context_text: str | None = None
    """`contextPercent`, for display, such as "12%"."""
    rows: list[UsageRow] = Factory(list)
    """The session's tokens by their kind, the context and the cost, for a table."""

    @classmethod
    def of(cls, stats: replies.Stats) -> "Usage":
        context = stats.context_usage
        tokens, window = (None if n is None else int(n) for n in (context.tokens, context.context_window))
        percent_text = None if context.percent is None else f"{context.percent:.0f}%"
        used = stats.tokens
        kinds = {
            "Input": used.input,
            "Output": used.output,
            "Cache read": used.cache_read,
            "Cache write": used.cache_write,
        }
        rows = [UsageRow(kind, f"{count:,.0f} tokens") for kind, count in kinds.items()]
        rows += [UsageRow("Context", f"{tokens:,} of {window:,}")] if tokens is not None and window else []
        rows.append(UsageRow("Cost", f"${stats.cost:.4f}"))
        return cls(stats.cost, tokens, window, context.percent, f"${stats.cost:.2f}", percent_text, rows)


_REQUIREMENT_LABELS: dict[Requirement, str] = {"node": "Node", "pi": "pi", "login": "A login"}


@frozen
class SetupStep:
    """One thing that pi needs."""

    label: str
    status: Literal["done", "missing", "later"]


@frozen
class Problem:
    """Why pi cannot work."""

    message: str
    command: str | None = None
    """What to run in a terminal about it."""
    detail: str | None = None
    """More, for those who ask."""
    path_option: str | None = None
    """Set if giving a program's path mends it too: the server's option for that, such as `--pi`."""
    steps: list[SetupStep] | None = None
    """All that pi needs, in order, if the problem is that one of these is missing."""
    needs_login: bool | None = None
    """True if sending `/login` mends it."""

    @classmethod
    def of(cls, error: Refusal) -> "Problem":
        if not isinstance(error, SetupProblem):
            return cls(str(error))
        labels, at = list(_REQUIREMENT_LABELS.values()), list(_REQUIREMENT_LABELS).index(error.missing)
        steps = [SetupStep(label, "done") for label in labels[:at]]
        steps += [SetupStep(labels[at], "missing"), *(SetupStep(label, "later") for label in labels[at + 1 :])]
        return cls(error.summary, error.command, error.detail, error.path_option, steps, error.missing == "login")


class Facts:
    def __init__(self) -> None:
        # None if pi has no login, or has not been asked yet.
        self.model: Model | None = None
        self.takes_images = True
        self.thinking_level = "off"
        self.session_name: str | None = None
        # The user has set the model, the thinking level or the name. pi stores these only from the first prompt on.
        self.is_chosen = False
        self.usage = Usage()
        self.problem: Problem | None = None

    def take_state(self, state: replies.State) -> None:
        model = state.model
        self.takes_images = not model or model.input is None or "image" in model.input
        self.model = Model(model.provider, model.id, model.name or model.id) if model and model.exists else None
        self.problem = None if self.model else Problem.of(diagnose.no_login())
        self.thinking_level, self.session_name = state.thinking_level, state.session_name

    def commands_to_restore(self) -> list[commands.Command]:
        """For a pi that has started on a new session, in place of one that was never stored."""
        if not self.is_chosen:
            return []
        return [
            *([commands.SetModel(self.model.provider, self.model.id)] if self.model else []),
            commands.SetThinkingLevel(cast(commands.ThinkingLevel, self.thinking_level)),
            *([commands.SetSessionName(self.session_name)] if self.session_name else []),
        ]

    async def refresh(self, process: PiProcess) -> None:
        """Ask pi again. It sends no event when the usage changes, and few when the model does."""
        with contextlib.suppress(Refusal):
            self.take_state(replies.read(await process.request(commands.GetState()), replies.State))
            self.usage = Usage.of(replies.read(await process.request(commands.GetSessionStats()), replies.Stats))
