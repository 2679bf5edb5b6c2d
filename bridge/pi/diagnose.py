"""Why pi did not start, and what to do about it."""

import re
import subprocess
from pathlib import Path

from bridge.pi.locate import INSTALL, version_of

OLDEST_PI = (1, 6, 0)
OLDEST_NODE = (22, 19, 0)
LOGIN = "pi has no model that it can use. Run `pi` in a terminal and type /login, or set a provider's API key."
NO_COMPANION = "pi did not load pi-bridge's companion, without which nothing would be approved or undoable."


def explain_failed_start(program: list[str], report: str) -> str:
    """The likeliest cause of a failed start, with its fix. It runs programs, so call it off the event loop."""
    return node_problem(program) or pi_problem(reported_version(program)) or with_fix(report)


def with_fix(report: str) -> str:
    if re.search(r"(?i)model.*not found|unknown provider", report):
        return f"{report}\nChoose a model that `pi --list-models` shows, in pi's arguments or settings."
    return f"{report}\nRun `pi` in a terminal, in this folder, to see whether it starts there."


def blocked_by_dialog(title: str) -> str:
    return (
        f'An extension asked "{title}" in session_start, where pi cannot take an answer from an editor. '
        "Fix or disable that extension, or go on without extensions: /restart without-extensions."
    )


def node_of(program: list[str]) -> str | None:
    return program[0] if Path(program[0]).stem == "node" else None


def node_problem(program: list[str]) -> str | None:
    node = node_of(program)
    if node and () < version_of(version := reported_version([node])) < OLDEST_NODE:
        return f"pi needs Node {_dotted(OLDEST_NODE)} or later, but {node} is {version}. Install a newer Node."
    return None


def pi_problem(version: str) -> str | None:
    if () < version_of(version) < OLDEST_PI:
        return f"pi {version} is too old: {_dotted(OLDEST_PI)} or later is needed. Update with `{INSTALL}`."
    return None


def reported_version(program: list[str]) -> str:
    try:
        done = subprocess.run([*program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    printed = (done.stdout or done.stderr).decode(errors="replace")
    return "" if done.returncode else _dotted(version_of(printed))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
