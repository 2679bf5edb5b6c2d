"""Finding processes that are not our children: the commands of a pi that was killed, and other pis."""

import contextlib
import os
from pathlib import Path

from bridge.pi.launch import MARKER

# psutil works out start times from the boot time, which it knows only to the second.
_CLOCK_SLACK_SECONDS = 1.5


def kill_leftovers(marker: str, since: float) -> None:
    """Kill what a pi has started since a time, which no signal to a group reaches. Earlier ones were meant to stay."""
    import psutil  # Rarely needed, and it costs memory.

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            recent = process.create_time() >= since - _CLOCK_SLACK_SECONDS
            if recent and process.environ().get(MARKER) == marker:
                process.kill()


def has_other_pi(cwd: Path, at: float) -> bool:
    """Whether a pi that is not ours works in a folder, and did so at that time already."""
    import psutil

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            is_pi = process.name().removesuffix(".exe") in ("pi", "node", "bun") and _runs_pi(process.cmdline())
            is_old_enough = process.create_time() < at + _CLOCK_SLACK_SECONDS
            if is_pi and is_old_enough and process.ppid() != os.getpid() and Path(process.cwd()) == cwd:
                return True
    return False


def _runs_pi(words: list[str]) -> bool:
    return any(Path(word.partition(" ")[0]).stem in ("pi", "pi-rpc") or "pi-coding-agent" in word for word in words)
