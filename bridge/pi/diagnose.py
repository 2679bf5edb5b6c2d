"""Why pi did not start, and what to do about it."""

import re
import subprocess
from pathlib import Path

from bridge.base.errors import Refusal, SetupProblem
from bridge.pi.locate import GET_NODE, INSTALL, INSTALL_WITH_NODE, no_node, node_for, old_nodes, version_of

OLDEST_PI = (1, 6, 0)
OLDEST_NODE = (22, 19, 0)
LOGIN = "pi has no model that it can use. Log in with /login, in a chat or in pi's terminal, or set an API key."
NO_COMPANION = "pi did not load pi-bridge's companion, without which nothing would be approved or undoable."


def no_login() -> SetupProblem:
    return SetupProblem("login", LOGIN, "pi")


def explain_failed_start(program: list[str], report: str) -> Refusal:
    """The likeliest cause of a failed start, with its fix. It runs programs, so call it off the event loop."""
    if not node_for(program) and re.search(r"\bnode\b.*(not found|No such file)", report):
        return no_node(Path(program[0]))
    return node_problem(program) or pi_problem(reported_version(program)) or Refusal(with_fix(report))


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


def node_problem(program: list[str]) -> SetupProblem | None:
    """If pi's Node is too old, later starts take another where there is one."""
    node = node_for(program)
    if not node or not () < version_of(version := reported_version([str(node)])) < OLDEST_NODE:
        return None
    if not node_of(program) and (not _is_shim(Path(program[0])) or reported_version(program)):
        return None
    old_nodes.add(node)
    summary = f"pi needs Node {_dotted(OLDEST_NODE)} or later, but {node} is {version}. {GET_NODE}"
    return SetupProblem("node", summary, INSTALL_WITH_NODE)


def pi_problem(version: str) -> SetupProblem | None:
    if () < version_of(version) < OLDEST_PI:
        summary = f"pi {version} is too old: {_dotted(OLDEST_PI)} or later is needed. Update with `{INSTALL}`."
        return SetupProblem("pi", summary, INSTALL)
    return None


def reported_version(program: list[str]) -> str:
    try:
        done = subprocess.run([*program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    printed = (done.stdout or done.stderr).decode(errors="replace")
    return "" if done.returncode else _dotted(version_of(printed))


def _is_shim(program: Path) -> bool:
    """Whether it is a script that starts Node. A pi that is a program of its own needs none."""
    try:
        with program.open("rb") as file:
            start = file.read(8192)
    except OSError:
        return False
    return start.startswith(b"#!") and b"node" in start


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
