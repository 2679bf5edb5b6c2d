"""What the model is told after a command's output."""

import re

STOPPED = "The user stopped this command. The run goes on."

_BLOCKED = re.compile(
    r"Read-only file system|EROFS|Device or resource busy|EBUSY|Network is unreachable|ENETUNREACH|Could not resolve"
    r"|EAI_AGAIN|ENOTFOUND|name resolution|Connection refused|ECONNREFUSED|ENOTCACHED|connectivity (?:is|was) disabled"
    r"|--offline|^bwrap: |^nsenter: ",
    re.MULTILINE,
)
_SANDBOX = (
    "This ran in a sandbox. It has no network, cannot see or reach other programs, and has no credentials, .env files "
    "or secret variables. It can write only in the workspace and the temp folder, and not in .git, installed packages "
    "or editor settings. Only if that is why the command failed, call it again with outsideSandbox, "
    "and the user is asked."
)


def on_sandbox(output: str, *, has_failed: bool, only_reads: bool) -> str | None:
    """A pipeline hides a failure, and a search that finds nothing is none, so the output counts too."""
    signs = [has_failed, _BLOCKED.search(output) is not None]
    return _SANDBOX if (all(signs) if only_reads else any(signs)) else None


def on_job(log: str, *, is_sandboxed: bool) -> str:
    reach = " Later commands can reach it, but the user's browser and other programs cannot." if is_sandboxed else ""
    return (
        f"It has left a job running in the background, until the chat closes. Its further output goes to {log}.{reach}"
    )


def on_taken_back(names: str, cause: str) -> str:
    return f"It created {names}, which can make other programs run. That was taken back. {cause}"


def on_placeholders(names: str) -> str:
    return (
        f"The sandbox hides credentials, so {names} holds a placeholder, and not what you have copied. "
        "If you need the real text, copy that file by its name, and the user is asked."
    )
