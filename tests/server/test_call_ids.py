"""Providers that give two calls of one message the same id, or none."""

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call


def with_one_id(call_id, *steps):
    """The id comes after its call. pi would take a call that begins with a known id for more of the earlier one."""
    for step in steps:
        del step["tool_calls"][0]["id"]
        yield from (step, {"tool_calls": [{"id": call_id}]})


@pytest.mark.parametrize("call_id", ["same", ""])
async def test_each_call_has_its_own_card_output_and_undo(sandbox, editor, trusting, model, call_id):
    sandbox.commit_all()
    # The first ends last, and writes only once the second has ended.
    slow = "until test -e ../seen; do sleep 0.01; done; echo slow > slow.txt; echo slow is done"
    model.script(with_one_id(call_id, bash(slow), bash("echo quick > quick.txt; echo quick is done")))
    result = trusting.prompt()
    await until(lambda: trusting.blocks("tool", status="done", body="quick is done"))
    sandbox.write("../seen", "")
    await result
    cards = [(block["status"], block["body"]) for block in trusting.blocks("tool")]
    assert cards == [("done", "slow is done"), ("done", "quick is done")]
    asked, *answered = model.requests[-1]["messages"][-3:]
    ids = [one["id"] for one in asked["tool_calls"]]
    assert len(set(ids)) == 2 and all(ids) and [one["tool_call_id"] for one in answered] == ids
    await trusting.request("undoRun")
    assert list(sandbox.project.glob("*.txt")) == []


async def test_each_of_two_writes_with_one_id_is_undone_and_shown_again_when_reopened(sandbox, editor, chat, model):
    model.script(with_one_id("same", *(call("write", path=name, content=name) for name in ("a.txt", "b.txt"))))
    await chat.prompt()
    await chat.request("closeChat")
    reopened = await editor.open_chat(sessionFile=chat.state["sessionFile"])
    assert [(block["status"], block["body"]) for block in reopened.blocks("tool")] == [
        ("done", "+a.txt"),
        ("done", "+b.txt"),
    ]
    await reopened.request("undoRun")
    assert list(sandbox.project.iterdir()) == []
