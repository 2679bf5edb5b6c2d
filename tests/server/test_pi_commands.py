"""pi's RPC commands, as `pi/` requests."""

import json
import re

import pytest
from pygls.exceptions import JsonRpcException

from bridge.base.naming import camel
from bridge.lsp import handlers, registry
from tests.harness.editor import until
from tests.harness.model import Failure


def test_every_command_that_the_installed_pi_documents_is_a_request(sandbox):
    package = next(folder for folder in sandbox.pi.resolve().parents if (folder / "docs").is_dir())
    documented = re.findall(r"(?m)^### (\w+)$", (package / "docs" / "rpc-commands.md").read_text())
    assert handlers and len(documented) >= 33
    assert [name for name in documented if f"pi/{camel(name)}" not in registry.REQUESTS] == []


async def test_models(chat):
    assert [model["id"] for model in (await chat.request("getAvailableModels"))["models"]] == ["scripted", "plain"]
    assert (await chat.request("setModel", provider="test", modelId="plain"))["id"] == "plain"
    assert chat.state["model"] == {"provider": "test", "id": "plain", "name": "Plain"}
    assert (await chat.request("cycleModel"))["model"]["id"] == chat.state["model"]["id"] == "scripted"
    with pytest.raises(JsonRpcException, match=r"Model not found: test/x\. /model lists"):
        await chat.request("setModel", provider="test", modelId="x")


async def test_thinking_levels_are_checked_first(chat):
    assert "high" in (await chat.request("getAvailableThinkingLevels"))["levels"]
    await chat.request("setThinkingLevel", level="low")
    for bad in ("extreme", "max"):
        with pytest.raises(JsonRpcException) as failure:
            await chat.request("setThinkingLevel", level=bad)
        assert failure.value.code == -32602
    assert chat.state["thinkingLevel"] == "low"
    assert (await chat.request("cycleThinkingLevel"))["level"] == chat.state["thinkingLevel"] == "medium"


async def test_the_user_s_settings_change_only_when_asked_and_only_to_valid_values(sandbox, chat):
    settings = sandbox.agent / "settings.json"
    before = settings.read_text()
    await chat.prompt()
    for name, params in (
        ("setSteeringMode", {"mode": "x"}),
        ("setAutoRetry", {"enabled": "no"}),
        ("setAutoCompaction", {}),
    ):
        with pytest.raises(JsonRpcException, match="Invalid params"):
            await chat.request(name, **params)
    assert settings.read_text() == before
    await chat.request("setSteeringMode", mode="all")
    await chat.request("setFollowUpMode", mode="all")
    await chat.request("setAutoCompaction", enabled=False)
    await chat.request("setAutoRetry", enabled=False)
    state = await chat.request("getState")
    assert (state["steeringMode"], state["followUpMode"], state["autoCompactionEnabled"]) == ("all", "all", False)
    await until(lambda: json.loads(settings.read_text() or "{}").get("retry", {}).get("enabled") is False)


async def test_steer_and_follow_up_only_queue(chat, model):
    assert await chat.request("steer", message="a") == {"disposition": "queued"}
    await chat.request("followUp", message="b")
    assert await chat.request("clearQueue") == {"steering": ["a"], "followUp": ["b"]}
    assert model.requests == []


async def test_abort_retry(sandbox, editor, model):
    sandbox.configure_pi(retry={"baseDelayMs": 60_000})
    chat = await editor.open_chat()
    model.script(Failure(500, "Overloaded"))
    result = chat.prompt()
    await until(lambda: "Retry 1" in chat.notices)
    await chat.request("abortRetry")
    assert (await result)["outcome"] == "failed"


async def test_bash_and_abort_bash(chat):
    assert (await chat.request("bash", command="echo hi"))["output"] == "hi\n"
    result = chat.request("bash", command="echo started; sleep 600")
    await until(lambda: chat.bodies("shell") == ["hi", "started"])
    await chat.request("abortBash")
    assert (await result)["cancelled"] and chat.blocks("shell")[1]["status"] == "cancelled"


async def test_reading_a_session(sandbox, chat):
    assert await chat.request("getLastAssistantText") == {"text": None}
    await chat.prompt("one")
    await chat.request("setSessionName", name="Named")
    assert chat.state["title"] == "Named"
    assert await chat.request("getLastAssistantText") == {"text": "ok"}
    assert (await chat.request("getMessages"))["messages"][-1]["role"] == "assistant"
    assert (await chat.request("getSessionStats"))["userMessages"] == 1
    entries = await chat.request("getEntries")
    assert (await chat.request("getEntries", since=entries["leafId"]))["entries"] == []
    assert "pi-bridge" not in [command["name"] for command in (await chat.request("getCommands"))["commands"]]
    await chat.request("exportHtml", outputPath=str(sandbox.project / "out.html"))
    assert "<html" in (sandbox.project / "out.html").read_text()


async def test_the_tree_of_a_long_session_is_flat(sandbox, editor):
    chat = await editor.open_chat(sessionFile=str(sandbox.session(6000)))
    tree = (await chat.request("getTree"))["tree"]
    assert len(tree) >= 6000 and tree[0]["children"] == [tree[1]["entry"]["id"]]


async def test_fork_clone_new_and_switch(chat):
    await chat.prompt("one")
    await chat.prompt("two")
    files = [chat.state["sessionFile"]]

    async def shows(prompts):
        await until(lambda: not chat.is_stale and chat.bodies("user") == prompts)
        files.append(chat.state["sessionFile"])

    await chat.request("clone")
    await shows(["one", "two"])
    second = (await chat.request("getForkMessages"))["messages"][1]
    assert (await chat.request("fork", entryId=second["entryId"]))["text"] == "two"
    await shows(["one"])
    await chat.request("newSession")
    await shows([])
    assert len(set(files)) == 4
    await chat.request("switchSession", sessionPath=files[0])
    await shows(["one", "two"])
    assert files[-1] == files[0]


async def test_switching_to_a_missing_or_foreign_session_is_refused(sandbox, chat):
    foreign = sandbox.session(2)
    foreign.write_text(foreign.read_text().replace(str(sandbox.project), str(sandbox.home)))
    for path, cause in ((sandbox.project / "none.jsonl", "No such file"), (foreign, "belongs to")):
        with pytest.raises(JsonRpcException, match=cause):
            await chat.request("switchSession", sessionPath=str(path))
