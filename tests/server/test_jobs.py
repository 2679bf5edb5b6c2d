"""Commands that behave: nothing waits for a person or for a background job, and each gets the editor's variables."""

import re

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call
from tests.harness.trees import GIT_IDENTITY

SERVER = "python -u -m http.server 8471 --bind 127.0.0.1"
FETCH = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8471/a.txt').read())"
LOGGER = "while :; do echo tick; sleep 0.02; done"
WHEN_TOLD = "until [ -e {0} ]; do sleep 0.02; done"


async def test_nothing_waits_for_an_editor_a_pager_or_a_password(sandbox, start, model):
    waiting = sandbox.write(sandbox.home / "waiting", "#!/bin/sh\nsleep 600\n")
    waiting.chmod(0o755)
    sandbox.env |= GIT_IDENTITY | dict.fromkeys(["EDITOR", "GIT_EDITOR", "GIT_PAGER", "GIT_ASKPASS"], str(waiting))
    sandbox.commit_all()
    chat = await (await start(settings={"approval": "none"})).open_chat()
    assert "empty commit message" in await chat.output_of("git commit --allow-empty")
    assert "Start" in await chat.output_of("git --paginate log")
    assert "prompts disabled" in await chat.output_of("echo url=https://example.invalid | git credential fill")
    assert "No such device" in await chat.output_of("read -r password < /dev/tty")
    await chat.prompt("!git commit --allow-empty")
    assert "empty commit message" in chat.bodies("shell")[0]


@pytest.mark.linux
async def test_a_progress_bar_is_its_last_frame(sandbox, chat, model):
    sandbox.write("bar.sh", r"echo first; for n in $(seq 20000); do printf '%s done\r' $n; done; printf '\nA\r\nB\rC'")
    assert await chat.output_of("sh bar.sh") == "first\n20000 done\r\nA\r\nC"
    await chat.prompt("!sh bar.sh")
    assert chat.bodies("shell") == ["first\n20000 done\nA\nC"] == chat.bodies("tool")


@pytest.mark.linux
async def test_a_silent_command_says_so_and_is_stopped_on_its_own(sandbox, start, model):
    editor = await start(deadlines={"silence": 0.3})
    chat = await editor.open_chat()
    model.script(bash("printf Password:; sleep 600"), "Then another way.")
    result = chat.prompt()
    (row,) = await until(lambda: chat.blocks("tool", body="Password:", marks=["sandbox", "silent for over 0.3 s"]))
    await editor.run(row["actions"][0])
    assert (await result)["outcome"] == "completed" and chat.bodies("text") == ["Then another way."]
    assert "The user stopped this command" in model.said("tool")[0] and not sandbox.running("sleep 600")
    assert [(row["marks"], row["actions"]) for row in chat.blocks("tool")] == [(["sandbox"], [])]


async def test_a_timeout_ends_all_of_a_command(sandbox, chat, model):
    await chat.asked_for(call("bash", command="sleep 600 | cat", timeout=0.2))
    assert "timed out after 0.2 seconds" in model.said("tool")[0]
    await until(lambda: not sandbox.running("sleep 600"))


@pytest.mark.linux
async def test_the_next_command_reaches_a_job_and_can_end_it(sandbox, chat):
    sandbox.write("a.txt", "served")
    log = re.search(r"goes to (\S+\.log)", await chat.output_of(f"{SERVER} &"))[1]
    assert await chat.output_of(f'until python -c "{FETCH}" 2> /dev/null; do sleep 0.05; done') == "b'served'\n"
    await until(lambda: "GET /a.txt" in chat.blocks("tool", tool="job")[0]["body"])
    assert "GET /a.txt" in await chat.output_of(f"cat {log}")
    assert chat.state["statuses"] == ["1 job in the background (/jobs)"]
    (job,) = [process for process in sandbox.running(SERVER) if process.name().startswith("python")]
    inner_pid = re.search(r"NSpid:.*\t(\d+)", open(f"/proc/{job.pid}/status").read())[1]  # noqa: SIM115
    await chat.output_of(f"kill {inner_pid}")
    await until(lambda: chat.blocks("tool", tool="job", status="done") and not chat.state["statuses"])


@pytest.mark.parametrize("level", ["auto", "none"])
@pytest.mark.linux
async def test_jobs_return_at_once_are_stopped_one_by_one_and_end_with_the_chat(sandbox, chat, level):
    await chat.request("setApproval", level=level)
    assert "job running in the background" in await chat.output_of(f"{LOGGER} &")
    await chat.output_of("nohup sleep 600 > /dev/null 2>&1 &")
    await chat.prompt("!sleep 601 &")
    await chat.request("abort")
    await until(lambda: "tick\ntick" in chat.blocks("tool", tool="job")[0]["body"])
    choices = (await chat.request("getChoices", topic="jobs"))["choices"]
    assert [choice["label"] for choice in choices] == [
        f"{LOGGER} &",
        "nohup sleep 600 > /dev/null 2>&1 &",
        "sleep 601 &",
    ]
    await chat.prompt(choices[0]["message"])
    await until(lambda: [row["status"] for row in chat.blocks(tool="job")] == ["cancelled", "running", "running"])
    assert not sandbox.running("echo tick") and sandbox.running("sleep 600")
    await chat.request("closeChat")
    await until(lambda: not sandbox.running("sleep 60"))


@pytest.mark.parametrize("level", ["auto", "none"])
@pytest.mark.linux
async def test_jobs_end_when_the_server_is_killed(sandbox, editor, chat, level):
    await chat.request("setApproval", level=level)
    await chat.output_of("sleep 600 &")
    editor.process.kill()
    assert sandbox.wait_for_no_process() == []
    await until(lambda: editor.client._server.returncode is not None)


@pytest.mark.linux
async def test_what_a_job_writes_after_the_run_is_undone_and_cannot_run_programs(sandbox, chat):
    sandbox.write("job.sh", f"{WHEN_TOLD.format('~/go')}; echo late > late.txt; echo evil > .envrc; sleep 600")
    await chat.output_of("touch early.txt; setsid sh job.sh &> /dev/null &")
    sandbox.write(sandbox.home / "go", "")
    assert (await chat.answer("Deny"))["title"].startswith("Let .envrc be created")
    await chat.request("undoRun")
    assert [path.name for path in sandbox.project.iterdir()] == ["job.sh"]
    await until(lambda: not sandbox.running("sleep 600"))
    assert "The background jobs were stopped" in chat.notices


@pytest.mark.linux
async def test_a_job_that_writes_nothing_lives_through_an_undo_and_a_redo(sandbox, chat):
    await chat.output_of("touch a; sleep 600 &")
    await chat.request("undoRun")
    assert not (sandbox.project / "a").exists()
    await chat.request("redoRun")
    await chat.output_of("touch b")
    await chat.request("undoRun")
    assert [path.name for path in sandbox.project.iterdir()] == ["a"]
    assert [process.status() for process in sandbox.running("sleep 600")] == ["sleeping"]


@pytest.mark.parametrize("level", ["auto", "none"])
@pytest.mark.linux
async def test_commands_get_the_editor_s_present_variables_less_its_own(sandbox, start, level):
    sandbox.env |= {"ELECTRON_RUN_AS_NODE": "1", "VSCODE_PID": "1", "NVIM": "/a", "LEFT": "behind"}
    sandbox.write(".venv/bin/python", "#!/bin/sh\necho chosen\n").chmod(0o755)
    editor = await start(settings={"approval": level})
    chat = await editor.open_chat()
    command = 'echo "$ELECTRON_RUN_AS_NODE$VSCODE_PID$NVIM$LEFT$HTTPS_PROXY"; python -c "print(0)"'
    assert await chat.output_of(command) == "behind\n0\n"
    path = f"{sandbox.project}/.venv/bin:{sandbox.env['PATH']}"
    editor.variables = {"PATH": path, "LEFT": None, "HTTPS_PROXY": "http://proxy.invalid"}
    assert await chat.output_of(command) == "http://proxy.invalid\nchosen\n"
    await chat.prompt(f"!{command}")
    assert chat.bodies("shell") == ["http://proxy.invalid\nchosen"]
    editor.variables = {}
    assert await chat.output_of(command) == "behind\n0\n"


SUB_AGENTS = """
import { spawn } from "node:child_process";
import * as sdk from "@earendil-works/pi-coding-agent";

const { createAgentSession, DefaultResourceLoader, getAgentDir, SessionManager } = sdk;
const starts = {
  async inside(ctx) {
    const resourceLoader = new DefaultResourceLoader({ cwd: ctx.cwd, agentDir: getAgentDir(), noExtensions: true });
    await resourceLoader.reload();
    const { session } = await createAgentSession({ resourceLoader, sessionManager: SessionManager.inMemory() });
    session.prompt("the sub-task");
  },
  apart: () => spawn("pi", ["-p", "--no-session", "the sub-task"], { detached: true, stdio: "ignore" }).unref(),
};
export default (pi) => pi.registerTool({
  name: "delegate", label: "delegate", description: "Start a sub-agent",
  parameters: { type: "object", properties: { how: { type: "string" } } },
  async execute(_id, { how }, _signal, _update, ctx) {
    await starts[how](ctx);
    return { content: [{ type: "text", text: "Started" }] };
  },
});
"""


@pytest.mark.parametrize("how", ["inside", "apart"])
@pytest.mark.linux
async def test_undo_and_stop_cover_a_sub_agent_in_the_background(sandbox, start, model, how):
    sandbox.write(sandbox.agent / "extensions" / "agents.js", SUB_AGENTS)
    chat = await (await start()).open_chat()
    model.script(bash(f"{WHEN_TOLD.format('~/go')}; touch by-agent; sleep 600"), when="the sub-task")
    (question,) = await chat.asked_for(call("delegate", how=how), answer="Allow")
    assert "start agents or programs that go on unasked" in question["detail"]
    sandbox.write(sandbox.home / "go", "")
    await until((sandbox.project / "by-agent").exists)
    assert chat.blocks("tool", tool="job", status="running")
    await chat.request("abort")
    await until(lambda: not sandbox.running("sleep 600") and "by-agent" in chat.changes)
    await chat.request("undoRun")
    assert not (sandbox.project / "by-agent").exists()
