"""pi's popular packages, as they come from npm. pi compiles each at its first start, so a test covers a lot."""

import pytest

from scripts import toolchain
from tests.harness.editor import until


@pytest.fixture
def chat_with(sandbox, start):
    """Opens a chat whose pi has loaded a package. On a busy machine, compiling one can take over a minute."""

    async def open_chat(package, **settings):
        sandbox.configure_pi(packages=[str(toolchain.pi_package(package))])
        chat = await (await start(settings=settings)).open_chat()
        await until(lambda: chat.state["phase"] == "idle", 300)
        return await chat.ready()

    return open_chat
