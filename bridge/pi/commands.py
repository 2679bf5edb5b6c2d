"""The commands that pi takes on stdin."""

from typing import Any, ClassVar, Literal

import attrs
from attrs import frozen

from bridge.base.naming import camel

Delivery = Literal["steer", "followUp"]
QueueMode = Literal["all", "one-at-a-time"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


@frozen
class Image:
    """An image for the model."""

    data: str
    """Base64."""
    mime_type: str


class Command:
    type: ClassVar[str]
    # False for those that may wait for a model, a program or a person, and so have no deadline.
    is_quick: ClassVar[bool] = True

    @property
    def is_query(self) -> bool:
        return self.type.startswith("get_")

    def to_wire(self, command_id: str) -> dict[str, Any]:
        record: dict[str, Any] = {"id": command_id, "type": self.type}
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if field.name == "images" and value:
                value = [{"type": "image", "data": image.data, "mimeType": image.mime_type} for image in value]
            if value is not None:
                record[camel(field.name)] = value
        return record


@frozen
class Prompt(Command):
    """Sends a prompt."""

    type = "prompt"
    is_quick = False
    message: str
    images: list[Image] | None = None
    streaming_behavior: Delivery | None = None


@frozen
class Steer(Command):
    """Queues a message for after the current tool calls. It starts nothing while pi is idle."""

    type = "steer"
    is_quick = False
    message: str
    images: list[Image] | None = None


@frozen
class FollowUp(Command):
    """Queues a message for the end of the run. It starts nothing while pi is idle."""

    type = "follow_up"
    is_quick = False
    message: str
    images: list[Image] | None = None


@frozen
class Abort(Command):
    """Stops the run."""

    type = "abort"
    is_quick = False


@frozen
class ClearQueue(Command):
    """Empties the queue, and returns the texts that were in it."""

    type = "clear_queue"


@frozen
class NewSession(Command):
    """Starts a new session in this chat."""

    type = "new_session"
    is_quick = False
    parent_session: str | None = None


@frozen
class GetState(Command):
    """pi's own account of its state."""

    type = "get_state"


@frozen
class GetMessages(Command):
    """The messages in the model's context."""

    type = "get_messages"


@frozen
class SetModel(Command):
    """Switches the model."""

    type = "set_model"
    provider: str
    model_id: str


@frozen
class CycleModel(Command):
    """Switches to the next model."""

    type = "cycle_model"


@frozen
class GetAvailableModels(Command):
    """The models that pi has a login for."""

    type = "get_available_models"


@frozen
class SetThinkingLevel(Command):
    """Sets a thinking level that the model has."""

    type = "set_thinking_level"
    level: ThinkingLevel


@frozen
class CycleThinkingLevel(Command):
    """Switches to the next thinking level."""

    type = "cycle_thinking_level"


@frozen
class GetAvailableThinkingLevels(Command):
    """The model's thinking levels."""

    type = "get_available_thinking_levels"


@frozen
class SetSteeringMode(Command):
    """How steering messages are delivered. pi saves this in the user's settings."""

    type = "set_steering_mode"
    mode: QueueMode


@frozen
class SetFollowUpMode(Command):
    """How follow-ups are delivered. pi saves this in the user's settings."""

    type = "set_follow_up_mode"
    mode: QueueMode


@frozen
class Compact(Command):
    """Summarises the older context. Refused during a run, which it would abort."""

    type = "compact"
    is_quick = False
    custom_instructions: str | None = None


@frozen
class SetAutoCompaction(Command):
    """Turns automatic compaction on or off. pi saves this in the user's settings."""

    type = "set_auto_compaction"
    enabled: bool


@frozen
class SetAutoRetry(Command):
    """Turns automatic retries on or off. pi saves this in the user's settings."""

    type = "set_auto_retry"
    enabled: bool


@frozen
class AbortRetry(Command):
    """Gives up a retry that is waiting."""

    type = "abort_retry"


@frozen
class Bash(Command):
    """Runs a shell command of the user's, with no approval."""

    type = "bash"
    is_quick = False
    command: str
    exclude_from_context: bool | None = None


@frozen
class AbortBash(Command):
    """Stops the user's shell commands."""

    type = "abort_bash"


@frozen
class GetSessionStats(Command):
    """Token counts, cost and context use."""

    type = "get_session_stats"


@frozen
class ExportHtml(Command):
    """Writes the session as a web page."""

    type = "export_html"
    is_quick = False
    output_path: str | None = None


@frozen
class SwitchSession(Command):
    """Loads another session of the same folder into this chat."""

    type = "switch_session"
    is_quick = False
    session_path: str


@frozen
class Fork(Command):
    """Continues in a new session that ends before an earlier prompt."""

    type = "fork"
    is_quick = False
    entry_id: str


@frozen
class Clone(Command):
    """Continues in a copy of the session."""

    type = "clone"
    is_quick = False


@frozen
class GetForkMessages(Command):
    """The prompts that a fork can start from."""

    type = "get_fork_messages"


@frozen
class GetEntries(Command):
    """The session's entries, of all branches, in the order they were made."""

    type = "get_entries"
    since: str | None = None


@frozen
class GetTree(Command):
    """The session's tree, flat: `tree` lists `entry`, `children` (ids) and `label`, depth first."""

    type = "get_tree"


@frozen
class GetLastAssistantText(Command):
    """The last answer's `text`, or null."""

    type = "get_last_assistant_text"


@frozen
class SetSessionName(Command):
    """Names the session."""

    type = "set_session_name"
    name: str


@frozen
class GetCommands(Command):
    """pi's extension commands, prompt templates and skills."""

    type = "get_commands"


# Read from the module: __subclasses__ would also list the classes that attrs replaced.
ALL: list[type[Command]] = [
    value for value in list(globals().values()) if isinstance(value, type) and Command in value.__bases__
]
