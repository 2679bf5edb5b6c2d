"""Where pi keeps its settings and sessions, worked out as pi does it."""

import contextlib
import glob
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_CONTEXT_FILES = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"]
_RESOURCES = ["extensions", "skills", "prompts"]
_CONFIGURATION = ["settings.json", "mcp.json", "SYSTEM.md", "APPEND_SYSTEM.md", "npm", "git", *_RESOURCES]
_MOST_FILES = 5000


def agent_dir() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


def logins_changed_at() -> float:
    try:
        return (agent_dir() / "auth.json").stat().st_mtime
    except OSError:
        return 0.0


def asks_for_branch_summary(cwd: Path, *, is_trusted: bool) -> bool:
    for folder in [cwd / ".pi", agent_dir()] if is_trusted else [agent_dir()]:
        chosen = _settings(folder).get("branchSummary")
        if isinstance(chosen, dict) and "skipPrompt" in chosen:
            return not chosen["skipPrompt"]
    return True


def session_dir(cwd: Path, arguments: Sequence[str]) -> Path:
    chosen = [
        *(value for flag, value in itertools.pairwise(arguments) if flag == "--session-dir"),
        os.environ.get("PI_CODING_AGENT_SESSION_DIR"),
        _settings(cwd / ".pi").get("sessionDir"),
        _settings(agent_dir()).get("sessionDir"),
    ]
    for folder in chosen:
        if folder and isinstance(folder, str):
            return cwd / os.path.expanduser(folder)
    name = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(cwd)))
    return agent_dir() / "sessions" / f"--{name}--"


def find_session(arguments: Sequence[str], session_id: str, near: Path) -> Path | None:
    """A session's file, in pi's own folder or in that of any project that `near` could be in."""
    name = f"*_{glob.escape(session_id)}.jsonl"
    folders = dict.fromkeys(session_dir(project, arguments) for project in near.parents)
    searches = [(agent_dir() / "sessions").glob(f"*/{name}"), *(folder.glob(name) for folder in folders)]
    return next(itertools.chain(*searches), None)


def fingerprint(cwd: Path, arguments: Sequence[str]) -> int | None:
    """A number that changes with anything that pi reads when it starts. None if there is too much to watch."""
    stamps = []
    for source in _sources(cwd, arguments):
        for path in _tree(source):
            with contextlib.suppress(OSError, ValueError):
                status = os.stat(path)
                stamps.append((path, status.st_mtime_ns, status.st_size))
            if len(stamps) > _MOST_FILES:
                return None
    return hash(tuple(stamps))


def _sources(cwd: Path, arguments: Sequence[str]) -> Iterator[Path]:
    yield from (agent_dir() / name for name in ["auth.json", "models.json", "trust.json", *_CONTEXT_FILES])
    yield Path.home() / ".agents" / "skills"
    yield from (cwd / os.path.expanduser(argument) for argument in arguments if argument)
    for folder in (cwd, *cwd.parents):
        yield from (folder / name for name in [*_CONTEXT_FILES, ".agents/skills"])
    for folder in (agent_dir(), cwd / ".pi"):
        yield from (folder / name for name in _CONFIGURATION)
        settings = _settings(folder)
        for listed in (settings.get(key) for key in [*_RESOURCES, "packages"]):
            for item in listed if isinstance(listed, list) else []:
                yield folder / os.path.expanduser(str(item.get("source") if isinstance(item, dict) else item))


def _tree(source: Path) -> Iterator[str]:
    yield str(source)
    for folder, folders, files in os.walk(source, followlinks=True):
        folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
        yield from (os.path.join(folder, name) for name in [*folders, *files])


def _settings(folder: Path) -> dict[str, Any]:
    try:
        settings = json.loads((folder / "settings.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}
