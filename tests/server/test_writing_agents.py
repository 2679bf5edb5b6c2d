"""Undo while a sub-agent, which cannot be paused, goes on writing."""

from tests.harness.editor import until
from tests.harness.model import bash, call
from tests.server.test_jobs import SUB_AGENTS


async def test_nothing_that_a_sub_agent_inside_pi_writes_falls_between_two_snapshots(sandbox, start, model):
    sandbox.write(sandbox.agent / "extensions" / "agents.js", SUB_AGENTS)
    chat = await (await start()).open_chat()
    writing = "for n in $(seq 200); do : > file-$n; [ -e ~/go ] || sleep 0.01; done; touch ~/done"
    model.script(bash(writing), when="the sub-task")
    await chat.asked_for(call("delegate", how="inside"), answer="Allow")
    await until((sandbox.project / "file-1").exists)
    for _ in range(3):
        await chat.prompt()
    sandbox.write(sandbox.home / "go", "")
    await until(lambda: (sandbox.home / "done").exists() and not chat.blocks(tool="job", status="running"))
    await until(lambda: len(chat.changes) == 200)
    for _ in range(4):
        if any(sandbox.project.iterdir()):
            await chat.request("undoRun")
    assert list(sandbox.project.iterdir()) == []
