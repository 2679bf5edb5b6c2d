"""What the user can set from the editor. Nothing here decides which program runs."""

from attrs import Factory, frozen

from bridge.tools.policy import ApprovalLevel


@frozen
class Settings:
    approval: ApprovalLevel = "auto"
    """What pi must ask for, in chats where it has not been switched."""
    allow: list[str] = Factory(list)
    """Rules for what pi may do unasked, such as "git commit" or "tool:search"."""
    deny: list[str] = Factory(list)
    """Rules for what pi may never do, at any level, such as "git push" or "read:~/notes"."""
    active_file: bool = True
    """Tell pi with each prompt where your cursor is, and what you have selected."""
    keep_running: bool = True
    """Let a run go on when the editor closes, for the next editor to take over, and ask before ending one."""
    sound: bool = False
    """Play a sound when a chat that is out of sight ends, fails or has a question."""
    spare: bool = True
    """Keep one pi waiting for five minutes after a run, so that the next chat starts at once."""
    trace: bool = False
    """Log all traffic with pi. The log then holds prompts and file contents."""
