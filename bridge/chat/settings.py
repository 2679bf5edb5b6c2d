"""What the user can set from the editor. Nothing here decides which program runs."""

from attrs import frozen

from bridge.tools.policy import ApprovalLevel


@frozen
class Settings:
    approval: ApprovalLevel = "commands"
    """What pi must ask for, in chats where it has not been switched."""
    spare: bool = True
    """Keep one pi waiting for five minutes after a run, so that the next chat starts at once."""
    trace: bool = False
    """Log all traffic with pi. The log then holds prompts and file contents."""
