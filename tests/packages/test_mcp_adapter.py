"""pi-mcp-adapter, whose one tool stands for those of every MCP server."""

import json
import sys
from pathlib import Path

import pytest

from tests.harness.model import call

pytestmark = pytest.mark.timeout(600)
SERVER = Path(__file__).with_name("mcp_server.py")


def set_up(sandbox):
    """Returns the file in which the server lists its calls."""
    calls = sandbox.write(sandbox.home / "calls", "")
    notes = {"command": sys.executable, "args": [str(SERVER), str(calls)]}
    sandbox.write(sandbox.home / ".config/mcp/mcp.json", json.dumps({"mcpServers": {"notes": notes}}))
    return calls


async def test_an_answer_allows_only_what_was_shown(sandbox, chat_with, model):
    calls = set_up(sandbox)
    chat = await chat_with("pi-mcp-adapter")
    steps = [call("mcp", connect="notes"), call("mcp", search="note")] + [call("mcp", tool="notes_add") for _ in "12"]
    questions = await chat.asked_for(*steps, answer="Allow in this chat")
    assert [one["title"] for one in questions] == ["Use the tool mcp?", "Use the tool mcp:notes_add?"]
    assert model.said("tool")[-2:] == ["did add"] * 2

    installing = {"action": "install", "url": model.url}
    others = [
        call("mcp", tool="notes_drop"),
        call("mcp", **installing),
        call("mcp", tool="notes_add", **installing),
        call("mcpScript", code="await tools.notes_drop({})"),
    ]
    questions = await chat.asked_for(*others, answer="Deny")
    assert len(questions) == len(others) and calls.read_text() == "add\nadd\n"
    assert [action["title"] for action in questions[-1]["actions"]] == ["Allow", "Deny"]

    # The adapter would run what this file says.
    (question,) = await chat.asked_for(call("write", path=".mcp.json", content="{}"))
    assert "can make programs run" in question["title"] and not (sandbox.project / ".mcp.json").exists()

    # The server is no sub-agent, so Stop leaves it.
    (server,) = sandbox.running(SERVER.name)
    await chat.request("abort")
    assert await chat.asked_for(call("mcp", tool="notes_add")) == [] and model.said("tool")[-1] == "did add"
    assert sandbox.running(SERVER.name) == [server] and chat.blocks(tool="job") == []


async def test_a_denied_tool_is_denied_with_its_server_named_too(sandbox, chat_with, model):
    calls = set_up(sandbox)
    chat = await chat_with("pi-mcp-adapter", approval="none", deny=["tool:mcp:notes_drop"])
    steps = [call("mcp", server="notes", tool=f"notes_{name}") for name in ("add", "drop")]
    await chat.asked_for(call("mcp", connect="notes"), *steps)
    assert "forbid" in model.said("tool")[-1] and calls.read_text() == "add\n"
