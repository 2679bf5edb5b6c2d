"""Each limit, just under and just over, with the server's memory capped."""

import json
import resource
import sys

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import edit

MIB = 2**20

# The real pi cannot be made to write a record of an exact size.
FAKE_PI = """
import json, sys
def send(**record): print(json.dumps(record, separators=(",", ":")), flush=True)
hello = {"type": "hello", "version": "1.11.0", "sessionId": "fake"}
send(type="extension_ui_request", id="1", method="setStatus", statusKey="pi-bridge", statusText=json.dumps(hello))
for command in map(json.loads, sys.stdin):
    if command["type"] == "export_html":
        head, tail = '{"id":"%s","type":"response","success":true,"padding":"' % command["id"], '","data":{}}'
        print(head + "x" * (int(command["outputPath"]) - len(head) - len(tail)) + tail, flush=True)
    else:
        send(id=command["id"], type="response", success=True, data={})
"""


@pytest.fixture
async def with_fake_pi(sandbox, start):
    return await start("--pi", f"{sys.executable} {sandbox.write(sandbox.root / 'fake_pi.py', FAKE_PI)}")


def cap_memory(editor, mebibytes):
    editor.process.rlimit(resource.RLIMIT_DATA, (mebibytes * MIB, resource.RLIM_INFINITY))


@pytest.mark.linux
async def test_a_record_from_pi(with_fake_pi):
    chat = await (await with_fake_pi.open_chat()).ready()
    cap_memory(with_fake_pi, 800)
    assert await chat.request("exportHtml", outputPath=str(256 * MIB)) == {}
    with pytest.raises(JsonRpcException, match="limit of 256 MiB"):
        await chat.request("exportHtml", outputPath=str(256 * MIB + 1))
    assert await chat.request("getMessages") == {}


@pytest.mark.linux
async def test_a_message_from_the_editor(editor):
    cap_memory(editor, 600)
    for size in (128 * MIB, 128 * MIB + 1):
        message = {"jsonrpc": "2.0", "id": size, "method": "pi/listChats", "params": {"padding": "|"}}
        head, tail = json.dumps(message).encode().split(b"|")
        body = head + b"x" * (size - len(head) - len(tail)) + tail
        editor.client._server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (size, body))
    await editor.request("pi/listChats")
    under, over = await until(lambda: [message for message in editor.messages if type(message.get("id")) is int])
    assert under["result"] == {"chats": []} and "limit of 128 MiB" in over["error"]["message"]


@pytest.mark.linux
async def test_a_file_through_the_write_path(sandbox, editor, chat, model):
    filler = ("x" * 127 + "\n") * (32 * MIB // 128 - 1) + "y" * 123 + "\n"
    under, over = sandbox.write("under.txt", filler + "old\n"), sandbox.write("over.txt", filler + "old!\n")
    cap_memory(editor, 900)
    model.script(edit(under, "old", "new"), edit(over, "old", "new"))
    await chat.prompt()
    assert under.read_text() == filler + "new\n" and under.stat().st_size == 32 * MIB
    assert "limit of 32 MiB" in model.said("tool")[1] and over.read_text() == filler + "old!\n"


async def test_open_chats(editor):
    chats = [await editor.open_chat() for _ in range(32)]
    with pytest.raises(JsonRpcException, match="32 chats are open, which is the limit"):
        await editor.open_chat()
    for pi in editor.pis():  # Or they would all start, which takes long and shows nothing.
        pi.kill()
    await chats[0].request("closeChat")
    assert (await (await editor.open_chat()).prompt())["outcome"] == "completed"
