"""What LSP 3.18 asks of a server, where the editors that we test with would not notice."""

import itertools
import json
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from bridge.lsp.stdio import frame, read_messages
from tests.harness.editor import PLAIN, PLUGIN, span, until
from tests.harness.model import Gate, edit
from tests.harness.sandbox import BRIDGE


def errors(editor):
    return [(message["id"], message["error"]["code"]) for message in editor.messages if "error" in message]


async def test_capabilities_of_a_later_or_an_earlier_version_are_passed_over(start):
    unknown = {
        "hover": {"contentFormat": ["html"]},
        "documentSymbol": {"symbolKind": {"valueSet": [99]}},
        "publishDiagnostics": {"tagSupport": True},
    }
    general = {"positionEncodings": ["utf-7", "utf-32", "utf-8"]}
    editor = await start(capabilities={"textDocument": unknown, "general": general}, trace="compact")
    assert editor.encoding == "utf-32"
    # The options are only for clients that take code action literals.
    assert editor.offered["codeActionProvider"] is True


async def test_unknown_enumeration_values_do_not_fail_a_request(sandbox, editor, model):
    buffer = editor.open(sandbox.write("a.py", "one\n"))
    diagnostic = {"range": span(0, 0, 0, 3), "message": "is odd", "severity": 9, "tags": [5]}
    await editor.run((await editor.actions(buffer, triggerKind=7, diagnostics=[diagnostic]))["pi: Fix"])
    await until(lambda: model.requests)
    assert "is odd" in model.said("user")[0]


@pytest.mark.parametrize(("only", "count"), [([""], 3), (["refactor"], 3), (["refactor.rewrite"], 1), (["ref"], 0)])
async def test_code_action_kinds_are_a_hierarchy(sandbox, editor, only, count):
    assert len(await editor.actions(editor.open(sandbox.write("a.py", "one\n")), only=only)) == count


async def test_root_path_stands_in_for_root_uri(sandbox, start):
    folder = sandbox.write("inner/a.py", "").parent
    editor = await start(rootUri=None, rootPath=str(folder))
    assert (await editor.open_chat()).state["cwd"] == str(folder)


async def test_inlay_hints_stay_within_the_range(sandbox, editor, chat, model):
    buffer, gate = editor.open(sandbox.write("a.py", "line\n" * 20)), Gate()
    model.script(gate)
    result = chat.prompt(context=[{"uri": buffer.uri, "range": span(12, 0, 13, 0)}])
    await until(lambda: chat.state["anchors"])
    for where, count in ((span(0, 0, 10, 0), 0), (span(10, 0, 20, 0), 1)):
        assert (
            len(await editor.request("textDocument/inlayHint", textDocument={"uri": buffer.uri}, range=where)) == count
        )
    gate.set()
    await result


async def test_a_column_past_the_end_of_the_line_means_its_end(editor, chat):
    document = {"uri": editor.open(chat.snapshot["composerUri"], "/mod\n").uri}
    found = await editor.request(
        "textDocument/completion", textDocument=document, position={"line": 0, "character": 99}
    )
    assert found["items"][0]["textEdit"] == {"range": span(0, 0, 0, 4), "newText": "/model"}


async def test_a_client_that_says_it_cannot_show_documents_is_not_asked_to(start):
    editor = await start(capabilities=PLAIN | {"window": {"showDocument": {"support": False}}})
    await editor.command("pi.open")
    await until(lambda: editor.received("window/showMessage"))
    assert editor.received("window/showDocument") == []


async def test_a_document_whose_change_cannot_be_read_is_never_written_from_our_copy(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.txt", "one\ntwo\n"))
    buffer.text = "typed\none\ntwo\n"
    change = {"range": span(-1, 0, 0, 0), "text": "typed\n"}
    editor.notify("textDocument/didChange", textDocument={"uri": buffer.uri, "version": 1}, contentChanges=[change])
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert buffer.text == "typed\none\ntwo\n"
    assert "a.txt" in editor.received("window/showMessage")[0]["message"]


@pytest.mark.parametrize(("charset", "refused"), [("utf8", []), ('"UTF-8"', []), ("latin1", [("x", -32600)])])
async def test_only_utf_8_is_taken(editor, charset, refused):
    header = f"Content-Type: application/vscode-jsonrpc; charset={charset}\r\n".encode()
    editor.client._server.stdin.write(header + frame(b'{"jsonrpc":"2.0","id":"x","method":"pi/listChats"}'))
    await until(lambda: [message for message in editor.messages if message.get("id") == "x"])
    assert errors(editor) == refused


async def test_a_request_whose_id_is_no_integer_or_string_is_answered(editor):
    editor.client._server.stdin.write(frame(b'{"jsonrpc":"2.0","id":null,"method":"pi/listChats"}'))
    assert await until(lambda: errors(editor)) == [(None, -32600)]


async def test_initialize_and_shutdown_happen_once(editor, chat):
    editor.notify("initialize", capabilities={})
    with pytest.raises(JsonRpcException) as again:
        await editor.request("initialize", capabilities=PLUGIN)
    assert again.value.code == -32600 and (await chat.prompt())["text"] == "ok"
    await editor.request("shutdown")
    with pytest.raises(JsonRpcException) as late:
        await editor.request("pi/listChats")
    editor.notify("exit")
    assert late.value.code == -32600 and await editor.client._server.wait() == 0


def test_the_server_goes_with_its_editor_though_stdin_stays_open(sandbox):
    """The shell stands for an editor, and this test for a child of it that holds the pipe."""
    command = ["sh", "-c", '"$0" --prestart --clientProcessId=$$; true', BRIDGE]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=sandbox.env, cwd=sandbox.project, **pipes) as shell:
        answers = itertools.islice(read_messages(shell.stdout), 2)
        for number, method in enumerate(["pi/listChats", "initialize"]):
            params = {"processId": shell.pid, "capabilities": {}}
            shell.stdin.write(frame(json.dumps({"id": number, "method": method, "params": params}).encode()))
        shell.stdin.flush()
        too_early, initialized = map(json.loads, answers)
        assert too_early["error"]["code"] == -32002 and "result" in initialized
        shell.kill()
        assert sandbox.wait_for_no_process() == []
