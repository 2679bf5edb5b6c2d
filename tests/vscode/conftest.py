import contextlib

import pytest
from filelock import FileLock

from scripts.packaging_steps import build_packages
from tests.harness.vscode import Browser, VSCode, install_extension


@pytest.fixture(scope="session")
def extensions(tmp_path_factory, worker_id):
    """A folder with the packaged extension installed. Parallel workers share one build, which uses the source tree."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "vscode"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "extensions").exists():
            folder.mkdir(exist_ok=True)
            _, vsix = build_packages(folder)
            install_extension(vsix, folder)
    return folder / "extensions"


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    return Browser(tmp_path_factory.mktemp("browser"))


@pytest.fixture(scope="module")
def browser(chromium):
    """Not for the whole session, because no asyncio test can run while Playwright does."""
    with chromium.running():
        yield chromium


@pytest.fixture
def start_vscode(sandbox, extensions, browser):
    """Leaves a screenshot in the test's folder."""
    with contextlib.ExitStack() as started:

        def start(**options):
            code = started.enter_context(VSCode(sandbox, extensions, browser=browser, **options))
            started.callback(code.page.screenshot, path=sandbox.root / "last.png")
            return code

        yield start


@pytest.fixture
def code(sandbox, start_vscode):
    sandbox.write("a.py", "".join(f"value_{number} = {number}\n" for number in range(1, 13)))
    return start_vscode()
