"""Waiting for a condition, which is the only way in which tests wait."""

import asyncio
import time


async def until(condition, seconds=60):
    """The condition's first truthy value. If it reads a field or an item that is not there yet, it is not true yet."""
    deadline, pause = time.monotonic() + seconds, 0.001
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
