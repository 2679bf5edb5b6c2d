import pytest

from tests.harness.neovim import Neovim


@pytest.fixture
def start_nvim(sandbox):
    started = []

    def start(*arguments, **options):
        started.append(Neovim(sandbox, *arguments, **options))
        return started[-1]

    yield start
    messages = []
    for nvim in started:
        try:
            if nvim.process.poll() is None:
                nvim.keys("<Esc><Esc>")
                messages.append(nvim.api.command_output("messages"))
        finally:
            nvim.close()
    assert not [text for text in messages if "traceback" in text or "Error " in text]


@pytest.fixture
def nvim(sandbox, start_nvim):
    return start_nvim(sandbox.write("a.py", "".join(f"value_{number} = {number}\n" for number in range(1, 21))))
