"""A client that behaves as vim-lsp does."""

from pathlib import Path

import pytest

from tests.harness.editor import until
from tests.harness.model import Gate, bash, call, edit
from tests.harness.vim_lsp import CAPABILITIES, VimLsp


@pytest.fixture
async def vim(start):
    return VimLsp(await start(capabilities=CAPABILITIES, deadlines={"edit": 0.2}))


@pytest.fixture
def source(sandbox, vim):
    return vim.open(sandbox.write("a.py", "one\ntwo\nthree\n"))


async def open_chat_file(vim):
    """As the message says."""
    message = (await until(lambda: [one for one in vim.messages if one.startswith("pi's chat is in")]))[0]
    return vim.open(Path(message.removeprefix("pi's chat is in ")))


async def send(vim, file, text):
    vim.replace(file, vim.text(file), vim.text(file).removesuffix("\n") + text + "\n")
    await vim.act("pi: Send")


async def test_ask_edit_run_a_command_and_undo_from_the_chat_file(sandbox, vim, source, model):
    steps = edit("a.py", "one\n", "one\nhalf\n"), edit("a.py", "three", "3"), call("read", path="a.py")
    model.script(*steps, bash("cat a.py"), "All done.")
    vim.replace(source, "two", "two, unsaved")
    await vim.act("pi: Ask about this")
    file = await open_chat_file(vim)
    await until(lambda: "@a.py:1 " in vim.text(file))
    await send(vim, file, "change it")
    await until(lambda: all(text in vim.text(file) for text in ("All done.", "To review: a.py +2 −1", "Ready")))
    edited = "one\nhalf\ntwo, unsaved\n3\n"
    assert [result.split()[0] for result in model.said("tool")[:2]] == ["Successfully"] * 2
    assert model.said("tool")[2:] == [edited, edited] and vim.text(source) == edited
    assert source.text == "one\ntwo, unsaved\nthree\n"  # None of that has been reported.
    vim.enter(source)
    await vim.act("pi: Undo run (“@a.py:1 change it”, 1 file)")
    await until(lambda: "Undid" in vim.text(file))
    assert vim.text(source) == (sandbox.project / "a.py").read_text() == "one\ntwo, unsaved\nthree\n"


async def test_an_answer_in_a_file_that_is_not_open_is_announced_with_its_path(vim, source, model):
    model.script("It counts.")
    await vim.act("pi: Explain")
    (message,) = await until(lambda: [one for one in vim.messages if one.startswith("pi has finished")])
    path = Path(message.removeprefix("pi has finished. The chat is in "))
    await until(lambda: "It counts." in path.read_text())


async def test_the_chat_file_streams_while_the_user_is_in_another_buffer(vim, source, model):
    gates = [Gate() for _ in range(3)]
    model.script([step for number, gate in enumerate(gates) for step in (gate, f"word{number}\n")])
    await vim.act("pi: Explain")
    file = await open_chat_file(vim)
    vim.enter(source)
    for number, gate in enumerate(gates):
        gate.set()
        await until(lambda number=number: f"word{number}" in vim.text(file))
    await until(lambda: "Ready" in vim.text(file))
    assert vim.text(file).count("word") == 3
    await send(vim, file, "more")
    await until(lambda: len(model.requests) == 2)
    assert model.typed()[-1] == "more"


async def test_the_report_has_the_last_word_on_an_edit_that_was_assumed(sandbox, vim, source, model):
    model.script(edit("a.py", "two", "2"), "Done.", call("read", path="a.py"), "Seen.")
    await vim.editor.command("pi.open")
    file = await open_chat_file(vim)
    await send(vim, file, "go")
    await until(lambda: all(text in vim.text(file) for text in ("Done.", "To review: a.py", "Ready")))
    vim.replace(source, "2\nthree", "two\nthree\nfour")
    await until(lambda: "To review" not in vim.text(file))
    await send(vim, file, "look")
    await until(lambda: "Seen." in vim.text(file))
    assert model.said("tool")[-1] == "one\ntwo\nthree\nfour\n"
    assert (sandbox.project / "a.py").read_text() == "one\ntwo\nthree\n"
