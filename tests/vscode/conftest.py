import contextlib

import pytest

from scripts.packaging_steps import build_packages
from tests.harness.vscode import VSCode, install_extension


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vscode")
    _, vsix = build_packages(folder)
    return install_extension(vsix, folder)


@pytest.fixture
def start_vscode(sandbox, extensions):
    """Leaves a screenshot in the test's folder."""
    with contextlib.ExitStack() as started:

        def start(**options):
            code = started.enter_context(VSCode(sandbox, extensions, **options))
            started.callback(code.page.screenshot, path=sandbox.root / "last.png")
            return code

        yield start


@pytest.fixture
def code(sandbox, start_vscode):
    sandbox.write("a.py", "".join(f"value_{number} = {number}\n" for number in range(1, 13)))
    return start_vscode()
