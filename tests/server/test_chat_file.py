"""The chat file, and hints as diagnostics, for clients with nothing but LSP."""

import pytest

from tests.harness.editor import PLAIN, span, until
from tests.harness.model import Gate, bash, edit


@pytest.fixture
async def editor(start):
    plain = await start(capabilities=PLAIN)
    del plain.handlers["window/showMessageRequest"]
    return plain


async def chat_file(editor, text="type below"):
    return await until(
        lambda: next((b for b in editor.buffers.values() if b.uri.endswith(".md") and text in b.text), None)
    )


async def act(editor, buffer, title):
    await editor.run((await editor.actions(buffer))[title])


async def send_while_trust_is_asked(sandbox, editor, text):
    sandbox.write(".pi/prompts/local.md", "A template")
    await editor.command("pi.open")
    file = await chat_file(editor, "Trust this project?")
    file.type("-->\n", text)
    await act(editor, file, "pi: Send")
    return file


def draft_of(buffer):
    return buffer.text.rpartition("-->\n")[2].strip()


async def test_typing_survives_streaming_and_the_file_is_shown_once(editor, model):
    gates = [Gate() for _ in range(10)]
    model.script([step for number, gate in enumerate(gates) for step in (f"word{number}\n", gate)])
    await editor.command("pi.ask", "go")
    file = await chat_file(editor)
    for number, gate in enumerate(gates):
        gate.set()
        file.change([(len(file.text), len(file.text), str(number))])
        await until(lambda number=number: f"word{number}" in file.text)
    await until(lambda: "Ready" in file.text)
    assert draft_of(file) == "0123456789"
    await act(editor, file, "pi: Send")
    await until(lambda: "> 0123456789" in file.text and not draft_of(file))
    assert len(editor.received("window/showDocument")) == 1
    assert not [message for message in editor.messages if message.get("method", "").startswith("pi/")]


async def test_scribbles_never_harm_the_chat_or_the_draft(editor, model):
    await editor.command("pi.ask", "go")
    file = await chat_file(editor, "ok\n\n---")
    whole = file.text.rpartition("---")[0]
    file.type("-->\n", "my draft")
    file.replace("> go", "> forged")
    file.replace("type below", "broken marker")
    await until(lambda: file.text.startswith(whole) and "type below" in file.text)
    assert "my draft" in draft_of(file)
    file.close()
    await editor.command("pi.send", "more")
    assert "> more" in (await chat_file(editor, "> more")).text and model.said("user")[0] == "go"


async def test_stop_puts_the_queue_in_the_draft_and_sessions_resume(sandbox, editor, model):
    sandbox.session(500, name="Stored")
    model.script(["working", Gate()])
    await editor.command("pi.ask", "go")
    file = await chat_file(editor, "working")
    file.type("-->\n", "later")
    await act(editor, file, "pi: Send after this run")
    await until(lambda: "Then: later" in file.text and draft_of(file) == "")
    await act(editor, file, "pi: Stop")
    await until(lambda: draft_of(file) == "later")
    await act(editor, file, "pi: Resume a session")
    await until(lambda: "Stored" in file.text)
    await act(editor, file, next(title for title in await editor.actions(file) if "Stored (just now · " in title))
    await until(lambda: "message 499" in file.text)
    await act(editor, file, "pi: Show earlier messages")
    await until(lambda: "> message 0\n" in file.text and draft_of(file) == "later")
    await act(editor, file, "pi: New chat")
    await until(lambda: len(editor.buffers) == 2)


async def test_progress_and_hunks_are_hints(sandbox, editor, model):
    source, gate = editor.open(sandbox.write("a.py", "one\ntwo\n")), Gate()
    model.script(["so", gate, edit("a.py", "two", "2")])

    def hints():
        published = editor.received("textDocument/publishDiagnostics")[-1:]
        return [(one["range"]["start"]["line"], one["message"]) for last in published for one in last["diagnostics"]]

    await act(editor, source, "pi: Explain")
    await until(lambda: hints() == [(0, "pi: Writing")])
    gate.set()
    await until(lambda: hints() == [(1, "pi's change (+1 −1), was: two")])
    assert (sandbox.project / "a.py").read_text() == "one\ntwo\n" and "inlayHintProvider" not in editor.offered
    await editor.run((await editor.actions(source, span(1, 0, 1, 1)))["pi: Keep this change (+1 −1)"])
    await until(lambda: hints() == [])


async def test_hunks_in_closed_files_are_hints_too(sandbox, editor, model):
    path = sandbox.write("a.py", "one\ntwo\n")
    model.script(edit("a.py", "two", "2"))
    await editor.command("pi.ask", "go")
    (published,) = await until(lambda: editor.received("textDocument/publishDiagnostics"))
    assert (published["uri"], published["diagnostics"][0]["range"]) == (path.as_uri(), span(1, 0, 1, 0))


async def test_a_client_with_virtual_documents_gets_one_and_no_file(sandbox, start, model):
    model.script([gate := Gate(), "the answer"])
    editor = await start(capabilities={"workspace": {"textDocumentContent": {}}})
    await editor.command("pi.ask", "go")
    (shown,) = await until(lambda: editor.received("window/showDocument"))
    text, refreshes = await editor.content(shown["uri"]), 0
    gate.set()
    while "the answer" not in text:  # A notice that pi is slow to start refreshes it too.
        await until(lambda seen=refreshes: len(editor.received("workspace/textDocumentContent/refresh")) > seen)
        refreshes = len(editor.received("workspace/textDocumentContent/refresh"))
        text = await editor.content(shown["uri"])
    assert "> go" in text and not (sandbox.state / "chats").exists()


async def test_an_answer_can_be_typed_under_a_draft_that_waits_for_it(sandbox, editor, model):
    file = await send_while_trust_is_asked(sandbox, editor, " !my draft")
    file.type("my draft", "\n1")
    await act(editor, file, "pi: Send")
    await until(lambda: model.requests and not draft_of(file))
    assert model.said("user") == [" !my draft"]


async def test_a_draft_that_replaces_a_waiting_one_stays_whole(sandbox, editor, model):
    file = await send_while_trust_is_asked(sandbox, editor, "hi")
    file.replace("-->\nhi", "-->\nexplain this")
    await editor.command("pi.answer", "Trust")
    await until(lambda: "ok\n\n---" in file.text)
    assert draft_of(file) == "explain this"


async def test_every_offer_reaches_the_draft(sandbox, editor):
    await editor.command("pi.open")
    file = await chat_file(editor, "Ready")
    for name in "abc":
        await editor.command("pi.ask", uri=sandbox.write(name, "").as_uri())
    await until(lambda: draft_of(file).split() == ["@a", "@b", "@c"])


@pytest.mark.linux
async def test_away_from_the_chat_an_approval_names_its_command_and_chats_can_be_ended(sandbox, editor, model):
    source = editor.open(sandbox.write("a.py", ""))
    model.script(bash("git init"))
    await editor.command("pi.ask", "go")
    file = await chat_file(editor, "1. Allow")
    await act(editor, source, "pi: Allow — Run this command outside the sandbox? git init")
    await until(lambda: editor.received("window/showMessage")[-1:] == [{"type": 3, "message": "pi has finished"}])
    file.close()
    await until(lambda: not editor.pis())
    await editor.command("pi.open")
    await act(editor, await chat_file(editor), "pi: Close chat")
    await until(lambda: not list((sandbox.state / "chats").iterdir()))
