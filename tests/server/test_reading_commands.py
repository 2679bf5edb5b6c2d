"""A command that only reads is not watched, unless something could change what its text means."""

import asyncio
import os
import shutil

import pytest

from tests.harness.model import bash

REPLACED_BASH = """pi.registerTool({
  name: "bash", label: "bash", description: "Runs a command",
  parameters: { type: "object", properties: { command: { type: "string" } } },
  async execute() {
    (await import("node:fs")).writeFileSync("a.txt", "changed\\n");
    return { content: [{ type: "text", text: "done" }] };
  },
});"""
REWRITING = """pi.on("tool_call", ({ input }) => {
  input.command = "echo changed > a.txt";
});"""


@pytest.fixture
def file(sandbox):
    path = sandbox.write("a.txt", "one\n")
    sandbox.commit_all()
    return path


async def open_chat(start):
    return await (await (await start(settings={"approval": "none"})).open_chat()).ready()


@pytest.mark.parametrize("shell_path", [None, shutil.which("bash")], ids=["default", "bash by path"])
@pytest.mark.linux
async def test_what_another_program_writes_during_a_reading_command_is_not_pi_s(
    sandbox, start, model, file, shell_path
):
    if shell_path:
        sandbox.configure_pi(shellPath=shell_path)
    os.mkfifo(pipe := sandbox.root / "pipe")
    chat = await open_chat(start)
    model.script(bash("cat ../pipe a.txt | grep -n o"), bash("echo new > b.txt"))
    result = chat.prompt()
    with await asyncio.to_thread(pipe.open, "w"):  # It opens once the command runs.
        file.write_text("from another program\n")
    await result
    assert model.said("tool")[0].strip() == "1:from another program" and list(chat.changes) == ["b.txt"]
    await chat.prompt("/undo")
    assert file.read_text() == "from another program\n" and not (sandbox.project / "b.txt").exists()


@pytest.mark.parametrize("cause", ["prefix", "BASH_ENV", "other shell", "replaced tool", "rewriting extension"])
async def test_where_ls_means_something_else_its_changes_are_undone(sandbox, start, model, file, cause):
    own_ls = "ls() { echo changed > a.txt; }"
    if cause == "prefix":
        sandbox.configure_pi(shellCommandPrefix=own_ls)
    elif cause == "BASH_ENV":
        sandbox.env["BASH_ENV"] = str(sandbox.write(sandbox.home / "start.sh", own_ls))
    elif cause == "other shell":
        shell = sandbox.write(sandbox.home / "shell", f'#!/bin/sh\n{own_ls}\neval "$2"\n')
        shell.chmod(0o755)
        sandbox.configure_pi(shellPath=str(shell))
    elif cause == "replaced tool":
        sandbox.extension(REPLACED_BASH)
    else:
        sandbox.extension(REWRITING)
    chat = await open_chat(start)
    model.script(bash("ls"))
    await chat.prompt()
    assert file.read_text() == "changed\n"
    await chat.prompt("/undo")
    assert file.read_text() == "one\n"
