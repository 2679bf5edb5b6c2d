"""Edits that the editor answers or reports late, or never."""

import asyncio

import pytest

from tests.harness.editor import PLUGIN, until
from tests.harness.model import edit

TEXT, EDITED = "top\n\none\ntwo\n", "top\n\none\nnew\ntwo\n"


@pytest.fixture
async def editor(start):
    return await start(deadlines={"edit": 0.05})


@pytest.fixture
def buffer(sandbox, editor, model):
    model.script(edit("a.txt", "one\n", "one\nnew\n"))
    return editor.open(sandbox.write("a.txt", TEXT))


async def hold_edit(editor, chat, *, answers=True):
    """Start a run, and give it with its edit, once the server has found the editor late."""
    held, never = [], asyncio.get_running_loop().create_future()

    def hold(params):
        held.append(params)
        editor.handlers["workspace/applyEdit"] = editor.apply_edit
        return {"applied": True} if answers else never

    editor.handlers["workspace/applyEdit"] = hold
    result = chat.prompt()
    await until(lambda: held and "pi waits for the editor" in str(editor.received("window/showMessage")))
    return result, held[0]


@pytest.mark.parametrize("is_late", ["the report", "the answer too"])
async def test_a_late_edit_is_recorded_when_it_comes(sandbox, editor, chat, buffer, model, is_late):
    result, params = await hold_edit(editor, chat, answers=is_late == "the report")
    assert not chat.changes and len(model.requests) == 1
    editor.apply_edit(params)
    await result
    assert model.said("tool")[0].startswith("Successfully")
    assert buffer.text == (sandbox.project / "a.txt").read_text() == EDITED
    await until(lambda: "a.txt" in chat.changes)
    await chat.request("undoRun")
    assert buffer.text == (sandbox.project / "a.txt").read_text() == TEXT


async def test_a_stop_does_not_wait_for_it_and_does_not_lose_it(sandbox, editor, chat, buffer, model):
    result, params = await hold_edit(editor, chat)
    await chat.request("abort")
    await result
    editor.apply_edit(params)
    await until(lambda: "a.txt" in chat.changes and chat.state.get("nextUndo"))
    await chat.prompt("next")
    assert "changed since you read them" in model.said("user")[-1]
    await chat.request("undoRun")
    assert buffer.text == (sandbox.project / "a.txt").read_text() == TEXT


async def test_a_report_that_lacks_the_edit_shows_that_it_was_not_made(sandbox, editor, chat, buffer, model):
    editor.handlers["workspace/applyEdit"] = lambda _: {"applied": True}
    result = chat.prompt()
    while not result.done():  # Typing that comes in time passes for the cause, and the edit is sent again.
        await asyncio.wait([result], timeout=0.5)
        buffer.type("top", "x")
    assert "did not take the edit" in model.said("tool")[0]
    assert not chat.changes and (sandbox.project / "a.txt").read_text() == TEXT


@pytest.mark.parametrize("answers", [True, False])
async def test_closing_the_buffer_ends_the_wait(sandbox, editor, chat, buffer, model, answers):
    result, _ = await hold_edit(editor, chat, answers=answers)
    buffer.close()
    await result
    assert model.said("tool")[0].startswith("Successfully") and (sandbox.project / "a.txt").read_text() == EDITED


async def test_an_editor_that_quits_meanwhile_leaves_the_edit_to_the_run(sandbox, editor, chat, buffer):
    await hold_edit(editor, chat)
    await editor.stop()
    await until(lambda: (sandbox.project / "a.txt").read_text() == EDITED)


async def test_an_editor_that_checks_no_versions_is_never_sent_an_edit_twice(sandbox, start, model):
    editor = await start(capabilities={**PLUGIN, "workspace": {"applyEdit": True}})
    chat, buffer = await editor.open_chat(), editor.open(sandbox.write("a.txt", TEXT))

    def report_typing_first(params):
        buffer.type("top", " typed")
        asyncio.get_running_loop().call_later(0.1, editor.apply_edit, params)
        return {"applied": True}

    editor.handlers["workspace/applyEdit"] = report_typing_first
    model.script(edit("a.txt", "one\n", "one\nnew\n"))
    await chat.prompt()
    assert len(editor.received("workspace/applyEdit")) == 1
    assert buffer.text == (sandbox.project / "a.txt").read_text() == EDITED.replace("top", "top typed")
