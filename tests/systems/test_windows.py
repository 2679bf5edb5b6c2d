"""What is particular to Windows. Under Wine, bash cannot fork, so commands are builtins or use `exec`."""

import json
import os
import sys

import pytest

from scripts import toolchain
from tests.harness import windows
from tests.harness.editor import until
from tests.harness.model import bash, call, edit
from tests.harness.trees import tree

pytestmark = pytest.mark.windows

TEXT = "one\ntwo\nthree\n"
FOREVER = "setInterval(() => {}, 1000)"


def node(sandbox, source):
    """A call that runs JavaScript."""
    script = sandbox.write(sandbox.root / f"{os.urandom(4).hex()}.cjs", f"const fs = require('fs');\n{source}")
    return bash(f"exec node.exe '{script.as_posix()}'")


def in_shell(path):
    return f"/{path.drive[0].lower()}{path.as_posix()[2:]}"


async def test_an_edit_reaches_the_buffer_under_any_spelling_and_is_undone(sandbox, editor, chat):
    file = sandbox.write("Readme.md", TEXT.replace("\n", "\r\n"))
    # As VS Code spells it.
    buffer = editor.open(file.as_uri().replace(file.drive, f"{file.drive[0].lower()}%3A"))
    buffer.type("three", " typed")
    assert await chat.asked_for(edit("README.MD", "one", "1"), edit(in_shell(file), "two", "2")) == []
    assert buffer.text.encode() == file.read_bytes() == b"1\r\n2\r\nthree typed\r\n"
    await until(lambda: [(one["path"], one["uri"]) for one in chat.changes.values()] == [("Readme.md", buffer.uri)])
    await chat.request("undoRun")
    assert buffer.text == "one\r\ntwo\r\nthree typed\r\n"


async def test_a_file_that_another_program_has_open_is_edited_and_undone(sandbox, trusting):
    file = sandbox.write("a.txt", TEXT)
    with file.open("rb"):
        await trusting.asked_for(edit("a.txt", "one", "1"), bash("echo four >> a.txt"))
        assert file.read_bytes() == b"1\ntwo\nthree\nfour\n"
        await trusting.request("undoRun")
        assert file.read_bytes() == TEXT.encode()
    assert os.listdir(sandbox.project) == ["a.txt"]


async def test_with_no_sandbox_commands_that_write_and_credentials_are_asked_about(sandbox, chat):
    key = sandbox.write(sandbox.home / ".aws" / "work", "hunter2\n")
    assert "hello" in await chat.output_of("echo hello")
    steps = [
        bash("echo x > made.txt"),
        bash(f"cat {in_shell(key)}"),
        call("read", path=str(key).upper()),
        call("write", path=".ENVRC::$DATA", content="x"),
    ]
    made, shown, read, written = await chat.asked_for(*steps)
    assert "there is no sandbox" in json.dumps(made)
    assert "credentials" in json.dumps(shown) and "credentials" in read["title"]
    assert "can make programs run" in written["title"]
    assert chat.notices.count("There is no sandbox for this system") == 1
    assert os.listdir(sandbox.project) == []
    assert "hunter2" not in str(sandbox.model.requests)


async def test_what_a_command_changed_is_undone_and_redone(sandbox, trusting):
    for name in ("button.js", "src/a.txt", "gone.txt", "same time.txt"):
        os.utime(sandbox.write(name, TEXT), (10**9, 10**9))
    before = tree(sandbox.project)
    source = """
        fs.renameSync('button.js', 'Button.js'); fs.renameSync('src', 'Src'); fs.rmSync('gone.txt');
        fs.mkdirSync('new'); fs.writeFileSync('new/é.txt', 'new');
        fs.writeFileSync('same time.txt', 'ONE\\nTWO\\nTHREE\\n'); fs.utimesSync('same time.txt', 1e9, 1e9);"""
    await trusting.asked_for(node(sandbox, source))
    after = tree(sandbox.project)
    assert after["same time.txt"].data == TEXT.upper().encode()
    for request, expected in (("undoRun", before), ("redoRun", after), ("undoRun", before)):
        await trusting.request(request)
        assert tree(sandbox.project) == expected


async def test_a_job_is_listed_and_undone_and_ends_with_the_editor(sandbox, editor, trusting):
    job = "const fs = require('fs'); setInterval(() => fs.existsSync('../go') && fs.writeFileSync('late.txt', ''), 20)"
    start = "require('child_process').spawn(%s, %s, { detached: true, stdio: 'ignore' }).unref();"
    window = [str(windows.PROGRAMS / "pythonw.exe"), ["-c", "import time; time.sleep(600)"]]
    source = start % ("process.execPath", json.dumps(["-e", job])) + start % tuple(map(json.dumps, window))
    await trusting.asked_for(node(sandbox, source))
    await until(lambda: trusting.blocks(tool="job", status="running"))
    sandbox.write("../go", "")
    await until((sandbox.project / "late.txt").exists)
    await trusting.request("undoRun")
    await until(lambda: not sandbox.running("late.txt"))
    assert os.listdir(sandbox.project) == []

    await trusting.asked_for(node(sandbox, start % ("process.execPath", json.dumps(["-e", FOREVER]))))
    await until(lambda: trusting.blocks(tool="job", status="running"))
    await editor.stop()
    await until(lambda: not sandbox.running(FOREVER))
    (stays,) = sandbox.running("pythonw")
    stays.kill()


async def test_a_run_ends_cleanly_when_stopped_and_when_its_editor_goes(sandbox, start, editor, trusting):
    file = sandbox.write("a.txt", TEXT)

    async def begin(name):
        sandbox.model.script(node(sandbox, f"fs.writeFileSync('{name}', ''); {FOREVER}"))
        result = trusting.prompt()
        await until((sandbox.project / name).exists)
        return result

    result = await begin("first")
    await trusting.request("abort")
    await result
    await until(lambda: not sandbox.running(".cjs"))

    sandbox.model.script(edit("a.txt", "one", "1"))
    result = await begin("second")
    await editor.stop()
    result.cancel()
    assert sandbox.wait_for_no_process() == []

    (chat,) = await (await start()).list_chats()
    await chat.request("undoRun")
    assert sorted(os.listdir(sandbox.project)) == ["a.txt", "first"]
    assert file.read_bytes() == TEXT.encode()


async def test_the_server_ends_with_an_editor_that_started_it_through_a_launcher(sandbox, start):
    # Each passes its own pipes on. The first stands for the editor, and this test keeps the pipes open after it.
    passing_on = [sys.executable, "-c", "import subprocess, sys; subprocess.call(sys.argv[1:], stdin=0, stdout=1)"]
    editor = await start(command=[*passing_on, *passing_on, *windows.bridge_command()], processId="started")
    await (await editor.open_chat()).ready()
    await editor.kill_started()
    assert sandbox.wait_for_no_process() == []


def test_doctor_starts_pi_through_the_shim_of_its_installer(sandbox):
    folder = sandbox.root / "installed"
    script = toolchain.npm("pi").parent / "@earendil-works" / "pi-coding-agent" / "dist" / "bundle" / "cli.js"
    sandbox.write(folder / "pi-launcher.js", f"import({json.dumps(script.as_uri())});")
    shim = sandbox.write(folder / "pi.cmd", '@ECHO off\r\nnode "%~dp0pi-launcher.js" %*\r\n')
    assert "pi-launcher.js" in sandbox.bridge("doctor", "--pi", str(shim))
