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


class TempFiles:
    def __init__(self, permissions: Permissions, sandbox: Callable[[], "Sandbox"]) -> None:
        self._permissions = permissions
        self._sandbox = sandbox

    async def share(self, name: str, *, for_writing: bool = False) -> bool:
        """Make a name lead to the sandbox's file, if it is one of its temp folder, and say whether it is."""
        if not HAS_SANDBOX or not name.startswith(("/tmp/", os.path.join(tempfile.gettempdir(), ""))):
            return False
        if any(Path(name).is_relative_to(root) for root in self._permissions.roots):
            return False
        sandbox, is_new = self._sandbox(), for_writing and self._permissions.level == "auto"

        def share() -> bool:
            if sandbox.problem() or not sandbox.temp:
                return False
            sandbox.temp.share(name, is_new=is_new)
            return sandbox.temp.holds(Path(os.path.realpath(name)))

        return await asyncio.to_thread(share)
