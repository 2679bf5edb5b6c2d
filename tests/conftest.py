import asyncio
import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from scripts import toolchain
from tests.harness import folding, windows
from tests.harness.editor import Editor
from tests.harness.model import ScriptedModel
from tests.harness.sandbox import Sandbox

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=5000)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the seeded tests at their full length")
    parser.addoption("--folding", action="store_true", help="run as if every test were marked `folding`")


def pytest_configure(config):
    settings.load_profile("long" if config.getoption("--long") else "seeded")
    if windows.IS_WINDOWS:
        windows.make_up_for_wine()


def pytest_collection_modifyitems(config, items):
    """Leave out the tests that are for another system."""
    others = [marker for marker, name in (("linux", "linux"), ("windows", "win32")) if sys.platform != name]
    left_out = [item for item in items if any(map(item.get_closest_marker, others))]
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=left_out)


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def folding_folder(tmp_path_factory):
    with folding.mounted(tmp_path_factory.mktemp("mount")) as folder:
        yield folder


@pytest.fixture
def is_folding(request):
    return bool(request.config.getoption("--folding") or request.node.get_closest_marker("folding"))


@pytest.fixture
def tmp_path(tmp_path, is_folding, request):
    if is_folding:
        return Path(tempfile.mkdtemp(dir=request.getfixturevalue("folding_folder")))
    return tmp_path


@pytest.fixture
def model():
    with contextlib.closing(ScriptedModel()) as scripted:
        yield scripted


@pytest.fixture(scope="session")
def brief_node(tmp_path_factory):
    """A folder with a Node that does not optimize code. A test's pi ends before that would pay off."""
    program = tmp_path_factory.mktemp("node") / "node"
    flags = "--no-opt --liftoff-only --single-threaded-gc --min-semi-space-size=32"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(str(toolchain.conda("node") / "node"))} {flags} "$@"\n')
    program.chmod(0o755)
    return program.parent


@pytest.fixture
def sandbox(tmp_path, tmp_path_factory, is_folding, model, brief_node):
    """Every test also checks that it left no process behind."""
    box = Sandbox(tmp_path_factory.mktemp("own") if is_folding else tmp_path, model)
    box.env["PATH"] = os.pathsep.join([str(brief_node), box.env["PATH"]])
    # pi compiles each extension into this folder. From an empty one, the companion would add half to every start.
    (compiled := tmp_path_factory.getbasetemp() / "jiti").mkdir(exist_ok=True)
    if windows.IS_WINDOWS:  # Wine makes no links.
        shutil.copytree(compiled, box.root / "tmp" / "jiti")
    else:
        (box.root / "tmp" / "jiti").symlink_to(compiled)
    if is_folding:  # FUSE is slow, so only what the tests are about is there.
        box.move_files_to(tmp_path)
    yield box
    if windows.IS_WINDOWS and not any(compiled.iterdir()):
        shutil.copytree(box.root / "tmp" / "jiti", compiled, dirs_exist_ok=True)
    left = box.wait_for_no_process(stops_runs=True)
    described = [process.info["cmdline"] for process in left]
    for process in left:
        with contextlib.suppress(psutil.Error):
            process.kill()
    assert described == []


@pytest.fixture
async def start(sandbox):
    """Starts a server, with no spare pi unless the test asks for one."""
    editors = []

    async def start_editor(*arguments, settings=None, **options):
        editors.append(Editor(sandbox))
        initial = {"spare": False, **(settings or {})}
        return await editors[-1].start(*arguments, initializationOptions=initial, **options)

    yield start_editor
    await asyncio.gather(*(editor.stop() for editor in editors))
    sandbox.stop_unattended()
    for editor in editors:
        assert editor.faults == []
        assert "Traceback" not in editor.log and " ERROR " not in editor.log, editor.log


@pytest.fixture
async def editor(start):
    return await start()


@pytest.fixture
async def chat(editor):
    return await (await editor.open_chat()).ready()


@pytest.fixture
async def trusting(chat):
    """A chat that asks for no approval."""
    await chat.request("setApproval", level="none")
    return chat


@pytest.fixture
async def asking(chat):
    """A chat that asks before every command."""
    await chat.request("setApproval", level="commands")
    return chat
