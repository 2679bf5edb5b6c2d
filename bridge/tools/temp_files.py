"""Letting the file tools use the same temp files as the commands in the sandbox."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.system import HAS_SANDBOX
from bridge.tools.permissions import Permissions

if TYPE_CHECKING:
    from bridge.tools.sandbox.sandbox import Sandbox
    from bridge.tools.sandbox.temp import TempFolder


class TempFiles:
    def __init__(self, permissions: Permissions, sandbox: Callable[[], "Sandbox"]) -> None:
        self._permissions = permissions
        self._sandbox = sandbox

    async def before_reading(self, name: str) -> Path | None:
        """Returns the file to read in its place, if only the sandbox has what was last written under that name."""
        temp = await self._shared(name)
        return temp.newer_own(name) if temp else None

    async def before_writing(self, name: str) -> bool:
        """Says whether it is a temp file of pi's own."""
        temp = await self._shared(name)
        return temp is not None and self._permissions.level == "auto" and temp.is_for_file_tools(name)

    async def after_writing(self, name: str) -> None:
        """For a file of pi's own."""
        await self._shared(name, is_pis=True)

    async def _shared(self, name: str, *, is_pis: bool = False) -> "TempFolder | None":
        if not HAS_SANDBOX or not name.startswith(("/tmp/", os.path.join(tempfile.gettempdir(), ""))):
            return None
        if any(Path(name).is_relative_to(root) for root in self._permissions.roots):
            return None
        sandbox = self._sandbox()
        if await asyncio.to_thread(sandbox.problem) or not sandbox.temp:
            return None
        await asyncio.to_thread(sandbox.temp.share, [name], are_pis=is_pis)
        return sandbox.temp
