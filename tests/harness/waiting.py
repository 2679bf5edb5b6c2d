"""Waiting for a condition, which is the only way in which tests wait."""

import asyncio
import sys
import time

# Under Wine every system call waits for another process, which a busy machine makes far slower.
PATIENCE = 5 if sys.platform == "win32" else 1


async def until(condition, seconds=60):
    """The condition's first truthy value. If it reads a field or an item that is not there yet, it is not true yet."""
    deadline, pause = time.monotonic() + seconds * PATIENCE, 0.001
    while True:
        try:
            if value := condition():
                return value
        except LookupError:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, f"never true: {getattr(condition, '__code__', condition)}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, 0.03)  # Asking often would take the time that the server needs.
