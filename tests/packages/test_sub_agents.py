"""pi-subagents, whose background agents are processes, and @tintinweb/pi-subagents, whose agents are inside pi."""

from typing import NamedTuple

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call, texts

pytestmark = pytest.mark.timeout(600)
TASK = "the sub-task"
# It goes on until it is stopped, or until the file `~/go` is there.
COMMAND = "touch by-agent; until [ -e ~/go ]; do sleep 0.1; done"


class Package(NamedTuple):
    name: str
    tool: str
    arguments: dict
    # The argument that chooses the background.
    switch: str
    # A part of its widget, while an agent runs a command in the background.
    widget: str

    def start(self, *, in_background):
        return call(self.tool, **self.arguments, **{self.switch: in_background})


PACKAGES = [
    Package("pi-subagents", "subagent", {"agent": "delegate", "task": TASK}, "async", "delegate · running · bash"),
    Package(
        "@tintinweb/pi-subagents",
        "Agent",
        {"description": "Do the thing", "prompt": TASK, "subagent_type": "general-purpose"},
        "run_in_background",
        "running command",
    ),
]


def widgets(chat):
    return "\n".join(line for widget in chat.state["widgets"] for line in widget["lines"])


def reports(chat):
    return [block for block in chat.blocks("notice") if block["title"].startswith("subagent-notif")]


def script_agent(model, *more):
    model.script(call("write", path="a.txt", content="a"), bash(COMMAND), *more, when=TASK)


def heard(model):
    """The user's messages in each request of the chat's own."""
    return [texts(request, "user") for request in model.requests if texts(request, "user")[0].startswith("go")]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
async def test_a_sub_agent_is_shown_stopped_and_undone(sandbox, chat_with, model, package):
    chat = await chat_with(package.name)

    # In the background, where it outlasts the run.
    script_agent(model)
    (question,) = await chat.asked_for(package.start(in_background=True), answer="Allow")
    assert "start agents or programs that go on unasked" in question["detail"]
    await until((sandbox.project / "by-agent").exists, 150)
    await until(lambda: package.widget in widgets(chat))
    assert "{" not in widgets(chat) and TASK in chat.blocks(tool="job", status="running")[0]["title"]

    await chat.request("abort")
    await until(lambda: not sandbox.running("~/go") and {"a.txt", "by-agent"} == set(chat.changes))
    await until(lambda: reports(chat))
    await chat.request("undoRun")
    assert list(sandbox.project.iterdir()) == []

    # The package's report of the stop has started no run, and goes with the next prompt.
    await chat.prompt("And now?")
    assert len(heard(model)) == 3 and "The user stopped the sub-agents" in str(heard(model)[-1])

    # In the foreground, its steps are in the transcript.
    await chat.request("setApproval", level="none")
    model.script(package.start(in_background=False), when="Wait for it")
    script_agent(model, "The agent's answer")
    result = chat.prompt("Wait for it")
    await until(lambda: any("touch by-agent" in block["body"] for block in chat.blocks("tool", status="running")))
    sandbox.write(sandbox.home / "go", "")
    assert (await result)["outcome"] == "completed" and "The agent's answer" in model.said("tool")[-1]
    await until(lambda: {"a.txt", "by-agent"} == set(chat.changes))

    # One that ends by itself wakes the model.
    model.script(package.start(in_background=True), when="Once more")
    model.script("The second answer", when=TASK)
    await chat.prompt("Once more")
    await until(lambda: "The second answer" in str(heard(model)[-1]))
