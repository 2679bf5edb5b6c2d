"""An editor for tests: a pytest-lsp client with real buffers, which draws chats from patches as a plugin does."""

import asyncio
import contextlib
import copy
import re
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit
from urllib.request import url2pathname

import psutil
import pytest_lsp
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCProtocol

from tests.harness import windows
from tests.harness.forked import ForkedServer
from tests.harness.model import bash
from tests.harness.waiting import until

PLUGIN = {
    "experimental": {"pi": {"transcript": True, "input": True, "save": True, "diagnostics": True, "environment": True}},
    "window": {"workDoneProgress": True},
    "workspace": {
        "applyEdit": True,
        "workspaceEdit": {"documentChanges": True},
        "textDocumentContent": {},
        "inlayHint": {"refreshSupport": True},
        "codeLens": {"refreshSupport": True},
    },
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}},
}
# Takes edits, and has no plugin.
PLAIN = {"workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}}}
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}

_converter = converters.get_converter()


def span(line, character, end_line, end_character):
    return {"start": {"line": line, "character": character}, "end": {"line": end_line, "character": end_character}}


def path_of(uri):
    return Path(url2pathname(urlsplit(uri).path.replace("%3A", ":")))


class Buffer:
    """Written apart from the server's own, so that each checks the other."""

    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.text = editor, uri, text
        self.version = 1
        self.saved_text = text
        self.codec = "utf-8"
        self.undo_steps = []

    def position(self, offset):
        lines = re.split(r"\r\n|\r|\n", self.text[:offset])
        codec, unit = CODECS[self.editor.encoding]
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec)) // unit}

    def offset(self, position):
        starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", self.text))]
        start = starts[position["line"]]
        codec, unit = CODECS[self.editor.encoding]
        head = self.text[start : start + position["character"]].encode(codec)[: position["character"] * unit]
        return start + len(head.decode(codec))

    def range_of(self, text):
        start = self.text.index(text)
        return {"start": self.position(start), "end": self.position(start + len(text))}

    def type(self, after, text):
        self.replace(after, after + text, keep=len(after))

    def replace(self, old, new, keep=0):
        start = self.text.index(old)
        self.change([(start + keep, start + len(old), new[keep:])])

    def change(self, replacements):
        self.undo_steps.append(self.text)
        changes = []
        for start, end, text in sorted(replacements, reverse=True):
            changes.append({"range": {"start": self.position(start), "end": self.position(end)}, "text": text})
            self.text = self.text[:start] + text + self.text[end:]
        self.version += 1
        document = {"uri": self.uri, "version": self.version}
        self.editor.notify("textDocument/didChange", textDocument=document, contentChanges=changes)

    def save(self):
        path_of(self.uri).parent.mkdir(parents=True, exist_ok=True)
        path_of(self.uri).write_bytes(self.text.encode(self.codec))
        self.saved_text = self.text
        self.editor.notify("textDocument/didSave", textDocument={"uri": self.uri})

    def close(self):
        del self.editor.buffers[self.uri]
        self.editor.notify("textDocument/didClose", textDocument={"uri": self.uri})


class Chat:
    def __init__(self, editor, snapshot):
        self.editor, self.id = editor, snapshot["chat"]
        self.changes = {file["path"]: file for file in snapshot["changes"]}
        self.show(snapshot)

    def show(self, snapshot):
        self.snapshot, self.version, self.state = snapshot, snapshot["version"], snapshot["state"]
        self._blocks = {block["id"]: block for block in copy.deepcopy(snapshot["blocks"])}
        self.is_stale = False

    def patch(self, change):
        assert self.is_stale or change["version"] == self.version + 1
        self.version = change["version"]
        if change["reset"]:
            self.is_stale = True
            self.editor.protocol.send_request("pi/getSnapshot", {"chat": self.id})
        for patch in [] if self.is_stale else change["patches"]:
            match patch["op"]:
                case "put":
                    self._blocks[patch["id"]] = dict(patch["block"])
                case "append":
                    self._blocks[patch["id"]]["body"] += patch["text"]
                case "status":
                    self._blocks[patch["id"]]["status"] = patch["status"]
                case "remove":
                    self._blocks.pop(patch["id"], None)

    def blocks(self, kind=None, **fields):
        wanted = fields | ({"kind": kind} if kind else {})
        return [b for b in self._blocks.values() if all(b.get(key) == value for key, value in wanted.items())]

    def bodies(self, kind):
        return [block["body"] for block in self.blocks(kind)]

    @property
    def notices(self):
        return "\n".join(f"{block['title']}\n{block['body']}" for block in self.blocks("notice"))

    @property
    def offered(self):
        return self.state.get("composer", {}).get("draft")

    def request(self, name, /, **params):
        return self.editor.request(f"pi/{name}", chat=self.id, **params)

    def prompt(self, message="go", **params):
        return self.request("prompt", message=message, **params)

    async def ready(self):
        await until(lambda: self.state["phase"] == "idle" and not self.is_stale)
        return self

    async def question(self):
        return (await until(lambda: self.blocks("question", status="waiting")))[0]

    async def answer(self, answer, **extra):
        question = await self.question()
        await self.editor.command("pi.answer", chat=self.id, question=question["id"], answer=answer, **extra)
        await until(lambda: self._blocks.get(question["id"], {}).get("status") != "waiting")
        return question

    async def asked_for(self, *steps, answer="Deny"):
        """Have the model take these steps in one run, and return the questions that they bring up."""
        self.editor.sandbox.model.script(*steps)
        result, questions = self.prompt(), []
        while await until(lambda: result.done() or self.blocks("question", status="waiting")) is not True:
            questions.append(await self.answer(answer))
        await result
        return questions

    async def output_of(self, command):
        """What the model gets for a command that is not asked about."""
        assert await self.asked_for(bash(command)) == []
        return self.editor.sandbox.model.said("tool")[-1]


class _RawProtocol(JsonRPCProtocol):
    """Keeps messages as JSON, and checks the standard ones against the specification's types."""

    def structure_message(self, data):
        if data.get("jsonrpc") == "2.0":
            self._server.editor.heard(data)
            data = {"params": None, **data} if "method" in data else data
        return super().structure_message(data)

    def get_message_type(self, method):
        return types.CancelNotification if method == "$/cancelRequest" else None

    def get_result_type(self, method):
        return None


class _Client(pytest_lsp.LanguageClient):
    """A client whose server may exit while a request of the server's is still being answered."""

    async def _server_exit(self):
        """pygls fails every open request, and raises on those that are the server's: they are tasks."""
        await self._server.wait()
        requests = self.protocol._request_futures
        for name in [name for name, request in requests.items() if isinstance(request, asyncio.Task)]:
            del requests[name]
        await super()._server_exit()

    async def server_exit(self, server):
        """pytest-lsp's own looks for notifications that its protocol waits for, and ours waits for none."""


class Editor:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.messages = []
        self.faults = []
        self.buffers = {}
        self.chats = {}
        self.diagnostics = []
        self.variables = {}
        # Requests that wait for the test: (params, future).
        self.dialogs = []
        self.encoding = "utf-16"
        self.client = _Client(protocol_cls=_RawProtocol, converter_factory=converters.get_converter)
        self.client.editor = self
        self.protocol = self.client.protocol
        self.log_file = sandbox.root / "bridge.log"
        self.handlers = {
            "workspace/applyEdit": self.apply_edit,
            "pi/save": self.save,
            "pi/reload": self.reload,
            "pi/diagnostics": lambda _: {"items": self.diagnostics},
            "pi/environment": lambda _: {"variables": self.variables},
            "window/showDocument": self._show_document,
            "window/showMessageRequest": self._dialog,
            "pi/input": self._dialog,
            "window/workDoneProgress/create": lambda _: None,
            "workspace/textDocumentContent/refresh": lambda _: None,
            "workspace/inlayHint/refresh": lambda _: None,
            "workspace/codeLens/refresh": lambda _: None,
        }
        for method in self.handlers:
            self.protocol.fm.add_builtin_feature(method, self._serving(method))

    def serve(self, method, handler):
        self.handlers[method] = handler
        self.protocol.fm.add_builtin_feature(method, self._serving(method))

    async def start(self, *arguments, capabilities=PLUGIN, encoding=None, command=None, deadlines=None, **initialize):
        """Start the server as a fork, with any `deadlines` shortened, or else by `command`."""
        sandbox, arguments = self.sandbox, ["--log", str(self.log_file), *arguments]
        if windows.IS_WINDOWS:
            command = command or windows.bridge_command(deadlines)
        if command:
            await self.client.start_io(*command, *arguments, env=sandbox.env, cwd=sandbox.project)
        else:
            forked = await ForkedServer.start(arguments, sandbox.env, sandbox.project, deadlines or {})
            with mock.patch("asyncio.create_subprocess_exec", return_value=forked):
                await self.client.start_io("pi-bridge")
        if encoding:
            capabilities = {**capabilities, "general": {"positionEncodings": [encoding]}}
        params = {"processId": None, "rootUri": sandbox.project.as_uri(), "capabilities": capabilities, **initialize}
        if params["processId"] == "started":
            params["processId"] = self.client._server.pid
        self.offered = (await self.request("initialize", **params))["capabilities"]
        self.process = psutil.Process(self.offered["experimental"]["pi"]["processId"])
        self.encoding = self.offered["positionEncoding"]
        self.notify("initialized")
        return self

    async def vanish(self):
        """As an editor that is killed, and takes along the process that it has started with all below that."""
        started = psutil.Process(self.client._server.pid)
        self._forget_requests()
        for process in [*started.children(recursive=True), started]:
            process.kill()
        await self.client._server.wait()

    async def kill_server(self):
        self._forget_requests()
        self.process.kill()
        await self.client._server.wait()

    async def kill_started(self):
        """Only the process that was started, which `processId="started"` names as the editor. Its pipes stay open."""
        self._forget_requests()
        started = psutil.Process(self.client._server.pid)
        started.kill()
        await until(lambda: not started.is_running())

    def _forget_requests(self):
        """Nothing more is sent, and what is open will never be answered."""
        self.protocol.writer = None
        self.protocol._request_futures.clear()

    async def list_chats(self):
        """Each with a snapshot, as a plugin gets them when it starts."""
        listed = (await self.request("pi/listChats"))["chats"]
        for one in listed:
            await self.request("pi/getSnapshot", chat=one["chat"])
            self.chats[one["chat"]].saved = one["draft"]["draft"]
        return [self.chats[one["chat"]] for one in listed]

    async def stop(self):
        if self.client._server.returncode is None:
            await asyncio.wait_for(self.request("shutdown"), 60)
            self.notify("exit")
            self.protocol._request_futures.clear()
        await self.client.stop()

    @property
    def log(self):
        return self.log_file.read_text()

    def pis(self):
        found = []
        for child in self.process.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [child] * (child.name() not in ("git", "bwrap"))
        return found

    def request(self, method, /, **params):
        return self.protocol.send_request_async(method, params)

    def notify(self, method, /, **params):
        self.protocol.notify(method, params)

    def command(self, name, /, *arguments, **fields):
        return self.request("workspace/executeCommand", command=name, arguments=[*arguments] or [fields])

    def run(self, action):
        command = action["command"] if isinstance(action["command"], dict) else action
        return self.command(command["command"], *command["arguments"])

    def received(self, method):
        return [message.get("params") for message in self.messages if message.get("method") == method]

    async def open_chat(self, **params):
        return self.chats[(await self.request("pi/openChat", **params))["chat"]]

    async def content(self, uri):
        return (await self.request("workspace/textDocumentContent", uri=uri))["text"]

    async def actions(self, buffer, where=None, **context):
        params = {"textDocument": {"uri": buffer.uri}, "range": where or span(0, 0, 0, 0)}
        found = await self.request("textDocument/codeAction", **params, context={"diagnostics": [], **context})
        return {action["title"]: action for action in found}

    def open(self, name, text=None, codec="utf-8"):
        """Open a file of the project, or a URI with a text."""
        is_uri = isinstance(name, str) and re.match(r"[a-z-]+:", name)
        uri = name if is_uri else (self.sandbox.project / name).as_uri()
        text = path_of(uri).read_bytes().decode(codec) if text is None else text
        buffer = self.buffers[uri] = Buffer(self, uri, text)
        buffer.codec = codec
        self.notify("textDocument/didOpen", textDocument={"uri": uri, "languageId": "", "version": 1, "text": text})
        return buffer

    def apply_edit(self, params):
        edit = params["edit"]
        ((uri, edits),) = edit["changes"].items() if "changes" in edit else [_unpacked(edit["documentChanges"][0])]
        buffer = self.buffers.get(uri)
        if not buffer or (
            "changes" not in edit and edit["documentChanges"][0]["textDocument"]["version"] != buffer.version
        ):
            return {"applied": False}
        buffer.change(
            [(buffer.offset(e["range"]["start"]), buffer.offset(e["range"]["end"]), e["newText"]) for e in edits]
        )
        return {"applied": True}

    def heard(self, message):
        self.messages.append(message)
        method, params, result = message.get("method"), message.get("params"), message.get("result")
        try:
            if method in types.METHOD_TO_TYPES:
                _converter.structure(message, types.METHOD_TO_TYPES[method][0])
            if isinstance(result, dict) and "composerUri" in result:
                self.chats.setdefault(result["chat"], Chat(self, result)).show(result)
            elif method == "pi/showChat" and params["chat"] not in self.chats:
                self.protocol.send_request("pi/getSnapshot", {"chat": params["chat"]})
            elif chat := self.chats.get(params.get("chat")) if isinstance(params, dict) else None:
                self._draw(chat, method, params)
        except Exception as error:
            self.faults.append((error, method))

    def _draw(self, chat, method, params):
        if method == "pi/transcriptChanged":
            chat.patch(params)
        elif method == "pi/stateChanged":
            chat.state = params["state"]
        elif method == "pi/reviewChanged":
            outdated = {*params["settled"], *(file["uri"] for file in params["changed"])}
            kept = {path: file for path, file in chat.changes.items() if file["uri"] not in outdated}
            chat.changes = kept | {file["path"]: file for file in params["changed"]}

    def _serving(self, method):
        async def serve(params):
            if method not in self.handlers:
                raise JsonRpcException("Method not found", -32601)
            result = self.handlers[method](params)
            return await result if hasattr(result, "__await__") else result

        return serve

    def _dialog(self, params):
        self.dialogs.append((params, asyncio.get_running_loop().create_future()))
        return self.dialogs[-1][1]

    def save(self, params):
        buffer = self.buffers[params["uri"]]
        if not params["overwrite"] and path_of(buffer.uri).read_bytes() != buffer.saved_text.encode(buffer.codec):
            raise JsonRpcException("the file is newer", -32803)
        buffer.save()

    def reload(self, params):
        buffer = self.buffers[params["uri"]]
        if buffer.text == buffer.saved_text and path_of(buffer.uri).exists():
            buffer.saved_text = path_of(buffer.uri).read_bytes().decode(buffer.codec)
            buffer.replace(buffer.text, buffer.saved_text)

    def _show_document(self, params):
        if params["uri"].startswith("file:") and params["uri"] not in self.buffers:
            self.open(params["uri"])
        return {"success": True}


def _unpacked(change):
    return change["textDocument"]["uri"], change["edits"]
