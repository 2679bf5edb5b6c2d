"""The server's side of the language tools. The editor's answers are scripted here, and real in the editors' tests."""

import asyncio
import re

import pytest

from tests.harness.editor import CODECS, PLUGIN, path_of, span, until
from tests.harness.model import call, edit
from tests.harness.trees import tree
from tests.server.test_rows import drawn, reopened

RELAYING = PLUGIN | {"experimental": {"pi": PLUGIN["experimental"]["pi"] | {"languages": True}}}


class Relay:
    """Its language calls each line with BAD an error, and each word a symbol."""

    def __init__(self, editor):
        self.editor, self.encoding, self.checks = editor, "utf-16", []
        self.is_ready = asyncio.Event()
        self.is_ready.set()
        editor.serve("pi/checkFiles", self.check)
        editor.serve("pi/askLanguageServers", self.ask)

    def lines(self, uri):
        buffer = self.editor.buffers.get(uri)
        return (buffer.text if buffer else path_of(uri).read_text("utf-8-sig")).split("\n")

    def width(self, text):
        codec, unit = CODECS[self.encoding]
        return len(text.encode(codec)) // unit

    async def check(self, params):
        self.checks.append(params)
        await self.is_ready.wait()

        def problems(uri):
            found = [
                {"range": span(at, 0, at, 1), "message": "Bad"}
                for at, line in enumerate(self.lines(uri))
                if "BAD" in line
            ]
            return {"uri": uri, "status": "checked" if uri.endswith(".py") else "unserved", "diagnostics": found}

        return {"files": list(map(problems, params["uris"]))}

    def words(self, uri):
        for at, line in enumerate(self.lines(uri)):
            for word in re.finditer(r"[a-z_]+", line):
                yield word[0], span(at, self.width(line[: word.start()]), at, self.width(line[: word.end()]))

    def ask(self, params):
        at = {"line": params["position"]["line"], "character": params["position"][self.encoding.replace("-", "")]}
        (name,) = [word for word, where in self.words(params["uri"]) if where["start"] == at]
        files = [path.as_uri() for path in sorted(self.editor.sandbox.project.glob("*.py"))]
        places = {uri: [where for word, where in self.words(uri) if word == name] for uri in files}
        result = [{"uri": uri, "range": where} for uri in files for where in places[uri]]
        if params["method"] == "textDocument/rename":
            new = params["params"]["newName"]
            result = {"changes": {uri: [{"range": where, "newText": new} for where in places[uri]] for uri in files}}
        return {"answers": [{"result": result, "encoding": self.encoding}]}


@pytest.fixture
async def editor(start):
    started = await start(capabilities=RELAYING, deadlines={"check": 30})
    started.relay = Relay(started)
    return started


def rename(path="a.py", line=1):
    return call("rename_symbol", path=path, line=line, name="old", newName="new")


async def test_the_tools_are_offered_only_where_the_editor_serves_them(start, chat, model):
    for one, expected in ((chat, {"symbol", "rename_symbol"}), (await (await start()).open_chat(), set())):
        await one.prompt()
        assert {tool["function"]["name"] for tool in model.requests[-1]["tools"]} & {
            "symbol",
            "rename_symbol",
        } == expected


async def test_a_batch_is_checked_once_and_only_what_it_brought_is_told(sandbox, editor, chat, model):
    for name in ("a.py", "b.py", "c.md"):
        sandbox.write(name, "one\nold BAD\nthree\n")
    await chat.asked_for([edit("a.py", "one", "new BAD\n\n"), edit("b.py", "one", "\n\n1"), edit("c.md", "one", "1")])
    assert [len(check["uris"]) for check in editor.relay.checks] == [3, 3]
    assert model.said("tool")[2].split("\n")[1:] == [
        "The editor reports new problems after your edits:",
        "a.py:1: error: Bad",
        "Not checked by any language server: c.md",
    ]
    rows = [(row["marks"], row.get("detail")) for row in chat.blocks("tool")]
    assert rows == [(["1 new problem"], "a.py:1: error: Bad"), ([], None), (["not checked"], None)]
    assert len((await until(lambda: editor.received("pi/releaseFiles")))[0]["uris"]) == 3


async def test_a_late_result_comes_with_the_next_turn(sandbox, start, model):
    editor = await start(capabilities=RELAYING, deadlines={"check": 0.1})
    relay, chat = Relay(editor), await editor.open_chat()
    relay.is_ready.clear()
    sandbox.write("a.py", "one\nold BAD\n")
    await chat.asked_for(edit("a.py", "one", "new BAD"))
    assert "Not checked" in model.said("tool")[0] and not editor.received("pi/releaseFiles")
    relay.is_ready.set()
    await until(lambda: chat.blocks("tool", marks=["1 new problem"]) and editor.received("pi/releaseFiles"))
    await chat.prompt()
    live = drawn(chat)
    assert drawn(await reopened(chat)) == live
    assert (
        "your edits:\na.py:1: error: Bad\nIt also reports these, which may be older:\na.py:2" in model.said("user")[-1]
    )


async def test_the_diagnostics_tool_checks_a_closed_file_or_says_that_it_has_not(sandbox, start, chat, model):
    for name, text in {"a.py": "BAD\n", "b.py": "good\n", "c.md": "BAD\n"}.items():
        sandbox.write(name, text)
    await chat.asked_for(*(call("diagnostics", path=name) for name in ("a.py", "b.py", "c.md")))
    assert model.said("tool") == [
        "a.py:1: error: Bad",
        "No errors or warnings.",
        "Not checked by any language server: c.md",
    ]
    await (await (await start()).open_chat()).asked_for(call("diagnostics", path="a.py"))
    assert model.said("tool") == ["Not checked by any language server: a.py"]


@pytest.mark.parametrize("encoding", CODECS)
async def test_a_rename_is_right_in_each_encoding_and_is_undone_as_one(sandbox, editor, chat, model, encoding):
    editor.relay.encoding = encoding
    sandbox.write("a.py", "😀 é old(old) # older\n")
    sandbox.write("b.py", "\ufeff文 old\r\nlast old")
    buffer = editor.open(sandbox.write("c.py", "old\n\nend\n"))
    before = tree(sandbox.project)
    buffer.type("end", " 😀 old")
    await chat.asked_for(call("symbol", action="references", path="a.py", line=1, name="old"), rename())
    assert (
        model.said("tool")[0]
        == "a.py:1: 😀 é old(old) # older\nb.py:1: 文 old\nb.py:2: last old\nc.py:1: old\nc.py:3: end 😀 old"
    )
    texts = [(sandbox.project / name).read_bytes().decode() for name in ("a.py", "b.py", "c.py")]
    assert (
        texts == ["😀 é new(new) # older\n", "\ufeff文 new\r\nlast new", "new\n\nend 😀 new\n"]
        and len(chat.changes) == 3
    )
    await chat.request("undoRun")
    assert buffer.text == "old\n\nend 😀 old\n" and tree(sandbox.project) | {"c.py": None} == before | {"c.py": None}


async def test_a_rename_is_whole_or_nothing(sandbox, editor, chat, model):
    sandbox.write("a.py", "old\n")
    editor.open(sandbox.write("z.py", "old\n"))
    before = tree(sandbox.project)
    await chat.request("setApproval", level="all")
    (question,) = await chat.asked_for(rename())
    assert question["title"] == "Rename old to new?" and question["body"].count("+new") == 2
    await chat.request("setApproval", level="auto")
    editor.handlers["workspace/applyEdit"] = lambda _: {"applied": False, "failureReason": "it is read-only"}
    await chat.asked_for(rename(), rename(line=2))
    assert "Nothing was renamed" in model.said("tool")[-2] and "It is on line 1" in model.said("tool")[-1]
    stale = {"changes": {(sandbox.project / "a.py").as_uri(): [{"range": span(1, 0, 1, 0), "newText": "new"}]}}
    editor.handlers["pi/askLanguageServers"] = lambda _: {"answers": [{"result": stale}]}
    await chat.asked_for(rename())
    assert "outdated" in model.said("tool")[-1] and tree(sandbox.project) == before and not chat.changes


async def test_results_are_bounded(sandbox, chat, model):
    sandbox.write("a.py", f"old {'x' * 5000}\n" * 300)
    await chat.asked_for(call("symbol", action="references", path="a.py", line=1, name="old"))
    assert len(model.said("tool")[0]) < 25_000 and model.said("tool")[0].endswith("and 200 more")
