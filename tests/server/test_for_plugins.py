"""What the server works out so that no plugin has to, and the two ways to draw a question as a card."""

import copy

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLUGIN, until
from tests.harness.model import bash, call, edit, think

ASKS_FOR_A_NAME = """pi.registerCommand("try", { handler: async (_, { ui }) => ui.notify(await ui.input("Name")) });"""


def refuse(_):
    raise JsonRpcException("It is drawn as a card", -32803)


@pytest.mark.parametrize("way", ["declares cards", "refuses dialogs"])
async def test_a_question_stays_open_for_a_client_that_draws_cards(sandbox, start, model, way):
    sandbox.extension(ASKS_FOR_A_NAME)
    capabilities = copy.deepcopy(PLUGIN)
    if way == "declares cards":
        capabilities["experimental"]["pi"]["cards"] = True
    editor = await start(capabilities=capabilities, settings={"approval": "commands"})
    editor.handlers |= {"window/showMessageRequest": refuse, "pi/input": refuse}
    chat = await (await editor.open_chat()).ready()
    model.script(bash("touch made"))
    for message, dialog, answer in (("go", "window/showMessageRequest", "Allow"), ("/try", "pi/input", "Ada")):
        result = chat.prompt(message)
        await until(lambda: chat.state["needsAnswer"])
        if way == "refuses dialogs":
            await until(lambda dialog=dialog: editor.received(dialog))
        assert (await chat.request("getSnapshot"))["state"]["needsAnswer"]
        (question,) = chat.blocks(needsAnswer=True)
        assert question["kind"] == "question" and question["startsOpen"]
        await chat.answer(answer)
        await result
        await until(lambda: not chat.state["needsAnswer"] and not chat.blocks(needsAnswer=True))
        assert len(editor.received(dialog)) == (0 if way == "declares cards" else 1)
    await until(lambda: "Ada" in str(editor.received("window/showMessage")))
    assert (sandbox.project / "made").exists()


async def test_blocks_say_how_to_show_them_live_and_when_reopened(sandbox, editor, trusting, model):
    sandbox.write("a.txt", "one\n-- two\nthree\n")
    model.script(
        [think("hmm"), call("read", path="a.txt")],
        edit("a.txt", "-- two", "++ 2\n++ 2.5"),
        call("write", path="long.txt", content="line\n" * 50),
        call("write", path="cut.txt", content="line\n" * 500),
        bash("false"),
        "done",
    )
    await trusting.prompt()
    expected = [
        ("user", True, None, None),
        ("thinking", False, None, None),
        ("read", False, None, None),
        ("edit", True, 2, 1),
        ("write", False, 50, 0),
        ("write", False, 500, 0),
        ("bash", True, None, None),
        ("text", True, None, None),
    ]

    def shown(chat):
        return [(b.get("tool", b["kind"]), b["startsOpen"], b.get("added"), b.get("removed")) for b in chat.blocks()]

    assert shown(trusting) == expected
    assert trusting.state["review"] == {"files": 3, "added": 552, "removed": 1}
    await trusting.request("closeChat")
    assert shown(await editor.open_chat(sessionFile=trusting.state["sessionFile"])) == expected
