"""Ending the commands of a pi that was killed. They are detached, so no signal to a group reaches them."""

import contextlib

from bridge.pi.launch import MARKER

# psutil works out start times from the boot time, which it knows only to the second.
_CLOCK_SLACK_SECONDS = 1.5


def kill_leftovers(marker: str, since: float) -> None:
    """Kill what a pi has started since a time. A server that an earlier run left running was meant to stay."""
    import psutil  # Rarely needed, and it costs memory.

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            recent = process.create_time() >= since - _CLOCK_SLACK_SECONDS
            if recent and process.environ().get(MARKER) == marker:
                process.kill()
