"""What a conversation tells the layer above it. `Chat` matches all of these in one place."""

from attrs import frozen

from bridge.pi import channel


@frozen
class SessionChanged:
    """pi is on another session, or at another point of the same one. Either way, the model's context is another."""

    id: str
    # False until pi has written the session's file, which it does with the first prompt.
    is_stored: bool


@frozen
class SessionForked:
    """pi is on a fork or a copy of the session that it was on."""

    id: str
    # Another pi seems to be working in the original.
    original_is_in_use: bool


@frozen
class ToolsReplaced:
    """Extensions of the user's replace these file tools of pi's, which the companion therefore cannot route."""

    names: list[str]


@frozen
class ToolRequested:
    """The companion waits for `reply` before a tool call goes on."""

    request: channel.Request
    reply: channel.Reply


@frozen
class ToolReported:
    report: channel.Report


@frozen
class StopRequested:
    """The user wants all work to stop, whether or not there is a run."""


@frozen
class ToolEnded:
    call_id: str


@frozen
class RunStarted:
    pass


@frozen
class ToolCallBegan:
    """The model has begun to write a tool call."""


@frozen
class RunEnded:
    # False if it ended because its pi went.
    pi_is_alive: bool
    # As in `PromptResult`.
    outcome: str


@frozen
class PiLost:
    """The process has exited or was let go. No tool call of its can be answered any more."""


ConversationEvent = (
    SessionChanged
    | SessionForked
    | ToolsReplaced
    | ToolRequested
    | ToolReported
    | StopRequested
    | ToolEnded
    | RunStarted
    | ToolCallBegan
    | RunEnded
    | PiLost
)
