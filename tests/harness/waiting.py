"""Waiting for a condition, which is the only way in which tests wait."""

import asyncio
import time


async def until(condition, seconds=60):
    """The condition's first truthy value. If it reads a field or an item that is not there yet, it is not true yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except LookupError:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, f"never true: {getattr(condition, '__code__', condition)}"
        await asyncio.sleep(0.002)
