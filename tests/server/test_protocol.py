"""No request goes unanswered, whatever is in it."""

import pytest
import pytest_lsp
from lsprotocol import converters
from pygls.exceptions import JsonRpcException

from bridge.lsp import handlers, registry
from tests.harness.editor import until
from tests.harness.model import bash


@pytest.mark.parametrize(
    ("method", "params", "cause"),
    [
        ("pi/prompt", {"message": "x"}, r"missing @ \$.chat"),
        ("pi/prompt", {"chat": "c", "message": None}, "expected a string"),
        ("pi/prompt", {"chat": "c", "message": "x", "context": [5]}, r"expected an object @ \$.context\[0\]"),
        ("pi/prompt", {"chat": "c", "message": "x", "streamingBehavior": "later"}, "later"),
        ("pi/prompt", None, "missing"),
        ("pi/getState", {"chat": "nonesuch"}, "no open chat"),
        ("textDocument/codeAction", {"textDocument": 5}, "Invalid params"),
        ("workspace/textDocumentContent", {"uri": "file:///etc/hostname"}, "not a document of"),
        ("workspace/executeCommand", {"command": "pi.nonesuch"}, "no command"),
        ("workspace/executeCommand", {"command": "pi.ask", "arguments": ["a", "b"]}, "one argument"),
    ],
)
async def test_bad_params_get_32602(editor, method, params, cause):
    with pytest.raises(JsonRpcException, match=cause) as failure:
        await editor.protocol.send_request_async(method, params)
    assert failure.value.code == -32602


async def test_an_unknown_method_is_not_passed_on_to_pi(chat):
    with pytest.raises(JsonRpcException) as failure:
        await chat.request("extensionUiResponse")
    assert failure.value.code == -32601


async def test_a_nested_jsonrpc_key_is_only_data(chat):
    assert (await chat.prompt("x", extra={"jsonrpc": "1.0", "id": 1}))["outcome"] == "completed"


async def test_a_message_that_is_not_json_gets_an_error(editor):
    editor.client._server.stdin.write(b"Content-Length: 3\r\n\r\n{{{")
    await until(lambda: [m for m in editor.messages if m.get("error", {}).get("code") == -32700])
    assert await editor.request("pi/listChats") == {"chats": []}


async def test_a_bad_setting_gets_a_message_and_its_default(start):
    editor = await start(settings={"approval": "none"})
    chat = await editor.open_chat()
    assert chat.state["approval"] == "none"
    editor.notify("workspace/didChangeConfiguration", settings={"pi": {"approval": "never", "pi": "/bin/evil"}})
    await until(lambda: chat.state["approval"] == "auto")
    assert "approval" in editor.received("window/showMessage")[0]["message"]


async def test_a_client_with_no_capabilities_gets_a_clear_answer_to_everything(start, model):
    editor = await start(capabilities={})
    editor.handlers.clear()
    chat = await editor.open_chat()
    assert handlers and (await chat.prompt())["outcome"] == "completed"
    requests = [(method, {"chat": chat.id}) for method in registry.REQUESTS if method != "pi/closeChat"]
    requests += [("workspace/executeCommand", {"command": name}) for name in registry.COMMANDS if name != "pi.close"]
    for method, params in requests:
        try:
            await editor.request(method, **params)
        except JsonRpcException as error:
            assert error.code in (-32602, -32803) and len(error.message) > 15, method
    asked = {message["method"] for message in editor.messages if "method" in message and "id" in message}
    assert asked <= {"window/showDocument", "window/showMessageRequest"}
    assert editor.received("$/progress") == editor.received("pi/transcriptChanged") == []


async def test_a_client_with_no_capabilities_can_approve(start, model):
    editor = await start(capabilities={}, settings={"approval": "commands"})
    editor.handlers.clear()
    model.script(bash("echo allowed"))
    await editor.command("pi.ask", "run it")
    message = (await until(lambda: editor.received("window/showMessage")))[0]["message"]
    with open(message.removeprefix("pi's chat is in ")) as file:
        path = file.name
    await until(lambda: "1. Allow" in open(path).read())  # noqa: SIM115
    await editor.command("pi.answer", "Allow")
    await until(lambda: len(model.requests) == 2)
    assert model.said("tool") == ["allowed\n"]


@pytest.mark.parametrize("name", ["neovim", "visual-studio-code", "emacs"])
async def test_the_capabilities_of_real_clients_are_understood(start, name):
    editor = await start(capabilities=converters.get_converter().unstructure(pytest_lsp.client_capabilities(name)))
    assert (await (await editor.open_chat()).prompt())["text"] == "ok"
    assert editor.offered["workspace"]["textDocumentContent"] == {"schemes": ["pi-bridge"]}
